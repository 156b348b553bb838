package fence

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

func TestWhichSecretsAreAProviderConfigsCredentials(t *testing.T) {
	for config, want := range map[string]string{
		"spec: {credentials: {secretRef: {namespace: a, name: b, key: k}}}":             "a/b",
		"spec: {env: [{secretKeyRef: {namespace: a, name: b}}]}":                        "a/b",
		"spec: {secretRefs: [{namespace: a, name: b}, {namespace: a, name: c}]}":        "a/b a/c",
		"{metadata: {namespace: team}, spec: {secretRef: {name: b}}}":                   "team/b",
		"spec: {secret: {namespace: a, name: b, caSecretRef: {namespace: a, name: c}}}": "a/b a/c",
		"spec: {secretRef: {name: b}}":                                                  "",
		"spec: {configMapRef: {namespace: a, name: b}}":                                 "",
		"spec: {writeConnectionSecretToRef: {namespace: a, name: b}}":                   "",
	} {
		var got []string
		for _, secret := range credentialsOf(parse(t, config)) {
			got = append(got, secret.key.String())
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s names %v, want %q", config, got, want)
		}
	}
}

func TestTheIndexKeepsWhatItDecodedUntilTheSpecChanges(t *testing.T) {
	config := func(name string, generation int64) *store.Item {
		item := &store.Item{}
		item.Name, item.UID, item.Generation = name, types.UID(name), generation
		return item
	}
	// These Items have no content, so a Secret can only come from what the index has kept.
	secret := types.NamespacedName{Namespace: "hub", Name: "key"}
	var index CredentialIndex
	index.byKind.Store(spokeKind, indexedKind{secrets: map[specVersion][]secretRef{{"a", 1}: {{key: secret}}, {"b", 1}: {{key: secret}}}})
	for _, c := range []struct {
		step    string
		configs []*store.Item
		want    string
	}{
		{"another is added", []*store.Item{config("b", 1), config("a", 1), config("c", 1)}, "[ProviderConfig a ProviderConfig b]"},
		{"nothing changes", []*store.Item{config("a", 1), config("b", 1), config("c", 1)}, "[ProviderConfig a ProviderConfig b]"},
		{"one is deleted", []*store.Item{config("b", 1), config("c", 1)}, "[ProviderConfig b]"},
		{"a spec changes", []*store.Item{config("b", 2), config("c", 1)}, "[]"},
	} {
		if got := fmt.Sprint(index.Of(spokeKind, c.configs)[secret]); got != c.want {
			t.Errorf("after %s the users are %s, want %s", c.step, got, c.want)
		}
	}
}

func TestASourceWakesTheUsersOfItsOldAndNewSecrets(t *testing.T) {
	source := func(generation int64, secret string) *fleetv1alpha1.Source {
		src := &fleetv1alpha1.Source{}
		src.Generation, src.Spec.Git.SecretRef = generation, &fleetv1alpha1.SourceSecretRef{Name: secret}
		return src
	}
	for _, c := range []struct {
		step          string
		before, after *fleetv1alpha1.Source
		want          string
	}{
		{"it is made", nil, source(1, "a"), "[a]"},
		{"its status changes", source(1, "a"), source(1, "a"), "[]"},
		{"it names another", source(1, "a"), source(2, "b"), "[a b]"},
		{"it is deleted", source(2, "b"), nil, "[b]"},
	} {
		woken := sets.New[string]()
		f := &Fence{host: &host.Host{Namespace: "hub"}, wake: func(subject lineage.ID) { woken.Insert(subject.Name) }}
		for _, name := range []string{"a", "b", "c"} {
			f.waiting.Add(lineage.ID{Name: name}, secretID(types.NamespacedName{Namespace: "hub", Name: name}))
		}
		f.sourceChanged(c.before, c.after)
		if got := fmt.Sprint(sets.List(woken)); got != c.want {
			t.Errorf("when %s it wakes %s, want %s", c.step, got, c.want)
		}
	}
}
