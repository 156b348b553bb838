package composite

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/composition/render"
)

// annotationNames maps resources of the Composition to the random names that Crossplane gave them,
// which could not be derived again.
const annotationNames = keys.StatePrefix + "resource-names"

// A restored composite waits this long, from its own arrival, for children that it lists. Making an
// Object anew is nearly harmless; making a cloud resource anew can leave two of it.
const (
	objectArrival = 10 * time.Second
	otherArrival  = 5 * time.Minute
	// restoreWindow is how long after a restored composite a child counts as restored with it.
	restoreWindow = time.Hour
)

// settleIdentity fixes the first UID, and the connection secret that is named after it. A composite
// that was made again inherits it from the children of the one before.
func (t *turn) settleIdentity(secretNamespace string) {
	uid := annotation(t.stored, keys.AnnotationFirstUID)
	for _, c := range t.found {
		if c.live != nil {
			uid = cmp.Or(uid, annotation(c.live, lineage.AnnotationParentUID))
		}
	}
	uid = cmp.Or(uid, string(t.stored.GetUID()))
	annotate(t.next, keys.AnnotationFirstUID, uid)
	if secretNamespace != "" && dig(t.stored.Object, "spec", "writeConnectionSecretToRef") == nil {
		nested(t.next.Object, "spec")["writeConnectionSecretToRef"] = map[string]any{"namespace": secretNamespace, "name": uid}
	}
}

// restored reports whether the composite has been through a restore, or was made again.
func (t *turn) restored() bool {
	first := annotation(t.stored, keys.AnnotationFirstUID)
	return first != "" && first != string(t.stored.GetUID())
}

// awaitRestore waits for listed children that a restore in any order has yet to bring.
func (t *turn) awaitRestore() error {
	if !t.restored() || t.memory.composed {
		return nil
	}
	for _, c := range t.found {
		grace := otherArrival
		if isObject(c.ref.GroupVersionKind) {
			grace = objectArrival
		}
		left := grace - time.Since(t.stored.GetCreationTimestamp().Time)
		if c.live != nil || c.ref.Name == "" || left <= 0 {
			continue
		}
		if !t.deleted[c.ref.ID()] && !t.h.Causes.Collected(t.stored.GetUID(), c.ref.ID()) {
			return &delay{message: fmt.Sprintf("waiting up to %s for %s to be restored", grace, c.ref), until: left}
		}
	}
	return nil
}

// recovering holds back a restored composite whose children have not been observed again. A render
// from their empty status would take values, or whole resources, away from the others.
func (t *turn) recovering() error {
	if !t.restored() || t.memory.recovered || time.Since(t.stored.GetCreationTimestamp().Time) > restoreWindow {
		return nil
	}
	if unobserved := t.unobserved(); len(unobserved) > 0 {
		return &delay{message: fmt.Sprintf("waiting for %s to be observed again after a restore", unobserved[0]), until: time.Minute}
	}
	if !t.steady() {
		return waitf("restoring the composite's status")
	}
	t.memory.recovered = true
	return nil
}

// unblocks reports whether a part is written although the composite is recovering, because the wait
// might otherwise never end: it is missing, or it is the last one awaited and its controller has tried it.
func (t *turn) unblocks(p *part) bool {
	switch {
	case !t.steady(): // The render lacked values that the next one will have.
		return false
	case p.Existing == nil:
		return true
	}
	return dig(p.Existing.Object, "status", "conditions") != nil && slices.Equal(t.unobserved(), []lineage.ID{refTo(p.Existing).ID()})
}

// unobserved lists the children that came with a restored composite, and have no state yet.
func (t *turn) unobserved() (ids []lineage.ID) {
	for _, c := range t.found {
		if c.live != nil && c.live.GetCreationTimestamp().Sub(t.stored.GetCreationTimestamp().Time) < restoreWindow && !observed(c.live) {
			ids = append(ids, c.ref.ID())
		}
	}
	return ids
}

// observed reports whether a resource's status says what it stands for, if it is of a kind that does.
func observed(u *unstructured.Unstructured) bool {
	if dig(u.Object, "spec", "forProvider") == nil && dig(u.Object, "spec", "resourceRefs") == nil {
		return true
	}
	seen, _ := dig(u.Object, "status", "atProvider").(map[string]any)
	return len(seen) > 0 || conditionOf(u, keys.Ready).Status == metav1.ConditionTrue
}

// maxUnsteady is how many turns a status may take to settle. One that holds the time never does.
const maxUnsteady = 4

// steady reports whether the render saw the status that it then produced.
func (t *turn) steady() bool {
	return t.memory.unsteady >= maxUnsteady || sameJSON(t.status, storedStatus(t.stored))
}

func (t *turn) derived(name, resource string) bool {
	return strings.HasSuffix(name, "-"+names.Hash(t.kind.Group, t.kind.Kind, t.ref.Namespace, t.ref.Name, "", resource))
}

// recordNames remembers the names that Crossplane generated, for when a child has to be made again.
func (t *turn) recordNames() {
	known := t.recordedNames()
	// The name of a child that has left the render is kept, since it may be retained and wanted again.
	generated := map[string]string{}
	maps.Copy(generated, known)
	for _, p := range t.parts {
		name := p.Object.GetName()
		random := p.Existing != nil && strings.HasPrefix(name, text(t.next.Object, "metadata", "labels", keys.LabelComposite)+"-") && !t.derived(name, p.Name)
		if random || known[p.Name] == name {
			generated[p.Name] = name
		} else {
			delete(generated, p.Name)
		}
	}
	if len(generated) > 0 {
		encoded, _ := json.Marshal(generated) // strings always encode
		annotate(t.next, annotationNames, string(encoded))
	}
}

func (t *turn) recordedNames() (known map[string]string) {
	if recorded := annotation(t.stored, annotationNames); recorded != "" {
		_ = json.Unmarshal([]byte(recorded), &known) // a damaged record only means derived names
	}
	return known
}

// restoreName gives a missing child its earlier name, unless the Composition names it.
func (t *turn) restoreName(r render.Resource) {
	if name := t.recordedNames()[r.Name]; name != "" && t.derived(r.Object.GetName(), r.Name) {
		r.Object.SetName(name)
	}
}
