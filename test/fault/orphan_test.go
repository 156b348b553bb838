package fault_test

import (
	"net/http"
	"path"
	"slices"
	"sync/atomic"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// This hub has no garbage collector. The tests take its two steps of an orphaning deletion themselves,
// so that they decide what the hub has seen by then.

// A family is an owner and one of its dependents, each with the name of its resource.
type family struct {
	owner, dependent   testenv.Ref
	owners, dependents string
}

var families = map[string]func(*team) family{
	"package": func(w *team) family {
		f, _ := packageFamily(w)
		return f
	},
	"sealed secret": func(w *team) family {
		owner := env.Hub.Applyf(w, `{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: %s, namespace: default},
  spec: {encryptedData: {}, template: {data: {greeting: hello}}}}`, testenv.Name(w))
		return family{owner, testenv.Secret.In("default", owner.Name), "sealedsecrets", "secrets"}
	},
	"Object's secret": func(w *team) family {
		owner := env.Hub.Applyf(w, `{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: %[1]s},
  spec: {managementPolicies: [Observe], providerConfigRef: {name: push}, writeConnectionSecretToRef: {name: %[1]s, namespace: default},
    forProvider: {manifest: {apiVersion: v1, kind: Namespace, metadata: {name: default}}}}}`, testenv.Name(w))
		env.Hub.WaitCondition(w, owner, "Ready", "True")
		return family{owner, testenv.Secret.In("default", owner.Name), "objects", "secrets"}
	},
	"composite's secret": func(w *team) family {
		name := testenv.Name(w)
		owner := bareComposite(w, name, "", "writeConnectionSecretToRef: {namespace: default, name: "+name+"}")
		return family{owner, testenv.Secret.In("default", name), "xparcels", "secrets"}
	},
	"composite's child": func(w *team) family {
		name := testenv.Name(w)
		owner := bareComposite(w, name, `{name: map, readinessChecks: [{type: None}],
  base: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default}},
  patches: [{fromFieldPath: metadata.name, toFieldPath: metadata.name}]}`, "")
		return family{owner, testenv.ConfigMap.In("default", name), "xparcels", "configmaps"}
	},
	"claim's secret": func(w *team) family {
		name := testenv.Name(w)
		bareComposition(w, name, "")
		owner := env.Hub.Applyf(w, `{apiVersion: fault.test/v1, kind: Parcel, metadata: {name: %[1]s, namespace: %[2]s},
  spec: {compositionRef: {name: %[1]s}, writeConnectionSecretToRef: {name: %[1]s}}}`, name, patient)
		env.Hub.WaitField(w, owner, "status.rollout.phase", "Complete")
		w.dropped[slot{claim: name}]++
		return family{owner, testenv.Secret.In(patient, name), "parcels", "secrets"}
	},
}

// bareComposition makes a Composition of one resource, or else of a connection secret alone.
func bareComposition(t testenv.TB, name, resource string) {
	spec := "writeConnectionSecretsToNamespace: " + patient + ", mode: Pipeline, pipeline: [{step: ready, functionRef: {name: function-auto-ready}}]"
	if resource != "" {
		spec = `mode: Pipeline, pipeline: [{step: compose, functionRef: {name: function-patch-and-transform},
  input: {apiVersion: pt.fn.crossplane.io/v1beta1, kind: Resources, resources: [` + resource + `]}}]`
	}
	ref := env.Hub.Applyf(t, `{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: %s},
  spec: {compositeTypeRef: {apiVersion: fault.test/v1, kind: XParcel}, %s}}`, name, spec)
	t.Cleanup(func() { env.Hub.Delete(t, ref) })
}

func bareComposite(w *team, name, resource, spec string) testenv.Ref {
	bareComposition(w, name, resource)
	ref := env.Hub.Applyf(w, `{apiVersion: fault.test/v1, kind: XParcel, metadata: {name: %[1]s}, spec: {compositionRef: {name: %[1]s}, %s}}`, name, spec)
	env.Hub.WaitCondition(w, ref, "Ready", "True")
	return ref
}

// packageFamily makes a Configuration that has installed one Composition, and needs no registry.
func packageFamily(w *team) (f family, installed testenv.Ref) {
	name := testenv.Name(w)
	bareComposition(w, name, "")
	installed = testenv.Composition.Named(name)
	env.Hub.Patch(w, installed, "metadata: {annotations: {state.axle.dev/package: Configuration/"+name+"}}")
	revision := env.Hub.Applyf(w, `{apiVersion: pkg.crossplane.io/v1, kind: ConfigurationRevision,
  metadata: {name: %[1]s, labels: {pkg.crossplane.io/package: %[1]s}}, spec: {desiredState: Active, image: shop, revision: 1}}`, name)
	env.Hub.PatchStatus(w, revision, "status: {objectRefs: [{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, name: "+name+"}]}")
	owner := env.Hub.Applyf(w, `{apiVersion: pkg.crossplane.io/v1, kind: Configuration, metadata: {name: %s},
  spec: {package: shop, packagePullPolicy: Never}}`, name)
	env.Hub.WaitCondition(w, owner, "Installed", "False", "Never")
	return family{owner, revision, "configurations", "configurationrevisions"}, installed
}

// eachFamily fails unless the dependent is left, without an owner, once orphan has dealt with the owner.
func eachFamily(t *testing.T, orphan func(*team, family)) {
	for name, found := range families {
		passed := t.Run(name, func(t *testing.T) {
			w := newTeam(t)
			f := found(w)
			before := env.Hub.WaitField(w, f.dependent, "metadata.ownerReferences[0].name", f.owner.Name)
			composite := env.Hub.Get(w, f.owner).Str("spec.resourceRef.name")
			orphan(w, f)
			env.Hub.WaitGone(w, f.owner)
			if f.owners == "parcels" { // An orphaned claim leaves its composite too.
				ref := testenv.KindOf("fault.test/v1", "XParcel").Named(composite)
				must(w, field(env.Hub.Get(w, ref), "metadata.deletionTimestamp", ""))
				env.Hub.Delete(w, ref)
			}
			w.settle(w.expectAllRunning)
			left := env.Hub.Get(w, f.dependent)
			must(w, field(left, "metadata.uid", before.GetUID()))
			must(w, field(left, "metadata.ownerReferences", ""))
			env.Hub.Delete(w, f.dependent)
		})
		if !passed {
			return // What it left would keep the others waiting.
		}
	}
}

func (f family) deleteOwner(t testenv.TB) {
	env.Hub.Delete(t, f.owner, client.PropagationPolicy(metav1.DeletePropagationOrphan))
}

func (f family) freeDependent(t testenv.TB) {
	env.Hub.Patch(t, f.dependent, "metadata: {ownerReferences: null, labels: {freed: by-the-collector}}")
}

func (f family) tryReleaseOwner(t testing.TB) error {
	owner := env.Hub.Get(t, f.owner)
	owner.SetFinalizers(slices.DeleteFunc(owner.GetFinalizers(), func(name string) bool { return name == metav1.FinalizerOrphanDependents }))
	return env.Hub.Client.Update(t.Context(), owner.Unstructured)
}

func (f family) releaseOwner(t testing.TB) {
	testenv.Eventually(t, func() error { return f.tryReleaseOwner(t) })
}

// releaseOwnerAhead is releaseOwner for a hub that sees the deletion only after catchUp. A claim or
// an Object cannot be released before that, and the collector has to try again.
func (f family) releaseOwnerAhead(t testing.TB, catchUp func()) {
	if f.owners != "parcels" && f.owners != "objects" {
		f.releaseOwner(t)
		catchUp()
		return
	}
	testenv.Eventually(t, func() error {
		err := f.tryReleaseOwner(t)
		if err == nil {
			t.Fatalf("%s lost the finalizer before the hub saw it", f.owner)
		}
		return testenv.Expect(apierrors.IsForbidden(err), "%v", err)
	})
	catchUp()
	f.releaseOwner(t)
}

// noteRequests reports whether the hub has since made a request for a resource of the name, with one of the methods.
func noteRequests(t testenv.TB, name string, methods ...string) *atomic.Bool {
	var answered atomic.Bool
	t.Cleanup(func() { fleet.hub.setTrap(nil) })
	fleet.hub.taps[0].addTrap(func(w http.ResponseWriter, r *http.Request, forward http.HandlerFunc) {
		forward(w, r)
		if path.Base(r.URL.Path) == name && slices.Contains(methods, r.Method) {
			answered.Store(true)
		}
	})
	return &answered
}

func TestAnOrphanIsNotOwnedAgainThoughTheHubHasMissedTheDeletion(t *testing.T) {
	eachFamily(t, func(w *team, f family) {
		catchUp := lagHub(w.T, f.owners, `"deletionTimestamp"`)
		f.deleteOwner(w)
		reacted := noteRequests(w, f.owner.Name, http.MethodGet, http.MethodPut, http.MethodPatch)
		f.freeDependent(w)
		testenv.Eventually(w, func() error { return testenv.Expect(reacted.Load(), "the hub has not reacted") })
		f.releaseOwnerAhead(w, catchUp)
	})
}

func TestAnOrphanIsNotDeletedThoughTheHubHasMissedThatItIsFree(t *testing.T) {
	eachFamily(t, func(w *team, f family) {
		seeFreed := lagHub(w.T, f.dependents, "by-the-collector")
		seeDeleted := lagHub(w.T, f.owners, `"deletionTimestamp"`)
		tried := noteRequests(w, f.dependent.Name, http.MethodDelete)
		f.deleteOwner(w)
		f.freeDependent(w)
		f.releaseOwnerAhead(w, seeDeleted)
		testenv.Eventually(w, func() error {
			return testenv.Expect(tried.Load() || !env.Hub.Exists(w, f.owner), "the hub has not reacted")
		})
		seeFreed()
	})
}

func TestAnOrphanIsNotDeletedThoughTheCollectorIsLate(t *testing.T) {
	eachFamily(t, func(w *team, f family) {
		f.deleteOwner(w)
		env.Hub.WaitField(w, f.owner, "metadata.finalizers", "[orphan]")
		f.freeDependent(w)
		f.releaseOwner(w)
	})
}

// The collector frees only the dependents that it knows of, and it learns of new kinds one by one.
func TestAnOrphaningDeletionKeepsAPackagesObjectsThoughTheCollectorMissesItsRevision(t *testing.T) {
	w := newTeam(t)
	f, installed := packageFamily(w)
	catchUp := lagHub(t, f.owners, `"deletionTimestamp"`)
	f.deleteOwner(w)
	f.releaseOwner(w)
	catchUp()
	env.Hub.WaitGone(w, f.owner)
	env.Hub.Get(w, installed)
	must(w, field(env.Hub.Get(w, f.dependent), "metadata.ownerReferences", ""))
	env.Hub.Delete(w, f.dependent)
}
