package takeover

import (
	"bytes"
	"maps"
	"reflect"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/converge/management"
)

// This file decides how a resource on the hub changes on the way back. It makes no request.

// A role is what a resource is to Crossplane.
type role int

const (
	// kept is what only the hub acts on, or what keeps its annotations for the hub's return. It loses only finalizers.
	kept role = iota
	other
	claim
	composite
	object
	spoke
)

// roleOf returns the role of a CRD's resources, if the hub writes them. isHubs is true for one of its own CRDs.
func roleOf(crd *extv1.CustomResourceDefinition, isHubs bool) (_ role, ours bool) {
	switch categories := crd.Spec.Names.Categories; {
	case slices.Contains(categories, xcrd.CategoryClaim):
		return claim, true
	case slices.Contains(categories, xcrd.CategoryComposite):
		return composite, true
	case crd.Name == crdObjects:
		return object, true
	case crd.Name == crdProviderConfigs:
		return spoke, true
	}
	return kept, isHubs
}

// hubConditions are those that Crossplane would never set again, nor remove.
var hubConditions = []string{
	keys.Healthy, keys.Drifted, keys.Stalled, keys.Reconciling, keys.UnsupportedFields, keys.ReconcilePaused, fleetv1.Placed, fleetv1.Retained,
}

// dropConditions removes the hub's own conditions, and reports whether there were any.
func dropConditions(u *unstructured.Unstructured, as role) bool {
	conditions := field.List(u.Object, "status", "conditions")
	left := slices.DeleteFunc(slices.Clone(conditions), func(c any) bool {
		return as == spoke || slices.Contains(hubConditions, field.Text(c, "type"))
	})
	if as == kept || as == other || len(left) == len(conditions) {
		return false
	}
	field.Put(u.Object, left, "status", "conditions")
	return true
}

// handBack changes all but the status, and reports whether it has changed anything.
func handBack(u *unstructured.Unstructured, as role) bool {
	before := u.DeepCopy()
	if finalizers := u.GetFinalizers(); len(finalizers) > 0 {
		u.SetFinalizers(slices.DeleteFunc(finalizers, func(f string) bool { return strings.Contains(f, ".axle.dev/") }))
	}
	switch as {
	case composite:
		handBackFields(u)
	case object:
		spellPolicies(u)
	}
	// The hub applies these together with the render, so Crossplane's next apply would remove them.
	carriedOver := xr.Fields{"finalizers": nil, "annotations": {keys.AnnotationExternalName: nil}}
	reassign(u, "", "", func(m metav1.ManagedFieldsEntry, p fieldpath.Path) bool {
		return strings.HasPrefix(m.Manager, composedManager) && within(p, carriedOver, "metadata")
	})
	// The hub's records would go stale, and after another takeover it would act on them.
	if annotations := u.GetAnnotations(); as != kept && as != spoke && len(annotations) > 0 {
		if annotations[keys.AnnotationPausedWithComposite] != "" {
			delete(annotations, keys.AnnotationPaused)
		}
		maps.DeleteFunc(annotations, func(name, _ string) bool { return keys.IsState(name) })
		u.SetAnnotations(annotations)
	}
	return !reflect.DeepEqual(before.Object, u.Object)
}

// statusManager is the field manager with which Crossplane applies what a pipeline puts in a composite's status.
const statusManager = "apiextensions.crossplane.io/composite"

// handBackFields gives the fields that came from a composite's claim, and from its pipeline, to the managers with
// which Crossplane applies them. The hub updates them, and an apply never removes what an update has set.
func handBackFields(u *unstructured.Unstructured) {
	if record, _ := xr.ReadRecord(u); record != nil {
		reassign(u, "", xr.FieldManager, func(_ metav1.ManagedFieldsEntry, p fieldpath.Path) bool {
			return within(p, record.Fields["spec"], "spec") ||
				within(p, record.Fields["labels"], "metadata", "labels") || within(p, record.Fields["annotations"], "metadata", "annotations")
		})
	}
	machinery := xr.Fields{"conditions": nil, "connectionDetails": nil, "claimConditionTypes": nil}
	reassign(u, "status", statusManager, func(m metav1.ManagedFieldsEntry, p fieldpath.Path) bool {
		return m.Manager == xr.CompositeManager && len(p) > 1 && !within(p, machinery, "status")
	})
}

