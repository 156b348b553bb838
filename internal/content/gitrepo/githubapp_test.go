package gitrepo

import "testing"

func TestGitHubsAPIFollowsFromTheRepositorysHost(t *testing.T) {
	for host, want := range map[string]string{
		"GitHub.com":           "https://api.github.com",
		"shop.ghe.com":         "https://api.shop.ghe.com",
		"git.example.com:8443": "https://git.example.com:8443/api/v3",
	} {
		if got := apiOf(host); got != want {
			t.Errorf("%s has its API at %s, want %s", host, got, want)
		}
	}
}
