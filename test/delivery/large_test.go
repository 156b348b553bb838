package delivery_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var bulk = strings.Repeat("x", 800_000)

func TestALargeObjectHasAStatusAndItsMirrorCanBeRead(t *testing.T) {
	const copies = `references: [{patchesFrom: {name: $NS-large, fieldPath: status.atProvider.manifest.data.extra}, toFieldPath: data.copied}]`
	inEachMode(t, func(r rig) {
		large, reader := r.deliver("large", configMap("large", "bulk: "+bulk)), r.apply("reader", configMap("reader", ""), copies)
		got := large.waitCondition(keys.Healthy, "True")
		equal(r, "what is omitted", got.Str("status.atProvider.omitted"), "[data]")
		equal(r, "the mirror's UID", got.Str("status.atProvider.manifest.metadata.uid"), large.uid())

		cluster.Patch(r, large.resource, "data: {extra: seen, bulk: edited}")
		cluster.WaitField(r, reader.resource, "data.copied", "seen")
		large.waitDrift("data.bulk")
		reader.remove()
		large.remove()
	})
}

const mirrorReader = `
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: $NS}
spec:
  compositeTypeRef: {apiVersion: large.test/v1, kind: XReader}
  resources:
  - name: large
    base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: {providerConfigRef: {name: %s}, secretValues: Mirror, forProvider: {manifest: %s}}}
    patches: [{type: ToCompositeFieldPath, fromFieldPath: status.atProvider.manifest.data.small, toFieldPath: status.small}]
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xreaders.large.test}
spec:
  group: large.test
  names: {kind: XReader, plural: xreaders}
  versions:
  - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object, properties: {status: {type: object, properties: {small: {type: string}}}}}}}
---
{apiVersion: large.test/v1, kind: XReader, metadata: {name: $NS}, spec: {}}
`

func TestACompositionReadsWhatAMirrorOmits(t *testing.T) {
	t.Parallel()
	r := newRig(t, shared[pull])
	composite := r.onHub(fmt.Sprintf(mirrorReader, r.name, configMap("large", "small: seen, bulk: "+bulk)))
	env.Hub.WaitField(r, composite, "status.small", "seen")
	env.Hub.WaitCondition(r, composite, keys.Ready, "True")
	env.Hub.Delete(r, composite)
}

func TestAnObjectWithNoRoomForItsStatusSaysSo(t *testing.T) {
	t.Parallel()
	r := newRig(t, shared[alone])
	ref := testenv.KindOf("kubernetes.crossplane.io/v1alpha2", "Object").Named(r.ns)
	apply := func(size int) error {
		return env.Hub.TryApply(r, fmt.Sprintf(`{"apiVersion": "kubernetes.crossplane.io/v1alpha2", "kind": "Object", "metadata": {"name": %q},
  "spec": {"providerConfigRef": {"name": %q}, "forProvider": {"manifest": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"namespace": %[1]q}, "data": {"a": %[3]q}}}}}`,
			r.ns, r.name, strings.Repeat("x", size)))
	}
	// The largest that can be stored, to within less than any condition takes.
	for size := 1536<<10 - 400; ; size -= 150 {
		if err := apply(size); err == nil {
			break
		} else if !strings.Contains(err.Error(), "too large") {
			t.Fatal(err)
		}
	}
	testenv.Eventually(t, func() error {
		return testenv.Expect(slices.ContainsFunc(env.Hub.List(r, testenv.Event, ""), func(e testenv.Resource) bool {
			return e.Str("involvedObject.name") == r.ns && e.Str("reason") == "TooLarge" && strings.Contains(e.Str("message"), "1.5 MiB")
		}), "the Object has no Event TooLarge")
	})
	if err := apply(1); err != nil {
		t.Fatal(err)
	}
	env.Hub.WaitCondition(r, ref, keys.Healthy, "True")
}
