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
)

// types holds an empty value of each type that goes with a kind of package.
type types struct {
	pkg                 pkgv1.Package
	revision            pkgv1.Revision
	packages, revisions client.ObjectList
}

var kinds = []pkgv1.Kind{pkgv1.KindConfiguration, pkgv1.KindProvider, pkgv1.KindFunction}

func typesOf(kind pkgv1.Kind) types {
	switch kind {
	case pkgv1.KindProvider:
		return types{&pkgv1.Provider{}, &pkgv1.ProviderRevision{}, &pkgv1.ProviderList{}, &pkgv1.ProviderRevisionList{}}
	case pkgv1.KindFunction:
		return types{&pkgv1.Function{}, &pkgv1.FunctionRevision{}, &pkgv1.FunctionList{}, &pkgv1.FunctionRevisionList{}}
	default:
		return types{&pkgv1.Configuration{}, &pkgv1.ConfigurationRevision{}, &pkgv1.ConfigurationList{}, &pkgv1.ConfigurationRevisionList{}}
	}
}

// A key names a package.
type key struct {
	Kind pkgv1.Kind
	Name string
}

func (k key) String() string { return string(k.Kind) + "/" + k.Name }

// An entry is a package with its revisions, the latest last.
type entry struct {
	key
	pkg       pkgv1.Package // nil if only revisions are left
	revisions []pkgv1.Revision
}

func (e *entry) present() bool { return e.pkg != nil && e.pkg.GetDeletionTimestamp() == nil }

func (e *entry) latest(matches func(*pkgv1.RevisionSpec) bool) pkgv1.Revision {
	for _, revision := range slices.Backward(e.revisions) {
		if revision.GetDeletionTimestamp() == nil && matches(revision.GetSpec()) {
			return revision
		}
	}
	return nil
}

// wanted returns the revision that the spec asks for, if it has been pulled.
func (e *entry) wanted() pkgv1.Revision {
	return e.latest(func(s *pkgv1.RevisionSpec) bool { return s.Image == e.pkg.GetSpec().Package })
}

func (e *entry) active() pkgv1.Revision {
	return e.latest(func(s *pkgv1.RevisionSpec) bool { return s.DesiredState == pkgv1.RevisionActive })
}

// holds reports whether the package has the object in place, or is about to.
func (e *entry) holds(ref pkgv1.ObjectReference) bool {
	return e.present() && (lists(e.active(), ref) || lists(e.wanted(), ref))
}

// ownsThroughRevision reports whether one of the package's revisions is among the object's owners.
// It goes by name, since a restore changes UIDs.
func (e *entry) ownsThroughRevision(object metav1.Object) bool {
	return slices.ContainsFunc(object.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
		return owner.Kind == string(e.Kind)+"Revision" &&
			slices.ContainsFunc(e.revisions, func(r pkgv1.Revision) bool { return r.GetName() == owner.Name })
	})
}

// objectsOf lists a revision's objects. For one that Crossplane made, only its status may know them.
func objectsOf(revision pkgv1.Revision) []pkgv1.ObjectReference {
	if contents := revision.GetSpec().Contents; contents != nil {
		return contents.Objects
	}
	return revision.GetStatus().ObjectRefs
}

func lists(revision pkgv1.Revision, ref pkgv1.ObjectReference) bool {
	return revision != nil && slices.ContainsFunc(objectsOf(revision), func(o pkgv1.ObjectReference) bool {
		return o.Name == ref.Name && o.Kind == ref.Kind
	})
}

// An inventory is every package, in order of kind and name.
type inventory []*entry

func (all inventory) get(k key) *entry {
	if i := slices.IndexFunc(all, func(e *entry) bool { return e.key == k }); i >= 0 {
		return all[i]
	}
	return nil
}

func readInventory(ctx context.Context, from client.Reader, options ...client.ListOption) (inventory, error) {
	var all inventory
	entryFor := func(k key) *entry {
		if e := all.get(k); e != nil {
			return e
		}
		all = append(all, &entry{key: k})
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
					entryFor(key{kind, o.GetName()}).pkg = o
				case pkgv1.Revision:
					e := entryFor(key{kind, o.GetLabels()[pkgv1.LabelPackage]})
					e.revisions = append(e.revisions, o)
				}
				return nil
			})
			if err != nil {
				return nil, err
			}
		}
	}
	slices.SortFunc(all, func(a, b *entry) int { return cmp.Compare(a.String(), b.String()) })
	for _, e := range all {
		e.sortRevisions()
	}
	return all, nil
}

func (e *entry) sortRevisions() {
	slices.SortFunc(e.revisions, func(a, b pkgv1.Revision) int {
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

// withOwners returns the object's owners, with every package and revision among them replaced by these.
func withOwners(object metav1.Object, owners ...metav1.OwnerReference) []metav1.OwnerReference {
	others := slices.DeleteFunc(slices.Clone(object.GetOwnerReferences()), isPackageOwner)
	return append(others, owners...)
}
