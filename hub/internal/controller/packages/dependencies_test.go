package packages

import (
	"strings"
	"testing"
)

// The names are those that Crossplane 1.20 and 2.3 give.
func TestADependencyHasCrossplanesName(t *testing.T) {
	long := strings.Repeat("a", 56)
	for repository, want := range map[string]string{
		"registry.example.com/crossplane-contrib/provider-aws": "crossplane-contrib-provider-aws",
		"crossplane-contrib/provider-aws":                      "crossplane-contrib-provider-aws",
		"localhost:5000/team/nested/function-a.b":              "team-nested-function-a-b",
		"registry.example.com/my_team/provider_x":              "myteam-providerx",
		"registry.example.com/x_y_z/" + long + "bcd":           "xyz-" + long + "b",
		"registry.example.com/x_y_z/" + long + "-cd":           "xyz-" + long,
	} {
		if got := dependencyName(repository); got != want {
			t.Errorf("%s is named %s, want %s", repository, got, want)
		}
	}
}
