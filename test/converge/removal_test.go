package converge_test

import (
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/axle-hub/axle/internal/converge"
)

func TestARenameCreatesTheNewBeforeItRemovesTheOld(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		old := r.deliver("a", configMap("old", "a: one"))
		r.set("a", configMap("new", "'not a key': one"), retiring(converge.Delete, old))
		equal(t, "removed", r.wait("a", problem(converge.ApplyRefused)).Removed, false)
		equal(t, "the old exists", r.Exists(t, old), true)

		renamed := r.set("a", configMap("new", "a: one"), retiring(converge.Delete, old))
		r.wait("a", converged, removed)
		equal(t, "the old and the new exist", []bool{r.Exists(t, old), r.Exists(t, renamed)}, []bool{false, true})
	})
}

func TestAChangeOfAPIVersionRemovesNothing(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.Apply(t, r.expand(widgets))
		old := r.deliver("a", widget("v1", "size: 1"))
		uid := r.Get(t, old).GetUID()
		r.set("a", widget("v2", "size: 1"), retiring(converge.Delete, old))
		r.wait("a", converged, removed)
		r.has(old, "metadata.uid", uid)

		// A version that is no longer served does not hide the resource.
		unserved := old
		unserved.Kind.APIVersion += "alpha1"
		r.remove("a", converge.Delete, unserved)
		equal(t, "exists", r.Exists(t, old), false)
	})
}

func TestReleasingLeavesTheContentAndNoTrace(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", configMap("c", "a: one"))
		r.remove("a", converge.Release, ref)
		for path, want := range map[string]string{"data.a": "one", "metadata.labels": "", "metadata.annotations": "", "metadata.managedFields": ""} {
			r.has(ref, path, want)
		}
	})
}

func TestRemovalWaitsForFinalizers(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		ref := r.deliver("a", configMap("c", "a: one"))
		r.Patch(t, ref, "metadata: {finalizers: [example.com/hold]}")
		r.set("a", "", retiring(converge.Delete, ref))
		equal(t, "removed", r.wait("a", problem(converge.RemovalWaiting, "example.com/hold")).Removed, false)
		r.Patch(t, ref, "metadata: {finalizers: null}")
		r.wait("a", removed)
		r.waitWatches(0)
	})
}

func TestARemovalEndsThoughAnotherObjectsWatchSawTheResourceGoFirst(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	ref := r.deliver("a", configMap("c", "a: one"))
	r.Patch(t, ref, "metadata: {finalizers: [example.com/hold]}")
	// The remover has no watch of its own, as for a retained resource.
	r.forget("a")
	r.restart()
	r.deliver("observer", configMap("c", ""), observeOnly)

	deleting, gone, writes := make(chan struct{}), make(chan struct{}), r.writes()
	release := sync.OnceFunc(func() { close(gone) })
	defer release()
	hold := sync.OnceFunc(func() { close(deleting); <-gone })
	r.locked(func() {
		r.answered = func(req *http.Request) {
			if req.Method == http.MethodGet && strings.HasSuffix(req.URL.Path, "/configmaps/c") && r.writes() > writes {
				hold() // The read after the deletion has found it waiting for its finalizer.
			}
		}
	})
	r.set("a", "", retiring(converge.Delete, ref))
	<-deleting
	r.Patch(t, ref, "metadata: {finalizers: null}")
	r.wait("observer", health(converge.Missing))
	release()
	r.wait("a", removed)
}

func TestANamespaceIsWaitedForAndOutlastsWhatLivesInIt(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		inner := r.set("inner", `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: $NS-new}}`)
		r.wait("inner", problem(converge.WaitingForNamespace, r.ns+"-new"))
		home := r.deliver("home", `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}`)
		r.wait("inner", converged)
		equal(t, "writes", r.writes(), 3)

		// A new engine may hear of the Namespace first.
		r.forget("inner")
		r.restart()
		r.set("home", "", retiring(converge.Delete, home))
		r.wait("home", problem(converge.RemovalWaiting, "ConfigMap", "Object inner"))
		r.has(home, "status.phase", "Active")

		r.remove("inner", converge.Delete, inner)
		r.wait("home", removed)
		equal(t, "exists", r.Exists(t, home), false)
	})
}

func TestACRDIsWaitedForAndOutlastsItsResources(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		instance := r.set("instance", widget("v1", "size: 1"))
		r.wait("instance", problem(converge.WaitingForCRD, "Widget"))
		crd := r.deliver("crd", widgets)
		r.wait("instance", converged)

		r.set("crd", "", retiring(converge.Delete, crd))
		r.wait("crd", problem(converge.RemovalWaiting, "Widget", "Object instance"))
		r.has(crd, "metadata.deletionTimestamp", "")
		r.remove("instance", converge.Delete, instance)
		r.wait("crd", removed)
	})
}

func TestAResourceComesBackWithItsCRD(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		crd := r.Apply(t, r.expand(widgets))
		ref := r.deliver("a", widget("v1", "size: 1"))
		r.Delete(t, crd)
		r.WaitGone(t, crd)
		r.wait("a", problem(converge.WaitingForCRD), health(converge.Missing))
		r.Apply(t, r.expand(widgets))
		r.wait("a", converged)
		r.has(ref, "spec.size", 1)
	})
}

func TestAResourceThatGoesBeforeItsAgentHasSeenItComesBack(t *testing.T) {
	t.Parallel()
	r := newRig(t, false)
	r.engine.Delegate(true)
	ref := r.deliver("a", configMap("c", "a: one"))
	uid := r.Get(t, ref).GetUID()
	// This agent's only report says that there is no resource.
	r.Patch(t, ref, "data: {a: edited}")
	r.engine.Observed(converge.Report{Name: "a", Revision: r.wait("a").Revision, Health: converge.Health{State: converge.Missing}})
	r.wait("a", driftAt("data.a"), converged)

	r.Delete(t, ref)
	equal(t, "made again", r.WaitExists(t, ref).GetUID() != uid, true)
}
