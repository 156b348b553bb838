package fence

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

// The Environment dev has the teams dev and other, and prod has prod. Namespace out is in none.
const environments = `
- metadata: {name: dev}
  spec: {namespaces: [dev, other], sharedNamespaces: [shared, prod, hub], spokes: {matchLabels: {environment: dev}}}
- metadata: {name: prod}
  spec: {spokes: {matchLabels: {environment: prod}}}
`

const configs = `
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: dev, labels: {environment: dev}}}
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: prod, labels: {environment: prod}}}
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: free}}
{apiVersion: cloud.test/v1, kind: ProviderConfig, metadata: {name: prod, labels: {environment: prod}}, spec: {secretRef: {namespace: shared, name: prod-key}}}
{apiVersion: cloud.test/v1, kind: ProviderConfig, metadata: {name: free}, spec: {secretRef: {namespace: shared, name: free-key}}}
`

func snapshotOf(t *testing.T, environments string) *snapshot {
	t.Helper()
	s := &snapshot{active: true, hubNamespace: "hub", configGroups: []string{"cloud.test", spokeKind.Group}, connectionNamespaces: sets.New("system")}
	if err := yaml.Unmarshal([]byte(environments), &s.environments); err != nil {
		t.Fatal(err)
	}
	s.selectors = s.environments.SpokeSelectors()
	return s
}

func parse(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), &u.Object); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return u
}

func refOf(u *unstructured.Unstructured) lineage.Ref { return lineage.To(u.GroupVersionKind(), u) }

// claimIn gives a claim in the namespace, and its composite and Object, both named after the namespace.
func claimIn(namespace string) string {
	return fmt.Sprintf(`
{apiVersion: test/v1, kind: App, metadata: {namespace: %[1]s, name: app}, spec: {resourceRef: {name: %[1]s}}}
{apiVersion: test/v1, kind: XApp, metadata: {name: %[1]s, labels: {crossplane.io/composite: %[1]s}}, spec: {claimRef: {apiVersion: test/v1, kind: App, namespace: %[1]s, name: app}, resourceRefs: [{%[2]s, name: %[1]s}]}}
%[3]s
`, namespace, anObject, objectOf(namespace, namespace))
}

const anObject = "apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object"

// objectOf is an Object that names a composite as its parent.
func objectOf(composite, name string) string {
	return fmt.Sprintf("{%s, metadata: {name: %s, annotations: {state.axle.dev/parent: XApp.v1.test/%s}}}", anObject, name, composite)
}

// A listedHub is a reader of a fixed list of resources.
type listedHub struct {
	resources map[lineage.ID]*unstructured.Unstructured
	wakes     sets.Set[lineage.ID]
	records   bool
}

// hubWith has the ProviderConfigs, a claim of each team, and one resource for each line.
func hubWith(t *testing.T, lines string) listedHub {
	h := listedHub{resources: map[lineage.ID]*unstructured.Unstructured{}, wakes: sets.New[lineage.ID]()}
	for line := range strings.Lines(configs + claimIn("dev") + claimIn("other") + claimIn("prod") + claimIn("out") + lines) {
		if strings.TrimSpace(line) != "" {
			u := parse(t, line)
			h.resources[refOf(u).ID()] = u
		}
	}
	return h
}

type (
	object         = unstructured.Unstructured
	listedResource struct{ *object }
)

func (r listedResource) Unstructured() *unstructured.Unstructured { return r.DeepCopy() }

func (r listedResource) Decode(into any) error {
	return runtime.DefaultUnstructuredConverter.FromUnstructured(r.Object, into)
}

func (h listedHub) get(_ context.Context, ref lineage.Ref) (resource, error) {
	if h.records {
		h.wakeOn(ref.ID())
	}
	if namespaced, _ := h.namespaced(ref.GroupVersionKind); !namespaced {
		ref.Namespace = ""
	}
	if u := h.resources[ref.ID()]; u != nil {
		return listedResource{u}, nil
	}
	return nil, nil
}

func (h listedHub) secret(_ context.Context, key types.NamespacedName) (*corev1.Secret, error) {
	u, secret := h.resources[secretID(key)], &corev1.Secret{}
	if u == nil {
		return nil, nil
	}
	return secret, listedResource{u}.Decode(secret)
}

func (listedHub) namespaced(kind schema.GroupVersionKind) (bool, error) {
	return slices.Contains([]string{"App", "Local", "ConfigMap", "Secret"}, kind.Kind), nil
}

func (listedHub) configKind(group string) (schema.GroupVersionKind, error) {
	return schema.GroupVersionKind{Group: group, Version: "v1", Kind: configKind}, nil
}

func (h listedHub) credentials(_ context.Context, group string) (Credentials, error) {
	all := Credentials{}
	for id, u := range h.resources {
		if id.Group == group && id.Kind == configKind {
			for _, secret := range credentialsOf(u) {
				all.Add(secret.key, refOf(u))
			}
		}
	}
	return all, nil
}

func (h listedHub) sourceCredentials(context.Context) (Credentials, error) {
	var sources []fleetv1alpha1.Source
	for id, u := range h.resources {
		if id.GroupKind == SourceKind.GroupKind() {
			var src fleetv1alpha1.Source
			if err := (listedResource{u}).Decode(&src); err != nil {
				return nil, err
			}
			sources = append(sources, src)
		}
	}
	return SourceCredentials("hub", sources...), nil
}

func (h listedHub) wakeOn(id lineage.ID) { h.wakes.Insert(id) }

func (h listedHub) recording() reader {
	h.records = true
	return h
}

// checksOf returns the checks of the Object of the claim in a namespace.
func checksOf(t *testing.T, h listedHub, namespace string) *Checker {
	t.Helper()
	subject := parse(t, objectOf(namespace, namespace))
	p, err := newChecker(t.Context(), h, snapshotOf(t, environments), refOf(subject), subject)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// wantAnswer checks that err is nil for an empty want. Otherwise want is "refused: WORDS" or "waits: WORDS".
func wantAnswer(t *testing.T, name string, err error, want string) {
	t.Helper()
	kind, words, _ := strings.Cut(want, ": ")
	ok := want == "" && err == nil
	if kind == "refused" && IsRefused(err) || kind == "waits" && blocked.IsWaiting(err) {
		ok = strings.Contains(err.Error(), words)
	}
	if !ok {
		t.Errorf("%s: got %v (refused: %t), want %q", name, err, IsRefused(err), want)
	}
}
