package packages

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/orphan"
)

// kindTypes holds an empty value of each type that goes with a kind of package.
type kindTypes struct {
	pkg                 pkgv1.Package
	revision            pkgv1.Revision
	packages, revisions client.ObjectList
}

var kinds = []pkgv1.Kind{pkgv1.KindConfiguration, pkgv1.KindProvider, pkgv1.KindFunction}

func typesOf(kind pkgv1.Kind) kindTypes {
	switch kind {
	case pkgv1.KindProvider:
		return kindTypes{&pkgv1.Provider{}, &pkgv1.ProviderRevision{}, &pkgv1.ProviderList{}, &pkgv1.ProviderRevisionList{}}
	case pkgv1.KindFunction:
		return kindTypes{&pkgv1.Function{}, &pkgv1.FunctionRevision{}, &pkgv1.FunctionList{}, &pkgv1.FunctionRevisionList{}}
	default:
		return kindTypes{&pkgv1.Configuration{}, &pkgv1.ConfigurationRevision{}, &pkgv1.ConfigurationList{}, &pkgv1.ConfigurationRevisionList{}}
	}
}

// A key names a package. Packages are cluster-scoped.
type key struct {
	Kind pkgv1.Kind
	Name string
}

func (k key) String() string { return string(k.Kind) + "/" + k.Name }

func (k key) revisionKind() string { return string(k.Kind) + "Revision" }

// A packageState is a package with its revisions, the latest last.
type packageState struct {
	key
	pkg       pkgv1.Package // nil if only revisions are left
	revisions []pkgv1.Revision
}

// present reports whether the package exists, and is not being deleted.
func (p *packageState) present() bool { return p.pkg != nil && p.pkg.GetDeletionTimestamp() == nil }

// latest returns the latest revision that matches and is not being deleted, or nil.
func (p *packageState) latest(matches func(*pkgv1.RevisionSpec) bool) pkgv1.Revision {
	for _, revision := range slices.Backward(p.revisions) {
		if revision.GetDeletionTimestamp() == nil && matches(revision.GetSpec()) {
			return revision
		}
	}
	return nil
}

// wanted returns the revision that the spec asks for, if it has been pulled.
func (p *packageState) wanted() pkgv1.Revision {
	return p.latest(func(s *pkgv1.RevisionSpec) bool { return s.Image == p.pkg.GetSpec().Package })
}

func (p *packageState) active() pkgv1.Revision { return p.latest(isActive) }

// switching reports whether a revision has been activated, and the one before it is not yet deactivated.
func (p *packageState) switching() bool {
	active := p.active()
	return active != nil && p.latest(func(s *pkgv1.RevisionSpec) bool { return isActive(s) && s != active.GetSpec() }) != nil
}

func (p *packageState) nextRevisionNumber() int64 {
	if len(p.revisions) == 0 {
		return 1
	}
	return p.revisions[len(p.revisions)-1].GetSpec().Revision + 1
}

func isActive(s *pkgv1.RevisionSpec) bool { return s.DesiredState == pkgv1.RevisionActive }

// holds reports whether the package has the object in place, or is about to.
func (p *packageState) holds(ref pkgv1.ObjectReference) bool {
	return p.present() && (hasObject(p.active(), ref) || hasObject(p.wanted(), ref))
}

// ownsThroughRevision reports whether one of the package's revisions is among the object's owners.
// It goes by name, since a restore changes UIDs.
func (p *packageState) ownsThroughRevision(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == p.revisionKind() &&
			slices.ContainsFunc(p.revisions, func(r pkgv1.Revision) bool { return r.GetName() == owner.Name })
	})
}

// objectsOf lists a revision's objects. For one that Crossplane made, only its status may know them.
func objectsOf(revision pkgv1.Revision) []pkgv1.ObjectReference {
	if contents := revision.GetSpec().Contents; contents != nil {
		return contents.Objects
	}
	return revision.GetStatus().ObjectRefs
}

func hasObject(revision pkgv1.Revision, ref pkgv1.ObjectReference) bool {
	return revision != nil && slices.ContainsFunc(objectsOf(revision), func(o pkgv1.ObjectReference) bool {
		return o.Name == ref.Name && o.Kind == ref.Kind
	})
}

// An inventory is every package, in order of kind and name.
type inventory []*packageState

func (all inventory) get(k key) *packageState {
	if i := slices.IndexFunc(all, func(p *packageState) bool { return p.key == k }); i >= 0 {
		return all[i]
	}
	return nil
}

func readInventory(ctx context.Context, from client.Reader, options ...client.ListOption) (inventory, error) {
	var all inventory
	stateOf := func(k key) *packageState {
		if p := all.get(k); p != nil {
			return p
		}
		all = append(all, &packageState{key: k})
		return all[len(all)-1]
	}
	for _, kind := range kinds {
		t := typesOf(kind)
		for _, list := range []client.ObjectList{t.packages, t.revisions} {
			if err := from.List(ctx, list, options...); err != nil {
				return nil, fmt.Errorf("list %ss and their revisions: %w", kind, err)
			}
			err := meta.EachListItem(list, func(item runtime.Object) error {
				switch o := item.(type) {
				case pkgv1.Package:
					stateOf(key{kind, o.GetName()}).pkg = o
				case pkgv1.Revision:
					p := stateOf(key{kind, o.GetLabels()[pkgv1.LabelPackage]})
					p.revisions = append(p.revisions, o)
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(all, func(a, b *packageState) int { return cmp.Compare(a.String(), b.String()) })
	for _, p := range all {
		p.sortRevisions()
	}
	return all, nil
}

func (p *packageState) sortRevisions() {
	slices.SortFunc(p.revisions, func(a, b pkgv1.Revision) int {
		return cmp.Or(cmp.Compare(a.GetSpec().Revision, b.GetSpec().Revision), cmp.Compare(a.GetName(), b.GetName()))
	})
}

func controllerRef(kind string, owner metav1.Object) metav1.OwnerReference {
	return metav1.OwnerReference{
		APIVersion: pkgv1.GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true),
	}
}

func isPackageOwner(owner metav1.OwnerReference) bool {
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group == pkgv1.GroupVersion.Group
}

// checkAdoption returns a conflict if making the package the owner of dependent would undo an orphaning deletion.
func checkAdoption(ctx context.Context, live client.Reader, p *packageState, dependent metav1.Object) error {
	return orphan.CheckAdoption(ctx, live, pkgv1.GroupVersion.WithKind(string(p.Kind)), p.pkg, dependent)
}

// withOwners returns the object's owners, with every package and revision among them replaced by these.
func withOwners(object metav1.Object, owners ...metav1.OwnerReference) []metav1.OwnerReference {
	others := slices.DeleteFunc(slices.Clone(object.GetOwnerReferences()), isPackageOwner)
	return append(others, owners...)
}
