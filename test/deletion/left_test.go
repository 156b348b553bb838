package deletion_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// deleteOrphaning deletes with --cascade=orphan, and does the garbage collector's part once the hub has done its own.
func deleteOrphaning(t testing.TB, ref testenv.Ref) {
	t.Helper()
	env.Hub.Delete(t, ref, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	env.Hub.WaitField(t, ref, "metadata.finalizers", "[orphan]")
	env.Hub.Patch(t, ref, "metadata: {finalizers: null}")
}

func TestWhatIsOrphanedIsLeft(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.deliverBox(web("one"), item("kept", configMap("by-policy", ""), "deletionPolicy: Orphan"))
		object := r.applyObject("o", "", configMap("by-cascade", ""))
		waitHealthy(r, object)
		same := recordUIDs(r, r.configMap("web"), r.configMap("by-policy"), r.configMap("by-cascade"))

		claim := r.deliverBox(web("one"))
		r.waitPruned(1)
		expectUnmarked(r, r.configMap("by-policy"))
		deleteOrphaning(r, object)
		expectUnmarked(r, r.configMap("by-cascade"))

		// A claim of the same name takes the composite back.
		composite := r.composites()[0].GetUID()
		deleteOrphaning(r, claim)
		r.deliverBox(web("two"))
		equal(r, "the composite", r.composites()[0].GetUID(), composite)
		same()
	})
}

func TestDeletingAGeneratedCRDLeavesTheSpokesAlone(t *testing.T) {
	t.Parallel()
	own := testenv.Name(t) + ".test"
	define(t, own)
	var rigs []rig
	var checks []func()
	for _, spoke := range spokes {
		r := newRig(t, spoke, "")
		r.group = own
		r.deliverBox(web("one"), item("data", volume("data", "")))
		rigs, checks = append(rigs, r), append(checks, recordUIDs(r, r.configMap("web"), r.volume("data")))
	}
	for _, plural := range []string{"boxes", "xboxes"} {
		crd := testenv.CRD.Named(plural + "." + own)
		was := env.Hub.Get(t, crd).GetUID()
		env.Hub.Delete(t, crd)
		env.Hub.Wait(t, crd, func(got testenv.Resource) error {
			return testenv.Expect(got.GetUID() != was, "it has not been made again")
		})
		env.Hub.WaitCondition(t, crd, "Established", "True")
		for i, r := range rigs {
			r.deliverBox(web(plural), item("data", volume("data", "")))
			cluster.WaitField(t, r.configMap("web"), "data.version", plural)
			checks[i]()
			r.waitRetained()
		}
	}
}

