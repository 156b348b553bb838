package delivery_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
)

func TestANewNameNamespaceOrKindIsCreatedBeforeTheOldIsRemoved(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.onSpoke(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-2}}`)
		old := r.deliver("a", configMap("old", "a: b25l"))
		renamed := configMap("new", "a: b25l")
		moved := strings.Replace(renamed, "$NS", "$NS-2", 1)
		for _, manifest := range []string{renamed, moved, strings.Replace(moved, "ConfigMap", "Secret", 1)} {
			r.apply("a", strings.Replace(manifest, "a: b25l", "'not a key': b25l", 1)).waitCondition(keys.Synced, "False", "ApplyRefused")
			old.expectExists(true)

			next := r.deliver("a", manifest)
			next.expectExists(true)
			cluster.WaitGone(r, old.resource)
			old = next
		}
		old.remove()
		old.expectExists(false)
	})
}

func TestAMoveToAnotherSpokeIsCreatedThereFirst(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		for _, name := range []string{"nowhere", home} {
			rig{r.T, &spoke{name: name}, r.ns}.apply("a", configMap("c", "'not a key': one"))
			o.waitCondition(keys.Synced, "False")
			o.expectExists(true)
		}
		rig{r.T, &spoke{name: home}, r.ns}.deliver("a", configMap("c", "a: one"))
		equal(r, "exists on the other spoke", env.Hub.Exists(r, o.resource), true)
		cluster.WaitGone(r, o.resource)

		r.deliver("a", configMap("c", "a: one"))
		env.Hub.WaitGone(r, o.resource)
		o.remove()
		o.expectExists(false)
	})
}

func TestAMoveBetweenTwoNamesOfOneClusterRemovesNothing(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		uid := o.uid()
		other := rig{r.T, shared[modes[(slices.Index(modes, r.mode)+1)%len(modes)]], r.ns}
		other.deliver("a", configMap("c", "a: one"))
		o.waitOneTarget()
		o.touch()
		o.expectField("metadata.uid", uid)
	})
}

func TestAChangeOfAPIVersionRemovesNothing(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", widget(widgetV1, "w", "size: 1"))
		uid := o.uid()
		r.deliver("a", widget(sharedGroup+"/v2", "w", "size: 1"))
		o.waitOneTarget()
		o.touch()
		o.expectField("metadata.uid", uid)
		o.remove()
		o.expectExists(false)
	})
}

func TestDeletionWaitsForTheResourcesFinalizers(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		cluster.Patch(r, o.resource, "metadata: {finalizers: [example.com/hold]}")
		env.Hub.Delete(r, o.Ref)
		o.waitCondition(keys.Ready, "False", keys.ReasonDeleting)
		o.waitCondition(keys.Synced, "False", "example.com/hold")
		cluster.Patch(r, o.resource, "metadata: {finalizers: null}")
		env.Hub.WaitGone(r, o.Ref)
	})
}

func TestAnObjectWithABrokenSpecCanStillBeDeleted(t *testing.T) {
	inEachMode(t, func(r rig) {
		o := r.deliver("a", configMap("c", "a: one"))
		env.Hub.Patch(r, o.Ref, `spec: {forProvider: {manifest: {kind: null}}, references: [{dependsOn: {name: absent}}]}`)
		o.waitCondition(keys.Synced, "False")
		o.expectExists(true)
		o.remove()
		o.expectExists(false)
	})
}

func TestAnObjectThatNeverHadASpokeCanBeDeleted(t *testing.T) {
	t.Parallel()
	r := newRig(t, &spoke{name: "mistyped"})
	o := r.apply("a", configMap("c", "a: one"))
	o.waitCondition(keys.Synced, "False", "ProviderConfig", "mistyped")
	o.remove()
}

func TestANamespaceIsWaitedForAndOutlastsWhatLivesInIt(t *testing.T) {
	inEachMode(t, func(r rig) {
		inner := r.apply("inner", `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: $NS-new}}`)
		inner.waitCondition(keys.Synced, "False", "WaitingForNamespace", r.ns+"-new")
		namespace := r.deliver("namespace", `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}`)
		inner.waitConverged()
		equal(r, "writes, of which none polls", len(r.writes("/"+r.ns+"-new")), 3)

		env.Hub.Delete(r, namespace.Ref)
		namespace.waitCondition(keys.Synced, "False", "ConfigMap", inner.Name)
		namespace.expectField("status.phase", "Active")
		inner.remove()
		env.Hub.WaitGone(r, namespace.Ref)
		namespace.expectExists(false)
	})
}

func TestACRDIsWaitedForAndOutlastsItsResources(t *testing.T) {
	inEachMode(t, func(r rig) {
		instance := r.apply("instance", widget(ownGroup+"/v1", "w", "size: 1"))
		observed := r.apply("observed", widget(ownGroup+"/v1", "theirs", ""), observeOnly)
		instance.waitCondition(keys.Synced, "False", "WaitingForCRD", "Widget")
		observed.waitCondition(keys.Synced, "False", "WaitingForCRD")
		crd := r.deliver("crd", widgets(ownGroup))
		instance.waitConverged()
		observed.waitCondition(keys.Healthy, "False", "does not exist")
		r.onSpoke(widget(ownGroup+"/v1", "theirs", "colour: red"))
		observed.waitMirror("spec.colour", "red")

		env.Hub.Delete(r, crd.Ref)
		crd.waitCondition(keys.Synced, "False", "Widget", instance.Name)
		crd.expectField("metadata.deletionTimestamp", "")
		instance.remove()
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
		used.waitCondition(keys.Synced, "False", "in use", user.Name)
		used.expectExists(true)
		user.remove()
		env.Hub.WaitGone(r, used.Ref)
		used.expectExists(false)
	})
}
