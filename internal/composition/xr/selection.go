package xr

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
)

// SelectComposition names the Composition of a claim or a composite: the XRD's enforced one, the
// resource's own reference, the XRD's default unless there is a selector, and otherwise the first
// match by name, of those for the referenceable version if there are any.
// A Composition that is named need not exist.
func SelectComposition(xrd *apiextensionsv1.CompositeResourceDefinition, resource *unstructured.Unstructured, all []apiextensionsv1.Composition) (string, error) {
	if enforced := xrd.Spec.EnforcedCompositionRef; enforced != nil {
		return enforced.Name, nil
	}
	if name := field.Text(resource.Object, "spec", "compositionRef", "name"); name != "" {
		return name, nil
	}
	if xrd.Spec.DefaultCompositionRef != nil && field.Map(resource.Object, "spec", "compositionSelector") == nil {
		return xrd.Spec.DefaultCompositionRef.Name, nil
	}

	wanted := matchLabels(resource, "compositionSelector")
	selector, kind := labels.SelectorFromValidatedSet(wanted), xrd.CompositeGVK()
	var matches, current []string
	for i := range all {
		if c := &all[i]; xrd.Accepts(c.Spec.CompositeTypeRef) && c.DeletionTimestamp == nil && selector.Matches(labels.Set(c.Labels)) {
			if matches = append(matches, c.Name); c.Spec.CompositeTypeRef.GroupVersionKind() == kind {
				current = append(current, c.Name)
			}
		}
	}
	switch {
	case len(current) > 0:
		return slices.Min(current), nil
	case len(matches) > 0:
		return slices.Min(matches), nil
	case len(wanted) > 0:
		return "", fmt.Errorf("no Composition for %s %s has the labels %s", kind.GroupVersion(), kind.Kind, wanted)
	default:
		return "", fmt.Errorf("no Composition has the compositeTypeRef %s %s", kind.GroupVersion(), kind.Kind)
	}
}

// RevisionSelector returns the labels that the resource asks of its Composition's revision.
func RevisionSelector(resource *unstructured.Unstructured) map[string]string {
	return matchLabels(resource, "compositionRevisionSelector")
}

func matchLabels(resource *unstructured.Unstructured, selector string) labels.Set {
	set := labels.Set{}
	for key, value := range field.Map(resource.Object, "spec", selector, "matchLabels") {
		set[key], _ = value.(string)
	}
	return set
}