func TestWhatWasThereBeforeIsLeftUnlessItIsOwned(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`
		refused := r.onSpoke(volume("refused", ""))
		same := recordUIDs(r, testenv.Namespace.Named(r.ns), r.onSpoke(configMap("adopted", "a: b")), refused)
		owned := r.onSpoke(configMap("owned", ""))

		// It stays adopted when it changes hands.
		r.deliverBox(item("ns", namespace), item("first", configMap("adopted", "a: b")))
		remove(r, r.deliverBox(item("ns", namespace), item("second", configMap("adopted", "a: c"))))
		r.waitPruned(0)
		expectUnmarked(r, r.configMap("adopted"))
		equal(r, "the value", cluster.Get(r, r.configMap("adopted")).Str("data.a"), "c")

		const own = "annotations: {fleet.axle.dev/own: 'true'}"
		mistake := r.applyObject("mistake", own, strings.Replace(volume("refused", ""), "ReadWriteOnce", "ReadWriteMany", 1))
		env.Hub.WaitCondition(r, mistake, "Synced", "False", "cannot be changed")
		remove(r, mistake)
		same()

		owner := r.applyObject("owner", own, configMap("owned", ""))
		waitHealthy(r, owner)
		remove(r, owner)
		equal(r, "existence of what was owned", cluster.Exists(r, owned), false)
	})
}

func TestTheMarksOfFormatOneCountAsMade(t *testing.T) {
	onEachSpoke(t, func(r rig) {
		// An engine that is told of no hub writes them.
		r.deliverAsHub(nil, r.ns+"-o", configMap("c", "a: b"))
		object := r.applyObject("o", "", configMap("c", "a: b"))
		waitHealthy(r, object)
		cluster.Wait(r, r.configMap("c"), func(got testenv.Resource) error {
			return testenv.Expect(strings.Contains(got.Str("metadata.annotations"), " hub="), "the mark names no hub")
		})
		remove(r, object)
		equal(r, "existence", cluster.Exists(r, r.configMap("c")), false)
	})
}

// deliverAsHub runs an engine of its own until the manifest is applied.
func (r rig) deliverAsHub(ids []string, object, manifest string) {
	r.Helper()
	resource := testenv.Parse(r, r.expand(manifest))[0]
	text, err := resource.MarshalJSON()
	equal(r, "the error", err, nil)
	engine, err := converge.New(cluster.Config(), converge.Options{})
	equal(r, "the error", err, nil)
	engine.Set(converge.Desired{Name: object, Revision: "1", Manifest: text, Create: true, Update: true, Hubs: ids})
	ctx, stop := context.WithCancel(r.Context())
	var running errgroup.Group
	running.Go(func() error { return engine.Run(ctx) })
	cluster.WaitExists(r, resource.Ref())
	stop()
	equal(r, "the error", running.Wait(), nil)
}

func TestAnotherHubsResourceIsLeftUntilItIsReclaimed(t *testing.T) {
	onEachSpoke(t, func(r rig) {
		r.deliverAsHub([]string{"other"}, r.ns+"-same", configMap("c", "by: other"))
		same := recordUIDs(r, r.configMap("c"))
		for _, name := range []string{"same", "different"} {
			object := r.applyObject(name, "", configMap("c", "by: this"))
			env.Hub.WaitCondition(r, object, "Synced", "False", keys.ReasonHeldByAnotherHub, "ID other")
			remove(r, object)
		}
		same()
		equal(r, "the value", cluster.Get(r, r.configMap("c")).Str("data.by"), "other")

		object := r.applyObject("different", "", configMap("c", "by: this"))
		env.Hub.WaitCondition(r, object, "Synced", "False", keys.ReasonHeldByAnotherHub)
		env.Hub.Patch(r, testenv.ProviderConfig.Named(r.spoke), fmt.Sprintf("metadata: {annotations: {%s: '%s'}}", keys.AnnotationReclaimUntil, time.Now().Add(time.Minute).Format(time.RFC3339)))
		waitHealthy(r, object)
		env.Hub.Patch(r, testenv.ProviderConfig.Named(r.spoke), "metadata: {annotations: {"+keys.AnnotationReclaimUntil+": null}}")
		same()
		remove(r, object)
		equal(r, "existence once reclaimed", cluster.Exists(r, r.configMap("c")), false)
	})
}

func TestACompositeLeavesWhatItAdoptedOnTheHub(t *testing.T) {
	t.Parallel()
	r := newRig(t, push, "")
	adopted := r.onHub(configMap("adopted", "a: b"))
	entry := func(name string) string {
		return `{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS, name: ` + name + `, ` + named(name) + `}}`
	}
	composite := r.onHub(`{apiVersion: $GROUP/v1, kind: XBox, metadata: {name: $NS}, spec: {fleet: {spoke: push}, items: [` + entry("adopted") + `, ` + entry("made") + `]}}`)
	waitHealthy(r, composite)
	remove(r, composite)
	equal(r, "existence of what it made", env.Hub.Exists(r, r.configMap("made")), false)
	left := env.Hub.Get(r, adopted)
	equal(r, "the marks", fmt.Sprint(left.GetAnnotations(), left.GetLabels(), left.GetOwnerReferences()), "map[] map[] []")
}

func TestAnObjectThatIsDeletedAtOnceLeavesNothing(t *testing.T) {
	onEachSpoke(t, func(r rig) {
		var blinks errgroup.Group
		blinks.SetLimit(4)
		for i := range 60 {
			object := testenv.Parse(r, r.expand(fmt.Sprintf(`{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: $NS-%d, labels: {case: $NS}},
  spec: {providerConfigRef: {name: %s}, forProvider: {manifest: %s}}}`, i, r.spoke, configMap(fmt.Sprint("fleeting-", i), ""))))[0]
			blinks.Go(func() error {
				if err := env.Hub.Client.Create(r.Context(), object.Unstructured); err != nil {
					return err
				}
				return env.Hub.Client.Delete(r.Context(), object.Unstructured)
			})
		}
		equal(r, "the error", blinks.Wait(), nil)
		// By the time that a later Object has been through the spoke, so have these.
		last := r.applyObject("last", "labels: {case: $NS}", configMap("last", ""))
		waitHealthy(r, last)
		remove(r, last)
		testenv.Eventually(r, func() error {
			left := slices.DeleteFunc(cluster.List(r, testenv.ConfigMap, "axle.dev/managed"), func(c testenv.Resource) bool { return c.GetNamespace() != r.ns })
			objects := env.Hub.List(r, testenv.Object, "case="+r.ns)
			return testenv.Expect(len(left)+len(objects) == 0, "%d Objects and %d resources are left", len(objects), len(left))
		})
	})
}
