package delivery_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"sigs.k8s.io/yaml"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// rig is one case on one spoke. Its namespace exists on the hub and on the spoke.
type rig struct {
	*testing.T
	*spoke
	ns string
}

func newRig(t *testing.T, s *spoke) rig {
	t.Helper()
	return rig{T: t, spoke: s, ns: cluster.NewNamespace(t, env.Hub)}
}

// expand puts the case's namespace, which is also a unique name, in the place of $NS.
func (r rig) expand(text string) string { return strings.ReplaceAll(text, "$NS", r.ns) }

func (r rig) onHub(manifest string) testenv.Ref {
	r.Helper()
	return env.Hub.Apply(r, "---\n"+r.expand(manifest))
}

func (r rig) onSpoke(manifest string) testenv.Ref {
	r.Helper()
	return cluster.Apply(r, "---\n"+r.expand(manifest))
}

// apply applies the Object $NS-name. More holds further fields of its spec.
func (r rig) apply(name, manifest string, more ...string) object {
	r.Helper()
	text, err := yaml.YAMLToJSON([]byte(r.expand(manifest)))
	if err != nil {
		r.Fatal(err)
	}
	ref := r.onHub(fmt.Sprintf(`{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: $NS-%s},
  spec: {providerConfigRef: {name: %s}, forProvider: {manifest: %s}, %s}}`, name, r.name, text, strings.Join(more, ", ")))
	return object{ref, testenv.Parse(r, string(text))[0].Ref(), r.T}
}

// deliver is apply, and waits until the resource is as asked.
func (r rig) deliver(name, manifest string, more ...string) object {
	r.Helper()
	o := r.apply(name, manifest, more...)
	o.waitConverged()
	return o
}

// written lists the writes of hub and agent in the case's namespace.
func (r rig) written() []string { return r.writes("/namespaces/" + r.ns + "/") }

// wrote checks the number of writes. A few may be sent again because a controller on the spoke came first.
func (r rig) wrote(want int) {
	r.Helper()
	const mayLose = 6
	conflicted := func(q request) bool {
		return q.conflicted && strings.Contains(q.path, "/namespaces/"+r.ns+"/deployments/")
	}
	lost := len(r.hubs.seen(conflicted)) + len(r.agents.seen(conflicted))
	if got := r.written(); len(got)-lost != want || lost > mayLose {
		r.Errorf("the writes to the spoke are %q, of which %d lost a race; want %d", got, lost, want)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.IgnoreFields(objectv1.Drift{}, "Time"), cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}
