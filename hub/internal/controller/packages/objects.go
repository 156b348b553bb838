package packages

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clientretry "k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// annotationPackage names the package that installed an object, in place of an owner reference:
// garbage collection of a CRD or an XRD would take every instance with it.
const annotationPackage = keys.StatePrefix + "package"

const concurrentWrites = 4

// A writeMode says how far the writing of a package's objects goes.
type writeMode int

const (
	dryRun writeMode = iota
	// newCRDsOnly gives a revision on trial the kinds that it needs to start.
	newCRDsOnly
	everything
)

// install puts a revision's objects in place, unless they still are as it left them.
func (p *pass) install(ctx context.Context, revision pkgv1.Revision, at *site) error {
	if revision.GetSpec().Contents == nil {
		return nil // Crossplane installed them, and the image has yet to be pulled.
	}
	refs := objectsOf(revision)
	cached, err := p.cachedVersions(ctx, refs)
	if err != nil || p.fingerprint(refs, cached, at) == revision.GetStatus().Fingerprint {
		return err
	}
	if p.rehearsed != revision {
		if err := p.rehearse(ctx, revision, at); err != nil {
			return err
		}
	}
	written, err := p.writeObjects(ctx, revision, at, everything)
	if err != nil {
		return err
	}
	// The cache may already show a later edit or deletion, which would then pass for what was installed.
	installed := p.fingerprint(refs, written, at)
	return p.patchStatus(ctx, revision, func() { revision.GetStatus().ObjectRefs, revision.GetStatus().Fingerprint = refs, installed })
}

// rehearse returns the reason why some object of the revision would be refused.
func (p *pass) rehearse(ctx context.Context, revision pkgv1.Revision, at *site) error {
	_, err := p.writeObjects(ctx, revision, at, dryRun)
	if err == nil {
		p.rehearsed = revision
	}
	return err
}

// specVersions holds the specVersion of each of a revision's objects.
type specVersions map[pkgv1.ObjectReference]string

// specVersion changes when an object's spec is edited, or the object is deleted or made again.
func specVersion(object metav1.Object) string {
	return fmt.Sprint(object.GetUID(), " ", object.GetGeneration())
}

// fingerprint changes when one of the objects' versions does, or they should be written differently.
func (p *pass) fingerprint(refs []pkgv1.ObjectReference, versions specVersions, at *site) string {
	parts := []string{fmt.Sprint(p.pkg.GetSpec().CommonLabels)}
	if at != nil {
		parts = append(parts, at.Namespace, at.ServiceName(), string(at.authority))
	}
	for _, ref := range refs {
		parts = append(parts, versions[ref])
	}
	return names.Hash(parts...)
}

func (p *pass) cachedVersions(ctx context.Context, refs []pkgv1.ObjectReference) (specVersions, error) {
	versions := specVersions{}
	for _, ref := range refs {
		cached, err := p.cachedMetadata(ctx, ref)
		if client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		versions[ref] = specVersion(cached)
	}
	return versions, nil
}

func (p *pass) cachedMetadata(ctx context.Context, ref pkgv1.ObjectReference) (*metav1.PartialObjectMetadata, error) {
	cached := metadataOf(ref)
	if err := p.watchPackaged(cached); err != nil {
		return cached, err
	}
	return cached, p.read(ctx, cached)
}

func metadataOf(ref pkgv1.ObjectReference) *metav1.PartialObjectMetadata {
	object := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: ref.Name}}
	object.SetGroupVersionKind(xpkg.KindOf(ref).WithVersion("v1"))
	return object
}