// within reports whether a path leads from root to one of the fields, or into one.
func within(path fieldpath.Path, fields xr.Fields, root ...string) bool {
	if len(path) <= len(root) || len(fields) == 0 {
		return false
	}
	for _, name := range slices.Backward(root) {
		fields = xr.Fields{name: fields}
	}
	for _, step := range path {
		if len(fields) == 0 {
			return true
		}
		var named bool
		if step.FieldName != nil {
			fields, named = fields[*step.FieldName]
		}
		if !named {
			return false
		}
	}
	return true
}

// reassign moves the matching fields of a subresource to the apply of a manager or, without one, to nobody.
func reassign(u *unstructured.Unstructured, subresource, to string, matches func(metav1.ManagedFieldsEntry, fieldpath.Path) bool) {
	var entries []metav1.ManagedFieldsEntry
	moved, own := fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range u.GetManagedFields() {
		held, left := fieldpath.NewSet(), fieldpath.NewSet()
		if entry.Subresource != subresource || entry.FieldsV1 == nil || held.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) != nil {
			entries = append(entries, entry)
			continue
		}
		if entry.Manager == to && entry.Operation == metav1.ManagedFieldsOperationApply {
			own = held
			continue
		}
		for path := range held.All() {
			if matches(entry, path) {
				moved.Insert(path)
			} else {
				left.Insert(path)
			}
		}
		if entry.FieldsV1 = fieldsV1(left); !left.Empty() {
			entries = append(entries, entry)
		}
	}
	if moved.Empty() {
		return
	}
	if to != "" {
		entries = append(entries, metav1.ManagedFieldsEntry{
			Manager: to, Operation: metav1.ManagedFieldsOperationApply, APIVersion: u.GetAPIVersion(), Subresource: subresource,
			FieldsType: "FieldsV1", FieldsV1: fieldsV1(own.Union(moved)),
		})
	}
	u.SetManagedFields(entries)
}

func fieldsV1(set *fieldpath.Set) *metav1.FieldsV1 {
	text, _ := set.ToJSON() // It has been read from JSON.
	return metav1.NewFieldsV1(string(text))
}

// spellPolicies writes into managementPolicies what an Object says in the older spellings. The hub stores those
// as they are. provider-kubernetes would not see them, and would manage and delete what is only to be observed.
func spellPolicies(u *unstructured.Unstructured) {
	var o objectv1.Object
	if decode(u, &o) != nil {
		return
	}
	policy := management.PolicyOf(&o)
	o.Spec.ManagementPolicy, o.Annotations = "", nil
	if listed := management.PolicyOf(&o); listed.Create == policy.Create && listed.Update == policy.Update && listed.Delete == policy.Delete {
		return
	}
	actions := []any{"Observe"}
	for i, allowed := range []bool{policy.Create, policy.Update, policy.Delete} {
		if allowed {
			actions = append(actions, []string{"Create", "Update", "Delete"}[i])
		}
	}
	field.Put(u.Object, actions, "spec", "managementPolicies")
}

// swapReferenceFinalizer replaces the finalizer that the hub has put on a resource for an Object, and reports
// whether it was there. provider-kubernetes knows no fromObject, and what is being deleted takes no new finalizer.
func swapReferenceFinalizer(referent, by *unstructured.Unstructured) bool {
	finalizers := referent.GetFinalizers()
	i := slices.Index(finalizers, objectv1.ReferenceFinalizer(by))
	if i < 0 {
		return false
	}
	finalizers = slices.Delete(finalizers, i, i+1)
	if theirs := objectv1.ProviderKubernetesFinalizer(by); !usesFromObject(by) && referent.GetDeletionTimestamp() == nil && !slices.Contains(finalizers, theirs) {
		finalizers = append(finalizers, theirs)
	}
	referent.SetFinalizers(finalizers)
	return true
}

func usesFromObject(u *unstructured.Unstructured) bool {
	return slices.ContainsFunc(field.List(u.Object, "spec", "references"), func(r any) bool { return field.Get(r, "fromObject") != nil })
}
