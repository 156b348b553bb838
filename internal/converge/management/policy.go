// Package management reads what an Object may do to its resource, in every spelling.
package management

import (
	"slices"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

// annotationManagementType is the oldest spelling of the management policy.
const annotationManagementType = "kubernetes.crossplane.io/managementType"

// A Policy is what an Object may do to its resource.
type Policy struct{ Create, Update, Delete, Paused bool }

// namedPolicies holds the values of both managementPolicy and the annotation.
var namedPolicies = map[string]Policy{
	"":                       {Create: true, Update: true, Delete: true},
	"Default":                {Create: true, Update: true, Delete: true},
	"ObserveCreateUpdate":    {Create: true, Update: true},
	"Undeletable":            {Create: true, Update: true},
	"ObserveDelete":          {Delete: true},
	"ObservableAndDeletable": {Delete: true},
	"Observe":                {},
	"Observable":             {},
}

// PolicyOf allows only what every spelling allows. An annotation that is misspelt allows nothing.
func PolicyOf(o *objectv1.Object) Policy {
	field, annotation := namedPolicies[o.Spec.ManagementPolicy], namedPolicies[o.Annotations[annotationManagementType]]
	list := o.Spec.ManagementPolicies
	listed := func(action objectv1.ManagementAction) bool {
		return list == nil || slices.Contains(list, "*") || slices.Contains(list, action)
	}
	return Policy{
		Create: field.Create && annotation.Create && listed("Create"),
		Update: field.Update && annotation.Update && listed("Update"),
		Delete: field.Delete && annotation.Delete && listed("Delete") && o.Spec.DeletionPolicy != "Orphan",
		Paused: o.Annotations[keys.AnnotationPaused] == "true" || (list != nil && len(list) == 0),
	}
}
