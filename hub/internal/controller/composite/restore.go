package composite

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

// A restored composite waits this long, from its own arrival, for children that it lists. Making an
// Object anew is nearly harmless; making a cloud resource anew can leave two of it.
const (
	objectArrival = 10 * time.Second
	otherArrival  = 5 * time.Minute
	// restoreWindow is how long after a restored composite a child counts as restored with it.
	restoreWindow = time.Hour
)

// setFirstUID records the composite's first UID on next, and names the connection secret after it. A
// composite that was made again inherits that UID from the children of the one before.
func setFirstUID(c composite, next *unstructured.Unstructured, found children, secretNamespace string) {
	uid := annotation(c.object, keys.AnnotationFirstUID)
	for _, u := range found.existing() {
		uid = cmp.Or(uid, annotation(u, lineage.AnnotationParentUID))
	}
	uid = cmp.Or(uid, string(c.object.GetUID()))
	annotate(next, keys.AnnotationFirstUID, uid)
	if secretNamespace != "" && field.Get(c.object.Object, "spec", "writeConnectionSecretToRef") == nil {
		field.Put(next.Object, map[string]any{"namespace": secretNamespace, "name": uid}, "spec", "writeConnectionSecretToRef")
	}
}

// awaitRestoredChildren waits for listed children that a restore, which keeps no order, has yet to bring.
func awaitRestoredChildren(c composite, found children, now time.Time, wasDeleted func(lineage.ID) bool) error {
	if !c.restored() {
		return nil
	}
	age := now.Sub(c.object.GetCreationTimestamp().Time)
	for _, child := range found {
		grace := otherArrival
		if isObject(child.ref.GroupVersionKind) {
			grace = objectArrival
		}
		if child.live == nil && child.ref.Name != "" && age < grace && !wasDeleted(child.ref.ID()) {
			return blocked.WaitingUpTo(grace-age, "waiting up to %s for %s to be restored", grace, child.ref)
		}
	}
	return nil
}

// A recovery says whether a render saw all that it depends on. A restore drops every status, and a
// render from the children's empty ones would take values, or whole resources, away from the others.
type recovery struct {
	// active is set for a composite that was restored within restoreWindow, and has yet to recover.
	active bool
	// unobserved are the children that came with a restored composite, and have no status yet. They hold
	// back pruning even after restoreWindow.
	unobserved []lineage.ID
	// steady is set if the render saw the composite's status as it then produced it.
	steady bool
}

func assessRecovery(c composite, found children, recovered, steady bool, now time.Time) recovery {
	if !c.restored() || recovered {
		return recovery{steady: steady}
	}
	arrival := c.object.GetCreationTimestamp().Time
	r := recovery{active: now.Sub(arrival) <= restoreWindow, steady: steady}
	for _, child := range found {
		if child.live != nil && child.live.GetCreationTimestamp().Sub(arrival) < restoreWindow && !isObserved(child.live) {
			r.unobserved = append(r.unobserved, child.ref.ID())
		}
	}
	return r
}

// isObserved reports whether the status of a managed resource, an Object or a composite has been
// filled in. Other kinds always count as observed.
func isObserved(u *unstructured.Unstructured) bool {
	if field.Get(u.Object, "spec", "forProvider") == nil && field.Get(u.Object, "spec", "resourceRefs") == nil {
		return true
	}
	return len(field.Map(u.Object, "status", "atProvider")) > 0 || conditionOf(u, keys.Ready).Status == metav1.ConditionTrue
}

// wait returns what holds back the composite's writes, or nil.
func (r recovery) wait() error {
	switch {
	case r.active && len(r.unobserved) > 0:
		return blocked.WaitingUpTo(time.Minute, "waiting for %s to be observed again after a restore", r.unobserved[0])
	case r.active && !r.steady:
		return blocked.Waitingf("restoring the composite's status")
	}
	return nil
}

// complete reports whether the recovery ends with this reconcile.
func (r recovery) complete() bool { return r.active && r.wait() == nil }

// allowsWrite reports whether a resource may be applied. During the wait that is only one without which
// the wait might never end: it is missing, or it is the last one awaited and its controller has tried it.
func (r recovery) allowsWrite(d *desired) bool {
	switch {
	case r.wait() == nil:
		return true
	case !r.steady: // The render lacked values that the next one will have.
		return false
	}
	return !d.exists() || hasConditions(d.Existing) && slices.Equal(r.unobserved, []lineage.ID{refTo(d.Existing).ID()})
}

// annotationNames maps resources of the Composition to the random names that Crossplane gave them,
// which could not be derived again.
const annotationNames = keys.StatePrefix + "resource-names"

// hasDerivedName reports whether a resource has the name that a render derives where the Composition gives none.
func hasDerivedName(c composite, d *desired) bool {
	return strings.HasSuffix(d.Object.GetName(), "-"+names.Hash(c.ref.Group, c.ref.Kind, c.ref.Namespace, c.ref.Name, "", d.Name))
}

// recordNames puts the names that Crossplane generated on next, for when a child has to be made again.
// The name of a child that has left the render is kept, since it may be retained and wanted again.
func recordNames(c composite, next *unstructured.Unstructured, resources []*desired) {
	generated := map[string]string{}
	maps.Copy(generated, recordedNames(c))
	for _, d := range resources {
		name := d.Object.GetName()
		if random := d.exists() && strings.HasPrefix(name, rootName(next)+"-") && !hasDerivedName(c, d); random || generated[d.Name] == name {
			generated[d.Name] = name
		} else {
			delete(generated, d.Name)
		}
	}
	if len(generated) > 0 {
		encoded, _ := json.Marshal(generated) // Strings always encode.
		annotate(next, annotationNames, string(encoded))
	}
}

func recordedNames(c composite) (known map[string]string) {
	if recorded := annotation(c.object, annotationNames); recorded != "" {
		_ = json.Unmarshal([]byte(recorded), &known) // A damaged record only means derived names.
	}
	return known
}
