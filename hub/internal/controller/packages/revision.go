package packages

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// lookupError is a failure to learn what a reference points to. It says nothing about the package itself.
type lookupError struct{ error }

// wantedRevision returns the revision for the package's spec. It asks the registry only if there is none yet.
func (p *pass) wantedRevision(ctx context.Context) (pkgv1.Revision, error) {
	spec, known := p.pkg.GetSpec(), p.wanted()
	if spec.Package == "" {
		return nil, waiting("spec.package is empty")
	}
	if known == nil || known.GetSpec().Contents == nil {
		if spec.PackagePullPolicy == corev1.PullNever {
			return nil, waiting("spec.packagePullPolicy is Never, and the hub has not pulled this package before")
		}
		return p.pullRevision(ctx)
	}

	asked := fmt.Sprint(p.pkg.GetGeneration(), p.pkg.GetAnnotations())
	if last, _ := p.lookedUp.Load(p.key); spec.PackagePullPolicy == corev1.PullAlways && last != asked {
		fresh, err := p.pullRevision(ctx)
		if _, unreachable := errors.AsType[lookupError](err); !unreachable {
			return fresh, err
		}
		p.lookedUp.Store(p.key, asked)
		ctrl.LoggerFrom(ctx).Info("Keeping the installed revision", "reason", err.Error())
	}
	return known, p.patchLatest(ctx, known, func() {})
}

// pullRevision finds or makes the revision for what spec.package points to now.
func (p *pass) pullRevision(ctx context.Context) (pkgv1.Revision, error) {
	image := p.pkg.GetSpec().Package
	from, err := p.locate(ctx, image)
	if err != nil {
		return nil, lookupError{err}
	}
	digest, err := from.registry.Digest(ctx, from.ref)
	if err != nil {
		return nil, lookupError{err}
	}
	revision := p.latest(func(s *pkgv1.RevisionSpec) bool { return s.Digest == digest || s.Digest == "" && s.Image == image })
	name := revisionName(p.Name, digest)
	if i := slices.IndexFunc(p.revisions, func(r pkgv1.Revision) bool { return r.GetName() == name }); revision == nil && i >= 0 {
		revision = p.revisions[i]
	}

	var contents *pkgv1.Contents
	if revision != nil {
		contents = revision.GetSpec().Contents
	}
	if contents == nil {
		if contents, err = p.contents(ctx, image, digest); err != nil {
			return nil, err
		}
	}
	describe := func() {
		spec := revision.GetSpec()
		spec.Image, spec.Digest, spec.Contents = image, digest, contents
	}
	if revision != nil {
		err = p.patchLatest(ctx, revision, describe)
	} else {
		revision = typesOf(p.Kind).revision
		describe()
		err = p.createRevision(ctx, revision, name)
	}
	if err != nil {
		return nil, err
	}
	p.lookedUp.Store(p.key, fmt.Sprint(p.pkg.GetGeneration(), p.pkg.GetAnnotations()))
	return revision, nil
}

// revisionName has the form of Crossplane's, so that either finds the other's revisions.
func revisionName(pkg, digest string) string {
	_, hex, _ := strings.Cut(digest, ":")
	return strings.ReplaceAll(pkg[:min(len(pkg), 50)], ".", "-") + "-" + hex[:12]
}

func (p *pass) createRevision(ctx context.Context, revision pkgv1.Revision, name string) error {
	revision.SetName(name)
	revision.SetLabels(map[string]string{pkgv1.LabelPackage: p.Name})
	revision.GetSpec().DesiredState = pkgv1.RevisionInactive
	revision.GetSpec().Revision = p.nextNumber()
	p.claimRevision(revision)
	if err := p.client.Create(ctx, revision); err != nil {
		return fmt.Errorf("create %sRevision %s: %w", p.Kind, name, err)
	}
	p.revisions = append(p.revisions, revision)
	return awaitCache(ctx, p.client, revision)
}

func (p *pass) claimRevision(revision pkgv1.Revision) {
	controllerutil.AddFinalizer(revision, finalizerRevision)
	if !metav1.IsControlledBy(revision, p.pkg) {
		revision.SetOwnerReferences(withOwners(revision, controllerRef(string(p.Kind), p.pkg)))
	}
}

func (p *pass) nextNumber() int64 {
	if len(p.revisions) == 0 {
		return 1
	}
	return p.revisions[len(p.revisions)-1].GetSpec().Revision + 1
}

// patchLatest changes a revision and makes it the latest, as a rollback needs.
func (p *pass) patchLatest(ctx context.Context, revision pkgv1.Revision, change func()) error {
	defer p.sortRevisions()
	return p.patch(ctx, revision, func() {
		change()
		if revision != p.revisions[len(p.revisions)-1] {
			revision.GetSpec().Revision = p.nextNumber()
		}
	})
}

// switching reports whether a revision has been activated and its forerunner not yet retired.
func (p *pass) switching() bool {
	active := p.active()
	return active != nil && p.latest(func(s *pkgv1.RevisionSpec) bool {
		return s.DesiredState == pkgv1.RevisionActive && s != active.GetSpec()
	}) != nil
}

// retireOthers deactivates every other revision and deletes those beyond the history limit. Objects
// that only they held go with them, unless they are in use.
func (p *pass) retireOthers(ctx context.Context, current pkgv1.Revision) error {
	limit, kept := p.pkg.GetSpec().RevisionHistoryLimit, int64(0)
	for _, revision := range slices.Backward(p.revisions) {
		if revision == current || revision.GetDeletionTimestamp() != nil {
			continue
		}
		kept++
		expired := limit != nil && *limit > 0 && kept > *limit
		if !expired && revision.GetSpec().DesiredState != pkgv1.RevisionActive {
			continue
		}
		dropped := slices.DeleteFunc(slices.Clone(objectsOf(revision)), func(ref pkgv1.ObjectReference) bool { return lists(current, ref) })
		plan, err := p.planRemoval(ctx, dropped, deletion.LeftRender)
		if err != nil {
			return err
		}
		if err := p.carryOut(ctx, plan); err != nil {
			return err
		}
		if err := p.patch(ctx, revision, func() { revision.GetSpec().DesiredState = pkgv1.RevisionInactive }); err != nil {
			return err
		}
		if expired {
			if err := p.expire(ctx, revision); err != nil {
				return err
			}
		}
	}
	return nil
}

// expire deletes a revision, and first its Deployment: two versions of a provider must not run side
// by side until the garbage collector comes round.
func (p *pass) expire(ctx context.Context, revision pkgv1.Revision) error {
	if p.pkg.GetRuntime() != nil {
		d, err := p.deploymentOf(ctx, revision)
		if err == nil && d != nil {
			err = p.stop(ctx, d)
		}
		if err != nil {
			return err
		}
	}
	if err := p.client.Delete(ctx, revision); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete %sRevision %s: %w", p.Kind, revision.GetName(), err)
	}
	return nil
}

// releaseDeletedRevisions lets a revision go without touching its objects. If it is needed, it is made again.
func (p *pass) releaseDeletedRevisions(ctx context.Context) error {
	for _, revision := range p.revisions {
		if revision.GetDeletionTimestamp() != nil {
			if err := p.release(ctx, revision, finalizerRevision); err != nil {
				return err
			}
		}
	}
	p.revisions = slices.DeleteFunc(p.revisions, func(r pkgv1.Revision) bool { return r.GetDeletionTimestamp() != nil })
	return nil
}
