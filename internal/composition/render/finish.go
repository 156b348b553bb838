package render

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fields "github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// Fields that the hub or the API server keeps, and that a Composition therefore cannot set.
var (
	reservedStatusFields = []string{"conditions", "observedGeneration", "connectionDetails", "claimConditionTypes"}
	reservedSpecFields   = []string{"claimRef", "resourceRefs", "compositionRef", "compositionRevisionRef", "compositionUpdatePolicy"}
	reservedLabels       = []string{keys.LabelComposite, keys.LabelClaimName, keys.LabelClaimNamespace}

	serverMetadata = []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields"}
)

// Finish turns the Result of Render into a Plan. in must be what Render was given. Finish changes the result's
// objects in place, and may add to its warnings.
func (p *Program) Finish(in Input, result *Result) (*Plan, error) {
	f := finisher{Program: p, in: in, result: result}
	plan := &Plan{Resources: make([]Resource, 0, len(result.Resources))}
	observed := p.associate(in.Observed)
	positions := make(map[identity]int, len(result.Resources))
	for _, r := range result.Resources {
		if err := f.finishResource(&r, observed[r.Name].Resource); err != nil {
			return nil, p.wrapError(fmt.Errorf("resource %q: %w", r.Name, err))
		}
		id := identify(r.Object)
		if i, twice := positions[id]; twice {
			// Applying both would have them overwrite each other for ever.
			f.warnf("resource %q was left out: it is %s %q, and so is resource %q", r.Name, id.kind, id.name, plan.Resources[i].Name)
			plan.Unready = append(plan.Unready, r.Name)
			continue
		}
		positions[id], plan.Resources = len(plan.Resources), append(plan.Resources, r)
		if !r.Ready {
			plan.Unready = append(plan.Unready, r.Name)
		}
	}
	kept := map[*unstructured.Unstructured]bool{}
	for _, skipped := range result.Skipped {
		kept[observed[skipped.Name].Resource] = true
		plan.Unready = append(plan.Unready, skipped.Name)
	}
	f.classifyObserved(plan, positions, kept)
	slices.Sort(plan.Unready)
	plan.Unready = slices.Compact(plan.Unready)
	plan.Ready = result.Ready == metav1.ConditionTrue || result.Ready == "" && len(plan.Unready) == 0
	f.finishComposite(plan)
	return plan, nil
}

// A finisher holds the arguments of one call of Finish.
type finisher struct {
	*Program
	in     Input
	result *Result
}

// An identity tells resources apart, whatever their API version.
type identity struct{ group, kind, namespace, name string }

func identify(u *unstructured.Unstructured) identity {
	gvk := u.GroupVersionKind()
	return identity{gvk.Group, gvk.Kind, u.GetNamespace(), u.GetName()}
}

// classifyObserved makes each observed resource the Existing of a desired one, or puts it in Keep or Prune. It
// matches by identity, so that a resource whose template was only renamed is not pruned. positions indexes
// plan.Resources.
func (f finisher) classifyObserved(plan *Plan, positions map[identity]int, kept map[*unstructured.Unstructured]bool) {
	for _, o := range f.in.Observed {
		if o.Resource == nil {
			continue
		}
		switch i, wanted := positions[identify(o.Resource)]; {
		case wanted:
			plan.Resources[i].Existing = o.Resource
		// In a pipeline, a resource without the name annotation cannot be matched to a template, so it may still be
		// wanted.
		case kept[o.Resource], f.result.partial, !f.legacy() && resourceName(o.Resource) == "":
			plan.Keep = append(plan.Keep, o.Resource)
		default:
			plan.Prune = append(plan.Prune, o.Resource)
		}
	}
}

// finishResource removes what a Composition may not set from a resource, and adds its name, labels, owner and fleet
// defaults.
func (f finisher) finishResource(r *Resource, existing *unstructured.Unstructured) error {
	u, xr := r.Object, f.in.Composite
	if u.GetAPIVersion() == "" || u.GroupVersionKind().Kind == "" {
		return errors.New("needs an apiVersion and a kind")
	}
	delete(u.Object, "status")
	metadata := value.Child(u.Object, "metadata")
	for _, field := range serverMetadata {
		delete(metadata, field)
	}
	if err := f.setName(r, existing); err != nil {
		return err
	}
	where := fmt.Sprintf("resource %q", r.Name)
	labels, annotations := f.userMetadata(where, metadata, "labels"), f.userMetadata(where, metadata, "annotations")
	for _, key := range reservedLabels {
		if v := value.At[string](xr.Object, "metadata", "labels", key); v != "" {
			labels[key] = v
		}
	}
	labels[keys.LabelComposite], annotations[keys.AnnotationResourceName] = f.root(), r.Name
	u.SetLabels(labels)
	u.SetAnnotations(annotations)

	owners := slices.DeleteFunc(value.At[[]any](metadata, "ownerReferences"), func(owner any) bool {
		ref, _ := owner.(map[string]any)
		return ref["controller"] == true || ref["uid"] == string(xr.GetUID())
	})
	metadata["ownerReferences"] = append(owners, map[string]any{
		"apiVersion": xr.GetAPIVersion(), "kind": xr.GetKind(), "name": xr.GetName(), "uid": string(xr.GetUID()),
		"controller": true, "blockOwnerDeletion": true,
	})
	fleetOf(f.in).applyTo(u, f.in.IsComposite)
	return nil
}

