package capabilities

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
)

// halfDown serves pods, and has an aggregated API whose server is down.
type halfDown struct{ discovery.DiscoveryInterface }

func (halfDown) ServerVersion() (*version.Info, error) {
	return &version.Info{GitVersion: "v1.34.1"}, nil
}

func (halfDown) ServerGroupsAndResources() ([]*metav1.APIGroup, []*metav1.APIResourceList, error) {
	return nil, []*metav1.APIResourceList{{GroupVersion: "v1", APIResources: []metav1.APIResource{{Name: "pods", Kind: "Pod"}, {Name: "pods/status", Kind: "Pod"}}}},
		&discovery.ErrGroupDiscoveryFailed{Groups: map[schema.GroupVersion]error{{Group: "metrics", Version: "v1"}: errors.New("down")}}
}

func TestAnAPIThatIsDownKeepsWhatIsKnownOfIt(t *testing.T) {
	for want, last := range map[string][]API{
		"[metrics/v1 v1 v1/Pod]":                  nil,
		"[metrics/v1 metrics/v1/Usage v1 v1/Pod]": {{GroupVersion: "metrics/v1", Kind: "Usage"}, {GroupVersion: "gone/v1", Kind: "Old"}},
	} {
		found, err := Discover(halfDown{}, Capabilities{Served: last})
		if err != nil {
			t.Fatal(err)
		}
		if helm, err := found.Helm(); err != nil || fmt.Sprint(helm.APIVersions) != want || helm.KubeVersion.Minor != "34" {
			t.Errorf("got %v, %v, want %s", helm, err, want)
		}
	}
}
