package bootstrap

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/internal/converge/storageversion"
)

const (
	// revision orders the CRDs of all releases. It grows with each change to any of them, which a test checks.
	revision = 2
	// revisionAnnotation holds the revision of the hub that last wrote a CRD.
	revisionAnnotation = "axle.dev/crd-revision"

	servedTimeout = 2 * time.Minute
	// switchTimeout bounds the wait for the end of an old schema, which takes a second.
	switchTimeout = 15 * time.Second
)

type crd = apiextensionsv1.CustomResourceDefinition

func installCRDs(ctx context.Context, c client.WithWatch, o Options) error {
	wanted, err := wantedCRDs(o)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, want := range wanted {
		group.Go(func() error {
			raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
			if err := retry.OnError(retry.DefaultBackoff, raced, func() error { return installCRD(ctx, c, want) }); err != nil {
				return fmt.Errorf("install the CRD %s: %w", want.Name, err)
			}
			if err := waitUntilServed(ctx, c, want); err != nil {
				return fmt.Errorf("wait for the CRD %s to be served: %w", want.Name, err)
			}
			return nil
		})
	}
	return group.Wait()
}

// wantedCRDs returns the hub's CRDs by name, as the API server would store them.
func wantedCRDs(o Options) (map[string]*crd, error) {
	all, err := crds.All()
	wanted := map[string]*crd{}
	for _, want := range all {
		if want.Spec.Group != "bitnami.com" || o.SealedSecrets {
			apiextensionsv1.SetDefaults_CustomResourceDefinitionSpec(&want.Spec)
			metav1.SetMetaDataAnnotation(&want.ObjectMeta, revisionAnnotation, strconv.Itoa(revision))
			wanted[want.Name] = want
		}
	}
	return wanted, err
}

func installCRD(ctx context.Context, c client.WithWatch, want *crd) error {
	have := &crd{}
	switch err := c.Get(ctx, client.ObjectKeyFromObject(want), have); {
	case apierrors.IsNotFound(err):
		return c.Create(ctx, want.DeepCopy())
	case err != nil:
		return err
	case revisionOf(have) > revision:
		log.FromContext(ctx).Info("Leaving a CRD as a newer release installed it", "name", want.Name)
	}
	switch next := upgraded(have, want); {
	case next == nil:
		return nil
	case equality.Semantic.DeepEqual(have.Spec, next.Spec):
		return c.Update(ctx, next)
	default:
		return replaceSchema(ctx, c, have, next)
	}
}

// replaceSchema updates a CRD, and waits until the API server has stopped serving the old schema. Until then a
// read lacks the fields that only the new one has, and a cache would keep it so. A CRD stays Established all
// along, and the only sign is that the server ends the watches which it opened under the old schema.
func replaceSchema(ctx context.Context, c client.WithWatch, have, next *crd) error {
	watching, cancel := context.WithTimeout(ctx, switchTimeout)
	defer cancel()
	none := &metav1.PartialObjectMetadataList{}
	kind, _ := storageversion.Kind(have)
	none.SetGroupVersionKind(kind)
	old, watchErr := c.Watch(watching, none, client.MatchingFields{"metadata.name": "no name"})
	if err := c.Update(ctx, next); err != nil || watchErr != nil {
		return err // What cannot be watched, as for a conversion webhook that is gone, cannot be read either.
	}
	defer old.Stop()
	for range old.ResultChan() {
	}
	return ctx.Err()
}

// revisionOf is zero for a CRD that has none.
func revisionOf(c *crd) int {
	n, _ := strconv.Atoi(c.Annotations[revisionAnnotation])
	return n
}

// upgraded returns what to write over a CRD, or nil. That of a newer release stays, also after a
// rollback: an older schema would have the API server drop the newer fields from every resource.
func upgraded(have, want *crd) *crd {
	if revisionOf(have) > revision {
		return nil
	}
	next := have.DeepCopy()
	next.Spec, next.OwnerReferences = *want.Spec.DeepCopy(), nil // An owner's deletion would take every resource.
	keepStoredVersions(next, have)
	metav1.SetMetaDataAnnotation(&next.ObjectMeta, revisionAnnotation, strconv.Itoa(revision))
	if equality.Semantic.DeepEqual(have, next) {
		return nil
	}
	return next
}

// keepStoredVersions keeps readable what was stored in a version that this hub does not serve.
func keepStoredVersions(want, have *crd) {
	for _, name := range have.Status.StoredVersions {
		if !slices.ContainsFunc(want.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Name == name }) {
			version := want.Spec.Versions[0].DeepCopy()
			version.Name, version.Served, version.Storage = name, false, false
			want.Spec.Versions = append(want.Spec.Versions, *version)
		}
	}
}

func waitUntilServed(ctx context.Context, c client.Client, want *crd) error {
	kind := schema.GroupKind{Group: want.Spec.Group, Kind: want.Spec.Names.Kind}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, servedTimeout, true, func(ctx context.Context) (bool, error) {
		have := &crd{}
		if err := c.Get(ctx, client.ObjectKeyFromObject(want), have); err != nil {
			return false, err
		}
		if !apihelpers.IsCRDConditionTrue(have, apiextensionsv1.Established) {
			return false, nil
		}
		_, missing := c.RESTMapper().RESTMapping(kind, want.Spec.Versions[0].Name)
		return missing == nil, nil
	})
}

// NewCRDController returns the controller that restores one of the hub's CRDs when someone replaces its schema,
// since the API server drops the fields that a schema lacks. A CRD that is deleted stays so until the next start.
func NewCRDController(mgr manager.Manager) manager.Runnable {
	r := &crdReconciler{mgr: mgr}
	r.controller = fair.NewController(fair.Options[string]{Kind: "CustomResourceDefinition", Watch: r.watch, Reconciler: r})
	return r.controller
}

type crdReconciler struct {
	mgr        manager.Manager
	controller *fair.Controller[string]
	// wanted holds the CRDs by name as JSON, which takes a fraction of the memory of a decoded schema.
	wanted map[string][]byte
}

func (r *crdReconciler) watch(ctx context.Context) error {
	// The hub adds nothing to the CRD of SealedSecrets, which may also come from that project's chart.
	all, err := wantedCRDs(Options{SealedSecrets: false})
	if err != nil {
		return err
	}
	r.wanted = make(map[string][]byte, len(all))
	for name, want := range all {
		if r.wanted[name], err = json.Marshal(want); err != nil {
			return fmt.Errorf("encode the CRD %s: %w", name, err)
		}
		r.controller.Resync(name) // It may have changed while this replica stood by.
	}
	kind := changes.Metadata(apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	return changes.Follow(ctx, r.mgr.GetCache(), kind, func(before, after *metav1.PartialObjectMetadata) {
		if after != nil && r.wanted[after.Name] != nil && (before == nil || before.Generation != after.Generation) {
			r.controller.Add(after.Name)
		}
	})
}

func (r *crdReconciler) Reconcile(ctx context.Context, name string) (reconcile.Result, error) {
	have, want := &crd{}, &crd{}
	if err := r.mgr.GetAPIReader().Get(ctx, client.ObjectKey{Name: name}, have); err != nil || have.DeletionTimestamp != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if err := json.Unmarshal(r.wanted[name], want); err != nil {
		return reconcile.Result{}, err
	}
	next := upgraded(have, want)
	if next == nil {
		return reconcile.Result{}, nil
	}
	log.FromContext(ctx).Info("Putting back a CRD that was changed")
	return reconcile.Result{}, r.mgr.GetClient().Update(ctx, next)
}
