package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

const concurrentWrites = 4

// A writeMode says how far the writing of a package's objects goes.
type writeMode int

const (
	writeDryRun writeMode = iota
	// writeNewCRDs gives a revision on trial the kinds that it needs to start.
	writeNewCRDs
	writeEverything
)

// An objectInstaller writes the CRDs, XRDs, Compositions and webhook configurations of a package's
// revisions. It lasts for one reconcile.
type objectInstaller struct {
	*packageState
	hub       writer
	live      client.Reader
	installed *installedCache
	images    *puller
	// passedDryRun is the revision that has last passed a dry run.
	passedDryRun pkgv1.Revision
}

// install puts a revision's objects in place, unless they still are as it left them.
func (in *objectInstaller) install(ctx context.Context, revision pkgv1.Revision, rt *packageRuntime) error {
	if revision.GetSpec().Contents == nil {
		return nil // Crossplane installed them, and the image has yet to be pulled.
	}
	refs, cached := objectsOf(revision), specVersions{}
	for _, ref := range refs {
		object, err := in.installed.getObject(ctx, ref)
		if client.IgnoreNotFound(err) != nil {
			return err
		}
		cached[ref] = specVersion(object)
	}
	if fingerprint(in.pkg.GetSpec(), refs, cached, rt) == revision.GetStatus().Fingerprint {
		return nil
	}
	if err := in.dryRun(ctx, revision, rt); err != nil {
		return err
	}
	written, err := in.writeAll(ctx, revision, rt, writeEverything)
	if err != nil {
		return err
	}
	// The versions come from the replies to the writes. The cache may already show a later edit or
	// deletion, which would then pass for what was installed.
	installed := fingerprint(in.pkg.GetSpec(), refs, written, rt)
	return in.hub.patchStatus(ctx, revision, func() { revision.GetStatus().ObjectRefs, revision.GetStatus().Fingerprint = refs, installed })
}

// dryRun returns why some object of the revision would be refused. A revision passes only once in a reconcile.
func (in *objectInstaller) dryRun(ctx context.Context, revision pkgv1.Revision, rt *packageRuntime) error {
	if in.passedDryRun == revision {
		return nil
	}
	_, err := in.writeAll(ctx, revision, rt, writeDryRun)
	if err == nil {
		in.passedDryRun = revision
	}
	return err
}

// writeAll writes a revision's objects, and returns the versions that its writes made.
func (in *objectInstaller) writeAll(ctx context.Context, revision pkgv1.Revision, rt *packageRuntime, mode writeMode) (specVersions, error) {
	pulled, err := in.images.pull(ctx, revision.GetSpec().Image, revision.GetSpec().Digest)
	if err != nil {
		return nil, err
	}
	written, failures := make([]string, len(pulled.Objects)), make([]error, len(pulled.Objects))
	var writers errgroup.Group
	writers.SetLimit(concurrentWrites)
	for i, o := range pulled.Objects {
		writers.Go(func() error {
			err := retry.RetryOnConflict(retry.DefaultBackoff, func() (err error) {
				written[i], err = in.write(ctx, o, rt, mode)
				return err
			})
			if err != nil {
				failures[i] = fmt.Errorf("%s %s: %w", o.Kind, o.Name, err)
			}
			return err
		})
	}
	if writers.Wait() != nil {
		// The first in the package's order, so that the message does not change from one reconcile to the next.
		return nil, cmp.Or(failures...)
	}
	versions := specVersions{}
	for i, o := range pulled.Objects {
		versions[in.installedAs(o.ObjectReference)] = written[i]
	}
	return versions, nil
}

