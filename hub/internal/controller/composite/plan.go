package composite

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// hubStatusFields are the status fields that are not the author's.
var hubStatusFields = []string{"conditions", "connectionDetails", "claimConditionTypes"}

// initialized returns a copy of the composite with the finalizer and the label that every composite has.
func initialized(c composite) *unstructured.Unstructured {
	next := c.object.DeepCopy()
	controllerutil.AddFinalizer(next, keys.FinalizerComposite)
	if rootName(next) == "" {
		field.Put(next.Object, c.ref.Name, "metadata", "labels", keys.LabelComposite)
	}
	return next
}

// planComposite puts a rendering's references and patches into next, the composite as it will be saved,
// and completes the rendering with the status. It reports whether the Composition's patches changed next.
func planComposite(c composite, next *unstructured.Unstructured, found children, r *rendering, shape xcrd.Shape) (patched bool) {
	// A child that was found again under another resource name is still wanted.
	r.plan.Prune = slices.DeleteFunc(r.plan.Prune, func(u *unstructured.Unstructured) bool {
		return slices.ContainsFunc(r.resources, func(d *desired) bool { return d.exists() && refTo(d.Existing).ID() == refTo(u).ID() })
	})
	setResourceRefs(next, planResourceRefs(found, r.resources))
	recordNames(c, next, r.resources)
	r.status = planStatusFields(c.object, r.plan, r.composition.EffectiveMode(), shape)
	return patchComposite(next, r.plan, shape)
}

// planResourceRefs lists the children that exist, in their old order, and then those about to be created.
func planResourceRefs(found children, resources []*desired) []lineage.Ref {
	var wanted, refs []lineage.Ref
	for _, d := range resources {
		if d.err == nil || (severityOf(d.err) != stalled && found.find(refTo(d.Object).ID()) != nil) {
			wanted = append(wanted, refTo(d.Object))
		}
	}
	// A child that Crossplane made from an anonymous template is known by its position until it is applied.
	positional := slices.ContainsFunc(found, func(c child) bool { return c.live != nil && annotation(c.live, keys.AnnotationResourceName) == "" })
	for _, c := range found {
		if i := slices.IndexFunc(wanted, hasID(c.ref.ID())); i >= 0 {
			refs = append(refs, wanted[i])
			wanted = slices.Delete(wanted, i, i+1)
		} else if c.live != nil || positional {
			refs = append(refs, c.ref)
		}
	}
	return append(refs, wanted...)
}

func setResourceRefs(composite *unstructured.Unstructured, refs []lineage.Ref) {
	entries := make([]any, len(refs))
	for i, r := range refs {
		entry := map[string]any{"apiVersion": r.GroupVersion().String(), "kind": r.Kind, "name": r.Name}
		if r.Namespace != "" {
			entry["namespace"] = r.Namespace
		}
		entries[i] = entry
	}
	field.Put(composite.Object, entries, "spec", "resourceRefs")
}

// planStatusFields returns the composite's status with the rendered fields. As in Crossplane, a
// pipeline's fields replace the author's earlier ones, and those of Resources mode are added to them.
func planStatusFields(stored *unstructured.Unstructured, plan *render.Plan, mode v1.CompositionMode, shape xcrd.Shape) map[string]any {
	fields := statusOf(stored)
	if mode == v1.CompositionModePipeline {
		maps.DeleteFunc(fields, func(name string, _ any) bool { return !slices.Contains(hubStatusFields, name) })
	}
	merge(fields, plan.Status)
	whole := map[string]any{"status": fields}
	shape.Conform(whole, "status")
	for _, path := range plan.SecretFields {
		field.Put(whole, nil, path...) // The stored status may have the value from before it was a secret.
	}
	return fields
}

// patchComposite merges what Resources mode has patched into the composite, and reports whether that changed it.
func patchComposite(next *unstructured.Unstructured, plan *render.Plan, shape xcrd.Shape) bool {
	if len(plan.Spec)+len(plan.Labels)+len(plan.Annotations) == 0 {
		return false
	}
	before := next.DeepCopy()
	merge(next.Object, map[string]any{"spec": plan.Spec})
	shape.Conform(next.Object, "spec")
	for key, value := range plan.Labels {
		field.Put(next.Object, value, "metadata", "labels", key)
	}
	for key, value := range plan.Annotations {
		if key != keys.AnnotationResourceName {
			annotate(next, key, value)
		}
	}
	return !sameJSON(before.Object, next.Object)
}

