package deletion_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	volumeKind = testenv.KindOf("v1", "PersistentVolumeClaim")
	recordKind = testenv.KindOf("fleet.axle.dev/v1alpha1", "RetainedResource")
	storeKind  = testenv.KindOf(group+"/v1", "Store")
)

// rig is one case. Its namespace exists on the hub and on the spoke, and names its Environment.
type rig struct {
	*testing.T
	spoke, ns, group string
}

func newRig(t *testing.T, spoke, environment string) rig {
	t.Helper()
	r := rig{T: t, spoke: spoke, ns: cluster.NewNamespace(t, env.Hub), group: group}
	r.applyEnvironment(environment, spoke)
	return r
}

// applyEnvironment applies the case's Environment, with these spokes and further fields.
func (r rig) applyEnvironment(spec string, spokes ...string) {
	r.Helper()
	env.Share(r, r.ns, spokes...)
	selector := "{matchExpressions: [{key: mode, operator: In, values: [" + strings.Join(spokes, ", ") + "]}]}"
	ref := r.onHub(`{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: $NS}, spec: {spokes: ` + selector + `, placement: {}, ` + spec + `}}`)
	env.Hub.WaitCondition(r, ref, "Ready", "True")
}

func (r rig) expand(text string) string {
	return "---\n" + strings.NewReplacer("$NS", r.ns, "$GROUP", r.group).Replace(text)
}

func (r rig) onHub(manifest string) testenv.Ref {
	r.Helper()
	return env.Hub.Apply(r, r.expand(manifest))
}

func (r rig) onSpoke(manifest string) testenv.Ref {
	r.Helper()
	return cluster.Apply(r, r.expand(manifest))
}