// root names the outermost composite.
func (f finisher) root() string {
	return cmp.Or(value.At[string](f.in.Composite.Object, "metadata", "labels", keys.LabelComposite), f.in.Composite.GetName())
}

// setName keeps the name of the existing resource. A new resource gets the name that the Composition gave it, or
// else one derived from its composite.
func (f finisher) setName(r *Resource, existing *unstructured.Unstructured) error {
	u, xr := r.Object, f.in.Composite
	if name := value.At[any](u.Object, "metadata", "name"); name != nil && name != u.GetName() {
		return fmt.Errorf("metadata.name is %s, not a string", value.Describe(name))
	}
	if f.legacy() || u.GetGenerateName() == "" {
		u.SetGenerateName(f.root() + "-")
	}
	switch {
	case existing != nil && existing.GetKind() == u.GetKind():
		if f.legacy() && u.GetName() != existing.GetName() {
			f.warnf("resource %q exists as %q and keeps that name; rename the template to replace it", r.Name, existing.GetName())
		}
		u.SetName(existing.GetName())
		u.SetNamespace(existing.GetNamespace())
	case existing != nil && f.legacy():
		// With anonymous templates, this is what inserting one in the middle looks like.
		return fmt.Errorf("exists as %s %q and cannot become a %s; restore the order of the templates, or give this one a new name",
			existing.GetKind(), existing.GetName(), u.GetKind())
	case u.GetName() == "":
		parent := names.Parent{GroupKind: xr.GroupVersionKind().GroupKind(), Namespace: xr.GetNamespace(), Name: xr.GetName()}
		u.SetName(names.Child(strings.TrimSuffix(u.GetGenerateName(), "-"), parent, "", r.Name))
	}
	return nil
}

// userMetadata returns the labels or annotations that a Composition has set, without those that only the hub may
// set.
func (f finisher) userMetadata(where string, metadata map[string]any, field string) map[string]string {
	given := value.At[map[string]any](metadata, field)
	out := make(map[string]string, len(given)+len(reservedLabels))
	for _, key := range slices.Sorted(maps.Keys(given)) {
		switch text, ok := given[key].(string); {
		case keys.IsState(key), slices.Contains(reservedLabels, key):
		case ok, given[key] == nil:
			out[key] = text
		default:
			f.warnf("%s: metadata.%s[%s] is %s, not a string, and was left out", where, field, key, value.Describe(given[key]))
		}
	}
	return out
}

// finishComposite fills in what the plan writes to the composite, without secret values and without the fields that
// only the hub sets.
func (f finisher) finishComposite(plan *Plan) {
	desired := f.result.Composite
	if plan.SecretFields = f.result.secretFields; len(plan.SecretFields) > 0 {
		desired = value.CopyObject(desired)
		for _, path := range plan.SecretFields {
			fields.Put(desired, nil, path...)
		}
	}
	plan.Status = without(value.At[map[string]any](desired, "status"), reservedStatusFields...)
	if !f.legacy() {
		return
	}
	plan.Spec = without(value.At[map[string]any](desired, "spec"), reservedSpecFields...)
	if !f.in.IgnoreFleet {
		delete(plan.Spec, "fleet")
	}
	if metadata := value.At[map[string]any](desired, "metadata"); metadata != nil {
		plan.Labels, plan.Annotations = f.userMetadata("composite", metadata, "labels"), f.userMetadata("composite", metadata, "annotations")
	}
}

func without(object map[string]any, left ...string) map[string]any {
	object = maps.Clone(object)
	for _, field := range left {
		delete(object, field)
	}
	return object
}

func (f finisher) warnf(format string, args ...any) {
	f.result.Warnings = append(f.result.Warnings, shorten(f.messagePrefix()+fmt.Sprintf(format, args...)))
}

// fleet is a composite's spec.fleet, or nil.
type fleet map[string]any

func fleetOf(in Input) fleet {
	if in.IgnoreFleet {
		return nil
	}
	return value.At[map[string]any](in.Composite.Object, "spec", "fleet")
}

// environment returns the values that spec.fleet adds to the Composition's environment.
func (f fleet) environment() map[string]any {
	values := value.At[map[string]any](f, "values")
	if spoke := value.At[string](f, "spoke"); spoke != "" && values["spoke"] == nil {
		values = value.CopyObject(values)
		values["spoke"] = map[string]any{"name": spoke}
	}
	return values
}

// applyTo defaults an Object's spoke and drift policy. It replaces a nested composite's spec.fleet with this one.
func (f fleet) applyTo(u *unstructured.Unstructured, isComposite func(schema.GroupKind) bool) {
	switch kind := u.GroupVersionKind().GroupKind(); {
	case kind == objectv1.ObjectKind.GroupKind():
		named := value.At[string](u.Object, "spec", "providerConfigRef", "name")
		if spoke := value.At[string](f, "spoke"); spoke != "" && (named == "" || named == "default") {
			value.Child(value.Child(u.Object, "spec"), "providerConfigRef")["name"] = spoke
		}
		if policy := value.At[string](f, "driftPolicy"); policy != "" && value.At[string](u.Object, "spec", "drift", "policy") == "" {
			value.Child(value.Child(u.Object, "spec"), "drift")["policy"] = policy
		}
	case isComposite != nil && isComposite(kind):
		spec := value.Child(u.Object, "spec")
		delete(spec, "fleet")
		if f != nil {
			spec["fleet"] = value.CopyObject(f)
		}
	}
}
