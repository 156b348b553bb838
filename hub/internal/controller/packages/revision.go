package packages

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

const (
	// finalizerPackage makes the deletion of a package, and never its absence, the order to remove its objects.
	finalizerPackage = "pkg.axle.dev/objects"
	// finalizerRevision keeps the list of those objects until then. The name is Crossplane's.
	finalizerRevision = "revision.pkg.crossplane.io"
)

// lookupError is a failure to learn what an image reference points to. It says nothing about the package itself.
type lookupError struct{ error }

func isLookupError(err error) bool { return errors.As(err, new(lookupError)) }

// A revisionHistory creates, numbers and adopts the revisions of a package.
type revisionHistory struct {
	*packageState
	hub      writer
	live     client.Reader
	images   *puller
	lookedUp *sync.Map
}

// adopt gives the package and its revisions their finalizers and owner references, whoever made or restored them.
func (h revisionHistory) adopt(ctx context.Context) error {
	if err := h.hub.patch(ctx, h.pkg, func() {
		if controllerutil.AddFinalizer(h.pkg, finalizerPackage) {
			setAnnotation(h.pkg, keys.AnnotationFirstUID, string(h.pkg.GetUID()))
		}
	}); err != nil {
		return err
	}
	for _, revision := range h.revisions {
		if err := checkAdoption(ctx, h.live, h.packageState, revision); err != nil {
			return err
		}
		if err := h.hub.patch(ctx, revision, func() { h.setOwner(revision) }); err != nil {
			return err
		}
	}
	return nil
}

func (h revisionHistory) setOwner(revision pkgv1.Revision) {
	controllerutil.AddFinalizer(revision, finalizerRevision)
	if !metav1.IsControlledBy(revision, h.pkg) {
		revision.SetOwnerReferences(withOwners(revision, controllerRef(string(h.Kind), h.pkg)))
	}
}

// ensureWanted returns the revision for the package's spec, which it pulls if need be and makes the latest.
func (h revisionHistory) ensureWanted(ctx context.Context) (pkgv1.Revision, error) {
	last, _ := h.lookedUp.Load(h.key)
	lookedUpAt, _ := last.(string)
	plan, err := planLookup(h.packageState, lookedUpAt)
	if err != nil {
		return nil, err
	}
	known := h.wanted()
	if plan != noLookup {
		pulled, err := h.pull(ctx)
		if err != nil && (plan == requiredLookup || !isLookupError(err)) {
			return nil, err
		}
		h.lookedUp.Store(h.key, lookupVersion(h.pkg))
		if err == nil {
			return pulled, nil
		}
		log.FromContext(ctx).Info("Keeping the installed revision", "reason", err.Error())
	}
	return known, h.patchAsLatest(ctx, known, func() {})
}

// pull finds or creates the revision for what spec.package points to now.
func (h revisionHistory) pull(ctx context.Context) (pkgv1.Revision, error) {
	image := h.pkg.GetSpec().Package
	digest, err := h.images.digest(ctx, image)
	if err != nil {
		return nil, lookupError{err}
	}
	existing := findRevision(h.packageState, digest)
	revision := cmp.Or(existing, typesOf(h.Kind).revision)
	contents := revision.GetSpec().Contents
	if contents == nil {
		if contents, err = h.images.contents(ctx, image, digest); err != nil {
			return nil, err
		}
	}
	setImage := func() {
		spec := revision.GetSpec()
		spec.Image, spec.Digest, spec.Contents = image, digest, contents
	}
	if existing != nil {
		return revision, h.patchAsLatest(ctx, revision, setImage)
	}
	setImage()
	revision.SetName(revisionName(h.Name, digest))
	revision.SetLabels(map[string]string{pkgv1.LabelPackage: h.Name})
	revision.GetSpec().DesiredState, revision.GetSpec().Revision = pkgv1.RevisionInactive, h.nextRevisionNumber()
	h.setOwner(revision)
	if err := h.hub.create(ctx, h.revisionKind(), revision); err != nil {
		return nil, err
	}
	h.revisions = append(h.revisions, revision)
	return revision, nil
}

// patchAsLatest changes a revision and gives it the highest number, as a rollback needs.
func (h revisionHistory) patchAsLatest(ctx context.Context, revision pkgv1.Revision, change func()) error {
	defer h.sortRevisions()
	return h.hub.patch(ctx, revision, func() {
		change()
		if revision != h.revisions[len(h.revisions)-1] {
			revision.GetSpec().Revision = h.nextRevisionNumber()
		}
	})
}

// releaseDeletedRevisions lets deleted revisions go without touching their objects, and drops them from p.
// One that is needed is created again.
func releaseDeletedRevisions(ctx context.Context, hub writer, p *packageState) error {
	for _, revision := range p.revisions {
		if revision.GetDeletionTimestamp() != nil {
			if err := hub.removeFinalizer(ctx, revision, finalizerRevision); err != nil {
				return err
			}
		}
	}
	p.revisions = slices.DeleteFunc(p.revisions, func(r pkgv1.Revision) bool { return r.GetDeletionTimestamp() != nil })
	return nil
}