// write replaces the object whole, so that a field that has left the package leaves the cluster, whoever wrote it.
func (in *objectInstaller) write(ctx context.Context, o xpkg.Object, rt *packageRuntime, mode writeMode) (version string, _ error) {
	desired, err := o.Decode()
	if err != nil {
		return "", err
	}
	setDesired(desired, in.packageState, rt)
	ref, live := in.installedAs(o.ObjectReference), &unstructured.Unstructured{}
	live.SetGroupVersionKind(desired.GroupVersionKind())
	err = in.live.Get(ctx, client.ObjectKeyFromObject(desired), live)
	exists := err == nil
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if mode == writeNewCRDs && (exists || xpkg.KindOf(ref) != xpkg.CRD) {
		return "", nil
	}

	to := in.hub.client
	if mode == writeDryRun {
		to = client.NewDryRunClient(to)
		if err := validate(ctx, in.live, to, desired, live); err != nil {
			return "", err
		}
	}
	if exists {
		if err := in.checkNotTaken(ctx, ref, live); err != nil {
			return "", err
		}
		keepControllerMetadata(live, desired)
		err = to.Update(ctx, desired)
	} else {
		err = to.Create(ctx, desired)
	}
	if err != nil || mode != writeEverything {
		return "", err
	}
	written := cachedAs(ref)
	written.SetResourceVersion(desired.GetResourceVersion())
	return specVersion(desired), in.installed.awaitCache(ctx, written)
}

// checkNotTaken refuses to take an object from another package.
func (in *objectInstaller) checkNotTaken(ctx context.Context, ref pkgv1.ObjectReference, live metav1.Object) error {
	kind, name, marked := strings.Cut(live.GetAnnotations()[annotationPackage], "/")
	holder := key{pkgv1.Kind(kind), name}
	if !marked || holder == in.key {
		return nil
	}
	all, err := readInventory(ctx, in.hub.client, client.UnsafeDisableDeepCopy) // The holder may be newer than this reconcile.
	if err != nil {
		return err
	}
	if other := all.get(holder); other != nil && other.holds(ref) {
		return fmt.Errorf("it belongs to %s %s", kind, name)
	}
	return nil
}

// reservedGroups, and the groups below them, belong to Kubernetes or the hub. A provider gets every
// right on the kinds that it defines, so it may define none of these.
var reservedGroups = []string{
	"k8s.io", "kubernetes.io", "axle.dev", "bitnami.com",
	"pkg.crossplane.io", "apiextensions.crossplane.io", "kubernetes.crossplane.io",
}

// validate finds the faults that a dry run of the object itself would let through. existing is empty if
// there is no such object yet.
func validate(ctx context.Context, live client.Reader, dryRun client.Writer, desired, existing *unstructured.Unstructured) error {
	switch desired.GroupVersionKind().GroupKind() {
	case xpkg.CRD:
		categories, _, _ := unstructured.NestedStringSlice(existing.Object, "spec", "names", "categories")
		if slices.Contains(categories, xcrd.CategoryComposite) || slices.Contains(categories, xcrd.CategoryClaim) {
			return errors.New("an XRD already defines it")
		}
		return checkGroup(desired.GetName())
	case xpkg.Composition:
		var composition xv1.Composition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(desired.Object, &composition); err != nil {
			return err
		}
		_, err := render.Compile(composition.Name, &composition.Spec)
		return err
	case xpkg.XRD:
		var xrd xv1.CompositeResourceDefinition
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(desired.Object, &xrd); err != nil {
			return err
		}
		return validateXRD(ctx, live, dryRun, &xrd)
	}
	return nil
}

func checkGroup(crd string) error {
	for _, group := range reservedGroups {
		if strings.HasSuffix(crd, "."+group) {
			return fmt.Errorf("a package cannot define kinds of %s", group)
		}
	}
	return nil
}

// validateXRD has the API server judge the CRDs that an XRD would lead to.
func validateXRD(ctx context.Context, live client.Reader, dryRun client.Writer, xrd *xv1.CompositeResourceDefinition) error {
	if err := xcrd.Validate(xrd).ToAggregate(); err != nil {
		return err
	}
	for _, derive := range []func(*xv1.CompositeResourceDefinition) (*extv1.CustomResourceDefinition, error){xcrd.ForComposite, xcrd.ForClaim} {
		crd, err := derive(xrd)
		if err != nil || crd == nil {
			return err
		}
		if err := checkGroup(crd.Name); err != nil {
			return err
		}
		existing := metadataOf(pkgv1.ObjectReference{APIVersion: extv1.SchemeGroupVersion.String(), Kind: xpkg.CRD.Kind, Name: crd.Name})
		if err = live.Get(ctx, client.ObjectKeyFromObject(crd), existing); err == nil {
			crd.ResourceVersion = existing.ResourceVersion
			err = dryRun.Update(ctx, crd)
		} else if client.IgnoreNotFound(err) == nil {
			err = dryRun.Create(ctx, crd)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