func configMap(name, data string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: ` + name + `}, data: {` + data + `}}`
}

func volume(name, labels string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: $NS, name: ` + name + `, labels: {` + labels + `}},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
}

func named(entry string) string {
	return `annotations: {gotemplating.fn.crossplane.io/composition-resource-name: ` + entry + `}`
}

// item is an entry of a Box that delivers a manifest, which is Healthy as soon as it is applied.
func item(entry, manifest string, more ...string) string {
	return itemIf("true", entry, manifest, more...)
}

func itemIf(healthy, entry, manifest string, more ...string) string {
	return fmt.Sprintf(`{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {%s},
  spec: {health: {celQuery: %q}, forProvider: {manifest: %s}, %s}}`, named(entry), healthy, manifest, strings.Join(more, ", "))
}

// web is an entry that is Healthy unless its version is "broken".
func web(version string) string {
	return itemIf("object.data.version != 'broken'", "web", configMap("web", "version: "+version))
}

// inner is an entry that nests a Box.
func inner(entry string, items ...string) string {
	return `{apiVersion: $GROUP/v1, kind: XBox, metadata: {` + named(entry) + `}, spec: {compositionRef: {name: inner.$GROUP}, items: [` + strings.Join(items, ", ") + `]}}`
}

// applyBox applies a claim with these entries.
func (r rig) applyBox(name string, items ...string) testenv.Ref {
	r.Helper()
	return r.onHub(`{apiVersion: $GROUP/v1, kind: Box, metadata: {namespace: $NS, name: ` + name + `}, spec: {items: [` + strings.Join(items, ", ") + `]}}`)
}

// deliverBox applies the claim "box", and waits until it is Healthy.
func (r rig) deliverBox(items ...string) testenv.Ref {
	r.Helper()
	claim := r.applyBox("box", items...)
	waitHealthy(r, claim)
	return claim
}

func waitHealthy(t testing.TB, ref testenv.Ref) {
	t.Helper()
	env.Hub.WaitCondition(t, ref, "Healthy", "True")
}

func waitPhase(t testing.TB, claim testenv.Ref, want string) {
	t.Helper()
	env.Hub.Wait(t, claim, func(got testenv.Resource) error {
		return testenv.Expect(got.Str("status.rollout.phase") == want && got.Int("status.observedGeneration") == got.GetGeneration(), "the rollout is not %s", want)
	})
}

// applyObject applies an uncomposed Object. Metadata holds more of its fields.
func (r rig) applyObject(name, metadata, manifest string, more ...string) testenv.Ref {
	r.Helper()
	return r.onHub(fmt.Sprintf(`{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: $NS-%s, %s},
  spec: {providerConfigRef: {name: %s}, health: {celQuery: 'true'}, forProvider: {manifest: %s}, %s}}`, name, metadata, r.spoke, manifest, strings.Join(more, ", ")))
}

// composed returns what the case's claims have of a kind.
func (r rig) composed(kind testenv.Kind) []testenv.Resource {
	return env.Hub.List(r, kind, "crossplane.io/claim-namespace="+r.ns)
}

func (r rig) composites() []testenv.Resource {
	return r.composed(testenv.KindOf(r.group+"/v1", "XBox"))
}

// waitPruned waits until the case's claims have n Objects, and none has an earlier target left.
func (r rig) waitPruned(n int) {
	r.Helper()
	testenv.Eventually(r, func() error {
		objects := r.composed(testenv.Object)
		busy := slices.ContainsFunc(objects, func(o testenv.Resource) bool {
			return o.GetDeletionTimestamp() != nil || strings.Count(o.GetAnnotations()["state.axle.dev/targets"], `"spoke"`) != 1
		})
		return testenv.Expect(len(objects) == n && !busy, "there are %d Objects, want %d; one is still removing: %t", len(objects), n, busy)
	})
}

// remove deletes a resource on the hub, and waits until it has gone.
func remove(t testing.TB, ref testenv.Ref) {
	t.Helper()
	env.Hub.Delete(t, ref)
	env.Hub.WaitGone(t, ref)
}

func (r rig) volume(name string) testenv.Ref    { return volumeKind.In(r.ns, name) }
func (r rig) configMap(name string) testenv.Ref { return testenv.ConfigMap.In(r.ns, name) }

// uid is empty for a resource on the spoke that is gone or going.
func uid(ref testenv.Ref) string {
	if got, err := cluster.TryGet(ref); err == nil && got.GetDeletionTimestamp() == nil {
		return string(got.GetUID())
	}
	return ""
}

// recordUIDs returns a check that the resources on the spoke are still the ones that they are now.
func recordUIDs(t testing.TB, refs ...testenv.Ref) (check func()) {
	t.Helper()
	was := map[testenv.Ref]string{}
	for _, ref := range refs {
		was[ref] = string(cluster.WaitExists(t, ref).GetUID())
	}
	return func() {
		t.Helper()
		for _, ref := range refs {
			if now := uid(ref); now != was[ref] {
				t.Fatalf("%s had the UID %q, and now has %q", ref, was[ref], now)
			}
		}
	}
}

// records returns the RetainedResources of the case.
func (r rig) records() []testenv.Resource {
	return slices.DeleteFunc(env.Hub.List(r, recordKind, ""), func(record testenv.Resource) bool {
		return record.Str("spec.environment") != r.ns && !strings.HasPrefix(record.Str("spec.holder.name"), r.ns)
	})
}

// waitRetained waits until the case's records are these, each given as "Kind Cause", and returns them in that order.
func (r rig) waitRetained(want ...string) (refs []testenv.Ref) {
	r.Helper()
	testenv.Eventually(r, func() error {
		var got []string
		refs = make([]testenv.Ref, len(want))
		for _, record := range r.records() {
			got = append(got, record.Str("spec.resource.kind")+" "+record.Str("spec.cause"))
			if i := slices.Index(want, got[len(got)-1]); i >= 0 {
				refs[i] = record.Ref()
			}
		}
		slices.Sort(got)
		return testenv.Expect(slices.Equal(got, slices.Sorted(slices.Values(want))), "retained are %q, want %q", got, want)
	})
	return refs
}

// applyAction sets a record's action, and waits until that is carried out.
func applyAction(t testing.TB, record testenv.Ref, action string) {
	t.Helper()
	env.Hub.Patch(t, record, "spec: {action: "+action+"}")
	env.Hub.WaitGone(t, record)
}

// expectUnmarked fails if a resource on the spoke has any of Axle's marks.
func expectUnmarked(t testing.TB, ref testenv.Ref) {
	t.Helper()
	if metadata := cluster.Get(t, ref).Str("metadata"); strings.Contains(metadata, "axle.dev") {
		t.Errorf("%s keeps a mark: %s", ref, metadata)
	}
}

func equal(t testing.TB, what string, got, want any) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}