// writeObjects returns the versions that its writes made.
func (p *pass) writeObjects(ctx context.Context, revision pkgv1.Revision, at *site, mode writeMode) (specVersions, error) {
	pulled, err := p.pull(ctx, revision.GetSpec().Image, revision.GetSpec().Digest)
	if err != nil {
		return nil, err
	}
	written, failures := make([]string, len(pulled.Objects)), make([]error, len(pulled.Objects))
	var writers errgroup.Group
	writers.SetLimit(concurrentWrites)
	for i, o := range pulled.Objects {
		writers.Go(func() error {
			err := clientretry.RetryOnConflict(clientretry.DefaultBackoff, func() (err error) {
				written[i], err = p.writeObject(ctx, o, at, mode)
				return err
			})
			if err != nil {
				failures[i] = fmt.Errorf("%s %s: %w", o.Kind, o.Name, err)
			}
			return err
		})
	}
	if writers.Wait() != nil {
		// The first in the package's order, so that the message does not change from one pass to the next.
		return nil, failures[slices.IndexFunc(failures, func(err error) bool { return err != nil })]
	}
	versions := specVersions{}
	for i, o := range pulled.Objects {
		versions[p.installedAs(o.ObjectReference)] = written[i]
	}
	return versions, nil
}

// writeObject replaces the object whole, so that a field that left the package leaves the cluster,
// whoever wrote it.
func (p *pass) writeObject(ctx context.Context, o xpkg.Object, at *site, mode writeMode) (version string, _ error) {
	desired, err := p.shape(o, at)
	if err != nil {
		return "", err
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(desired.GroupVersionKind())
	err = p.live.Get(ctx, client.ObjectKeyFromObject(desired), live)
	exists := err == nil
	if client.IgnoreNotFound(err) != nil {
		return "", err
	}
	if mode == newCRDsOnly && (exists || xpkg.KindOf(o.ObjectReference) != xpkg.CRD) {
		return "", nil
	}

	writer := p.client
	if mode == dryRun {
		writer = client.NewDryRunClient(writer)
		if err := p.vet(ctx, desired, live); err != nil {
			return "", err
		}
	}
	if exists {
		if err := p.checkHolder(ctx, p.installedAs(o.ObjectReference), live); err != nil {
			return "", err
		}
		carryOver(live, desired)
		err = writer.Update(ctx, desired)
	} else {
		err = writer.Create(ctx, desired)
	}
	if err != nil || mode != everything {
		return "", err
	}
	written := metadataOf(p.installedAs(o.ObjectReference))
	written.ResourceVersion = desired.GetResourceVersion()
	return specVersion(desired), awaitCache(ctx, p.cache, written)
}

// carryOver keeps the metadata that belongs to controllers, not to the package.
func carryOver(live, desired *unstructured.Unstructured) {
	desired.SetResourceVersion(live.GetResourceVersion())
	desired.SetFinalizers(live.GetFinalizers())
	desired.SetOwnerReferences(withOwners(live))
	annotations := live.GetAnnotations()
	maps.DeleteFunc(annotations, func(name, _ string) bool { return !keys.IsState(name) || name == annotationPackage })
	for name, value := range annotations {
		setAnnotation(desired, name, value)
	}
}

// checkHolder refuses to take an object from another package.
func (p *pass) checkHolder(ctx context.Context, ref pkgv1.ObjectReference, live metav1.Object) error {
	kind, name, marked := strings.Cut(live.GetAnnotations()[annotationPackage], "/")
	holder := key{pkgv1.Kind(kind), name}
	if !marked || holder == p.key {
		return nil
	}
	all, err := readInventory(ctx, p.client, client.UnsafeDisableDeepCopy) // The holder may be newer than this pass.
	if err != nil {
		return err
	}
	if e := all.get(holder); e != nil && e.holds(ref) {
		return errors.New("it belongs to " + kind + " " + name)
	}
	return nil
}

// disownObjects removes the owner references through which Crossplane's packages held their objects.
func (p *pass) disownObjects(ctx context.Context) error {
	for _, revision := range p.revisions {
		for _, ref := range objectsOf(revision) {
			if !xpkg.Holds(p.Kind, ref) {
				continue
			}
			cached, err := p.cachedMetadata(ctx, ref)
			if apierrors.IsNotFound(err) {
				continue
			}
			if err != nil {
				return err
			}
			if err := patchThrough(ctx, p.client, p.cache, cached, func() { cached.OwnerReferences = withOwners(cached) }); err != nil {
				return err
			}
		}
	}
	return nil
}
