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

// orphan deletes with --cascade=orphan, and does the garbage collector's part once the hub has done its own.
func (r rig) orphan(ref testenv.Ref) {
	r.Helper()
	env.Hub.Delete(r, ref, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	env.Hub.WaitField(r, ref, "metadata.finalizers", "[orphan]")
	env.Hub.Patch(r, ref, "metadata: {finalizers: null}")
}

func TestWhatIsOrphanedIsLeft(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.box(web("one"), item("kept", configMap("by-policy", ""), "deletionPolicy: Orphan"))
		object := r.object("o", "", configMap("by-cascade", ""))
		r.healthy(object)
		same := r.guard(r.configMap("web"), r.configMap("by-policy"), r.configMap("by-cascade"))

		claim := r.box(web("one"))
		r.pruned(1)
		r.unmarked(r.configMap("by-policy"))
		r.orphan(object)
		r.unmarked(r.configMap("by-cascade"))

		// A claim of the same name takes the composite back.
		composite := r.composites()[0].GetUID()
		r.orphan(claim)
		r.box(web("two"))
		r.equal("the composite", r.composites()[0].GetUID(), composite)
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
		r.box(web("one"), item("data", volume("data", "")))
		rigs, checks = append(rigs, r), append(checks, r.guard(r.configMap("web"), r.volume("data")))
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
			r.box(web(plural), item("data", volume("data", "")))
			cluster.WaitField(t, r.configMap("web"), "data.version", plural)
			checks[i]()
			r.retained()
		}
	}
}

func TestWhatWasThereBeforeIsLeftUnlessItIsOwned(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		const namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: $NS}}`
		refused := r.onSpoke(volume("refused", ""))
		same := r.guard(testenv.Namespace.Named(r.ns), r.onSpoke(configMap("adopted", "a: b")), refused)
		owned := r.onSpoke(configMap("owned", ""))

		// It stays adopted when it changes hands.
		r.box(item("ns", namespace), item("first", configMap("adopted", "a: b")))
		r.remove(r.box(item("ns", namespace), item("second", configMap("adopted", "a: c"))))
		r.pruned(0)
		r.unmarked(r.configMap("adopted"))
		r.equal("the value", cluster.Get(r, r.configMap("adopted")).Str("data.a"), "c")

		const own = "annotations: {fleet.axle.dev/own: 'true'}"
		mistake := r.object("mistake", own, strings.Replace(volume("refused", ""), "ReadWriteOnce", "ReadWriteMany", 1))
		env.Hub.WaitCondition(r, mistake, "Synced", "False", "cannot be changed")
		r.remove(mistake)
		same()

		owner := r.object("owner", own, configMap("owned", ""))
		r.healthy(owner)
		r.remove(owner)
		r.equal("existence of what was owned", cluster.Exists(r, owned), false)
	})
}

func TestTheMarksOfFormatOneCountAsMade(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		// An engine that is told of no hub writes them.
		r.deliverAsHub(nil, r.ns+"-o", configMap("c", "a: b"))
		object := r.object("o", "", configMap("c", "a: b"))
		r.healthy(object)
		cluster.Wait(r, r.configMap("c"), func(got testenv.Resource) error {
			return testenv.Expect(strings.Contains(got.Str("metadata.annotations"), " hub="), "the mark names no hub")
		})
		r.remove(object)
		r.equal("existence", cluster.Exists(r, r.configMap("c")), false)
	})
}

// deliverAsHub runs an engine of its own until the manifest is applied.
func (r rig) deliverAsHub(ids []string, object, manifest string) {
	r.Helper()
	resource := testenv.Parse(r, r.expand(manifest))[0]
	text, err := resource.MarshalJSON()
	r.equal("the error", err, nil)
	engine, err := converge.New(cluster.Config(), converge.Options{})
	r.equal("the error", err, nil)
	engine.Set(converge.Desired{Name: object, Revision: "1", Manifest: text, Create: true, Update: true, Hubs: ids})
	ctx, stop := context.WithCancel(r.Context())
	var running errgroup.Group
	running.Go(func() error { return engine.Run(ctx) })
	cluster.WaitExists(r, resource.Ref())
	stop()
	r.equal("the error", running.Wait(), nil)
}

func TestAnotherHubsResourceIsLeftUntilItIsReclaimed(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.deliverAsHub([]string{"other"}, r.ns+"-same", configMap("c", "by: other"))
		same := r.guard(r.configMap("c"))
		for _, name := range []string{"same", "different"} {
			object := r.object(name, "", configMap("c", "by: this"))
			env.Hub.WaitCondition(r, object, "Synced", "False", keys.ReasonHeldByAnotherHub, "ID other")
			r.remove(object)
		}
		same()
		r.equal("the value", cluster.Get(r, r.configMap("c")).Str("data.by"), "other")

		object := r.object("different", "", configMap("c", "by: this"))
		env.Hub.WaitCondition(r, object, "Synced", "False", keys.ReasonHeldByAnotherHub)
		env.Hub.Patch(r, testenv.ProviderConfig.Named(r.spoke), fmt.Sprintf("metadata: {annotations: {%s: '%s'}}", keys.AnnotationReclaimUntil, time.Now().Add(time.Minute).Format(time.RFC3339)))
		r.healthy(object)
		env.Hub.Patch(r, testenv.ProviderConfig.Named(r.spoke), "metadata: {annotations: {"+keys.AnnotationReclaimUntil+": null}}")
		same()
		r.remove(object)
		r.equal("existence once reclaimed", cluster.Exists(r, r.configMap("c")), false)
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
	r.healthy(composite)
	r.remove(composite)
	r.equal("existence of what it made", env.Hub.Exists(r, r.configMap("made")), false)
	left := env.Hub.Get(r, adopted)
	r.equal("the marks", fmt.Sprint(left.GetAnnotations(), left.GetLabels(), left.GetOwnerReferences()), "map[] map[] []")
}

func TestAnObjectThatIsDeletedAtOnceLeavesNothing(t *testing.T) {
	inEachMode(t, "", func(r rig) {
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
		r.equal("the error", blinks.Wait(), nil)
		// By the time that a later Object has been through the spoke, so have these.
		last := r.object("last", "labels: {case: $NS}", configMap("last", ""))
		r.healthy(last)
		r.remove(last)
		testenv.Eventually(r, func() error {
			left := slices.DeleteFunc(cluster.List(r, testenv.ConfigMap, "axle.dev/managed"), func(c testenv.Resource) bool { return c.GetNamespace() != r.ns })
			objects := env.Hub.List(r, testenv.Object, "case="+r.ns)
			return testenv.Expect(len(left)+len(objects) == 0, "%d Objects and %d resources are left", len(objects), len(left))
		})
	})
}
