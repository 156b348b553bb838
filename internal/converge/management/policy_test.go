package management

import (
	"testing"

	"sigs.k8s.io/yaml"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

func TestTheStrictestSpellingWins(t *testing.T) {
	annotated := func(value string) string {
		return "metadata: {annotations: {" + annotationManagementType + ": " + value + "}}"
	}
	for text, want := range map[string]Policy{
		"spec: {}":                                                  {Create: true, Update: true, Delete: true},
		"spec: {deletionPolicy: Orphan}":                            {Create: true, Update: true},
		"spec: {managementPolicy: ObserveDelete}":                   {Delete: true},
		"spec: {managementPolicies: [Observe, Create]}":             {Create: true},
		"spec: {managementPolicies: ['*'], deletionPolicy: Orphan}": {Create: true, Update: true},
		"spec: {managementPolicies: []}":                            {Paused: true},
		annotated("Undeletable"):                                    {Create: true, Update: true},
		annotated("Undeletabel"):                                    {},

		annotated("Undeletable") + "\nspec: {managementPolicies: [Update, Delete]}": {Update: true},
	} {
		var object objectv1.Object
		if err := yaml.UnmarshalStrict([]byte(text), &object); err != nil {
			t.Fatal(err)
		}
		if got := PolicyOf(&object); got != want {
			t.Errorf("%s: got %+v, want %+v", text, got, want)
		}
	}
}
