package delivery_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestANewNameNamespaceOrKindIsCreatedBeforeTheOldIsRemoved(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.onSpoke(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-2}}`)
		old := r.deliver("a", configMap("old", "a: b25l"))
		renamed := configMap("new", "a: b25l")
		moved := strings.Replace(renamed, "$NS", "$NS-2", 1)
		for _, manifest := range []string{renamed, moved, strings.Replace(moved, "ConfigMap", "Secret", 1)} {
			r.wait(r.ask("a", strings.Replace(manifest, "a: b25l", "'not a key': b25l", 1)), keys.Synced, "False", "ApplyRefused")
			r.exists(old, true)

			next := r.deliver("a", manifest)
			r.exists(next, true)
			cluster.WaitGone(r, old.resource)
			old = next
		}
		r.remove(old)
		r.exists(old, false)
	})
}

func TestAMoveToAnotherSpokeIsCreatedThereFirst(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		for _, name := range []string{"nowhere", home} {
			rig{r.T, &spoke{name: name}, r.ns}.ask("a", configMap("c", "'not a key': one"))
			r.wait(o, keys.Synced, "False")
			r.exists(o, true)
		}
		rig{r.T, &spoke{name: home}, r.ns}.deliver("a", configMap("c", "a: one"))
		r.equal("exists on the other spoke", env.Hub.Exists(r, o.resource), true)
		cluster.WaitGone(r, o.resource)

		r.deliver("a", configMap("c", "a: one"))
		env.Hub.WaitGone(r, o.resource)
		r.remove(o)
		r.exists(o, false)
	})
}

func TestAMoveBetweenTwoNamesOfOneClusterRemovesNothing(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		uid := r.uid(o)
		other := rig{r.T, shared[modes[(slices.Index(modes, r.mode)+1)%len(modes)]], r.ns}
		other.deliver("a", configMap("c", "a: one"))
		r.waitOneTarget(o)
		other.touch(o)
		r.has(o, "metadata.uid", uid)
	})
}

// waitOneTarget waits until the Object has nothing left to remove.
func (r rig) waitOneTarget(o object) {
	r.Helper()
	env.Hub.Wait(r, o.Ref, func(got testenv.Resource) error {
		return testenv.Expect(strings.Count(got.GetAnnotations()[keys.AnnotationTargets], `"spoke"`) == 1, "it has not one target")
	})
}

func TestAChangeOfAPIVersionRemovesNothing(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", widget(widgetV1, "w", "size: 1"))
		uid := r.uid(o)
		r.deliver("a", widget(sharedGroup+"/v2", "w", "size: 1"))
		r.waitOneTarget(o)
		r.touch(o)
		r.has(o, "metadata.uid", uid)
		r.remove(o)
		r.exists(o, false)
	})
}

func TestDeletionWaitsForTheResourcesFinalizers(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		cluster.Patch(r, o.resource, "metadata: {finalizers: [example.com/hold]}")
		env.Hub.Delete(r, o.Ref)
		r.wait(o, keys.Ready, "False", keys.ReasonDeleting)
		r.wait(o, keys.Synced, "False", "example.com/hold")
		cluster.Patch(r, o.resource, "metadata: {finalizers: null}")
		env.Hub.WaitGone(r, o.Ref)
	})
}

func TestAnObjectWithABrokenSpecCanStillBeDeleted(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		env.Hub.Patch(r, o.Ref, `spec: {forProvider: {manifest: {kind: null}}, references: [{dependsOn: {name: absent}}]}`)
		r.wait(o, keys.Synced, "False")
		r.exists(o, true)
		r.remove(o)
		r.exists(o, false)
	})
}

func TestAnObjectThatNeverHadASpokeCanBeDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, &spoke{name: "mistyped"})
	o := r.ask("a", configMap("c", "a: one"))
	r.wait(o, keys.Synced, "False", "ProviderConfig", "mistyped")
	r.remove(o)
}

func TestANamespaceIsWaitedForAndOutlastsWhatLivesInIt(t *testing.T) {
	inEachMode(t, func(r rig) {
		inner := r.ask("inner", `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: $NS-new}}`)
		r.wait(inner, keys.Synced, "False", "WaitingForNamespace", r.ns+"-new")
		namespace := r.deliver("namespace", `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}`)
		r.converged(inner)
		r.equal("writes, of which none polls", len(r.writes("/"+r.ns+"-new")), 3)

		env.Hub.Delete(r, namespace.Ref)
		r.wait(namespace, keys.Synced, "False", "ConfigMap", inner.Name)
		r.has(namespace, "status.phase", "Active")
		r.remove(inner)
		env.Hub.WaitGone(r, namespace.Ref)
		r.exists(namespace, false)
	})
}

func TestACRDIsWaitedForAndOutlastsItsResources(t *testing.T) {
	inEachMode(t, func(r rig) {
		instance := r.ask("instance", widget(ownGroup+"/v1", "w", "size: 1"))
		observed := r.ask("observed", widget(ownGroup+"/v1", "theirs", ""), observeOnly)
		r.wait(instance, keys.Synced, "False", "WaitingForCRD", "Widget")
		r.wait(observed, keys.Synced, "False", "WaitingForCRD")
		crd := r.deliver("crd", widgets(ownGroup))
		r.converged(instance)
		r.wait(observed, keys.Healthy, "False", "does not exist")
		r.onSpoke(widget(ownGroup+"/v1", "theirs", "colour: red"))
		r.shows(observed, "spec.colour", "red")

		env.Hub.Delete(r, crd.Ref)
		r.wait(crd, keys.Synced, "False", "Widget", instance.Name)
		r.has(crd, "metadata.deletionTimestamp", "")
		r.remove(instance)
		env.Hub.WaitGone(r, crd.Ref)
	})
}

func TestAUsageHoldsBackAnObjectsResourceUntilItsUserHasGone(t *testing.T) {
	inEachMode(t, func(r rig) {
		used, user := r.deliver("used", configMap("used", "")), r.deliver("user", configMap("user", ""))
		usage := r.onHub(`{apiVersion: apiextensions.crossplane.io/v1beta1, kind: Usage, metadata: {name: $NS}, spec: {replayDeletion: true,
  of: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, resourceRef: {name: $NS-used}},
  by: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, resourceRef: {name: $NS-user}}}}`)
		env.Hub.WaitCondition(r, usage, keys.Ready, "True")

		env.Hub.Delete(r, used.Ref)
		r.wait(used, keys.Synced, "False", "in use", user.Name)
		r.exists(used, true)
		r.remove(user)
		env.Hub.WaitGone(r, used.Ref)
		r.exists(used, false)
	})
}