// planWrites annotates the rendered resources, and returns those that must be applied now.
// normalized is memory.normalized.
func planWrites(c composite, r *rendering, normalized map[lineage.ID]string, restore recovery) (writes []*desired) {
	for _, d := range r.resources {
		if d.err == nil && d.exists() && d.Existing.GetDeletionTimestamp() != nil {
			d.err = blocked.Waitingf("resource %s: waiting for %s to be deleted, to make it again", d.Name, refTo(d.Existing))
		}
		if d.err != nil {
			continue
		}
		annotateChild(c, d, r.result.Withheld)
		upToDate := d.takeover != inherit && !d.renderChanged() &&
			(hasRenderedFields(d.Object, d.Existing) || normalized[refTo(d.Object).ID()] == contentDigest(d.Existing))
		if !upToDate && restore.allowsWrite(d) {
			writes = append(writes, d)
		}
	}
	return writes
}

// annotateChild ties a rendered resource to its composite and to this render. withheld is set if the
// render read a secret value. The annotation for that is never taken off: the spoke, and the record of
// its drift, may keep the value long after the render has dropped it.
func annotateChild(c composite, d *desired, withheld bool) {
	var existing map[string]any
	if d.exists() {
		existing = d.Existing.Object
	}
	if withheld || redact.Withheld(existing) {
		annotate(d.Object, keys.AnnotationWithheld, redact.Mark(existing, d.Secret))
	}
	delete(d.Object.Object, "status")
	annotate(d.Object, lineage.AnnotationParent, c.ref.Mark())
	annotate(d.Object, lineage.AnnotationParentUID, annotation(c.object, keys.AnnotationFirstUID))
	annotate(d.Object, keys.AnnotationRendered, digest(d.Object.Object))
}

// hasRenderedFields reports whether live has every rendered field, judged without asking the API
// server. What others filled in does not count against it.
func hasRenderedFields(rendered, live *unstructured.Unstructured) bool {
	kind := rendered.GroupVersionKind()
	subset := compare.Subset{BuiltIn: scheme.Scheme.IsGroupRegistered(kind.Group), UnorderedLists: isManagedResource(rendered)}
	for key, want := range rendered.Object {
		got := live.Object[key]
		switch {
		case key == "apiVersion" || key == "status":
			continue
		case key == "metadata":
			// Others add finalizers and owners as a matter of course.
			want = map[string]any{"labels": field.Get(want, "labels"), "annotations": field.Get(want, "annotations")}
		case key == "stringData" && kind == connection.SecretKind:
			want, got = encodeStringData(field.Map(want)), live.Object["data"]
		}
		if !subset.Holds(want, got) {
			return false
		}
	}
	return !hasAdditionsInLists(subset, manifestOf(rendered), manifestOf(live))
}

// hasAdditionsInLists finds additions to the entries of a manifest's lists. Nobody fills those in, so they are edits.
func hasAdditionsInLists(subset compare.Subset, want, got any) bool {
	switch want := want.(type) {
	case map[string]any:
		for key, value := range want {
			if hasAdditionsInLists(subset, value, field.Get(got, key)) {
				return true
			}
		}
	case []any:
		return !subset.Holds(got, want)
	}
	return false
}

func encodeStringData(plain map[string]any) map[string]any {
	data := make(map[string]any, len(plain))
	for key := range plain {
		data[key] = base64.StdEncoding.EncodeToString([]byte(field.Text(plain, key)))
	}
	return data
}

// sameJSON compares values as the API server would store them: 3 and 3.0 are the same.
func sameJSON(a, b any) bool {
	first, errA := json.Marshal(a)
	second, errB := json.Marshal(b)
	return errA == nil && errB == nil && bytes.Equal(first, second)
}

// contentDigest is a digest of what an apply can change.
func contentDigest(u *unstructured.Unstructured) string {
	fields := maps.Clone(u.Object)
	delete(fields, "status")
	fields["metadata"] = []any{field.Get(u.Object, "metadata", "labels"), field.Get(u.Object, "metadata", "annotations")}
	return digest(fields)
}

func digest(fields map[string]any) string {
	hash := sha256.New()
	_ = json.NewEncoder(hash).Encode(fields) // What cannot be encoded cannot be applied either.
	return hex.EncodeToString(hash.Sum(nil)[:12])
}
