package converge

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/obstacle"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// writer makes the writes of one pass to the manifest's resource.
type writer struct {
	*pass
	// force is true once it is known that no other Object stands in the way.
	force bool
	// written is true after the manifest has been applied, and unfinished while it has to be again.
	written, unfinished bool
	// cleared is true once obstacles have been removed. A second time waits for the next pass.
	cleared bool
	// createRefused is true once the server has refused to create the resource, as it does if that exists.
	createRefused bool
}

// OnlyCreate is a resource version that nothing has. An apply with it creates a resource that is absent,
// and conflicts with one that exists. So a mark that says "made" is never put on what was there before.
const OnlyCreate = "1"

// due reports whether the resource is to be written now.
func (w *writer) due() bool {
	v := w.verdict
	switch {
	case w.readOnly():
		return false
	case w.live == nil:
		return w.plan.Create && !v.current && !w.written && (!v.deleted || !w.plan.ReportOnly && w.mayRepair())
	case !w.plan.Update || w.live.GetDeletionTimestamp() != nil:
		return false
	case w.unfinished:
		// A rival that comes between the removal of its field and the apply is in a contest like any other.
		return !w.memory.patched || !v.current || len(v.changed) == 0 || w.mayRepair()
	case w.written:
		return false
	case !v.current:
		return true
	case w.plan.ReportOnly:
		return v.unmarked && len(v.changed) == 0 && w.mayRepair()
	}
	return (v.unmarked || len(v.changed) > 0 || w.alteredOnAdmission()) && w.mayRepair()
}

// write makes the next write, and leaves the response in w.live.
func (w *writer) write() error {
	if w.live != nil && (!w.verdict.current || w.unfinished || len(w.plan.Replaces) > 0) {
		if patch, due := handover(&w.plan, w.live); due {
			return w.takeOver(patch)
		}
	}
	body, yielded := w.body()
	if err := w.disown(body); err != nil {
		return err
	}
	m, presumed := w.memory, w.presumed
	m.asked = true
	after, err := w.send(body, yielded)
	if err != nil {
		return w.refused(err)
	}

	w.noteWrite(after)
	m.applied, m.delivered, m.rotated, m.interrupted, m.stall = true, w.plan.digest, false, false, stall{}
	m.searched, m.patched = searched{}, false
	w.noteAltered()
	_, inherited := handover(&w.plan, after)
	w.written, w.unfinished = true, presumed && inherited
	return nil
}

// noteWrite takes the response to a write of the manifest's values.
func (w *writer) noteWrite(after *unstructured.Unstructured) {
	if w.live != nil && len(holders(w.live)) == 0 && !w.wasDelivered() {
		w.memory.adopted = true
	}
	if w.verdict.current || w.verdict.deleted {
		w.noteRepair()
	}
	w.receive(after)
}

func (w *writer) send(body map[string]any, yielded bool) (*unstructured.Unstructured, error) {
	manager := managerOf(w.plan.Name)
	if w.live == nil && !w.plan.Update {
		return w.engine.client.Create(w.ctx, w.ref, body, manager)
	}
	if w.live == nil {
		if !w.createRefused {
			field.Put(body, OnlyCreate, "metadata", "resourceVersion")
		}
		return w.engine.client.Apply(w.ctx, w.ref, body, manager, false)
	}
	// A repair is sure to conflict, and needs no first try to learn with whom.
	force := w.force || w.verdict.current && len(otherHolders(w.live, w.plan.Name)) == 0
	field.Put(body, string(w.live.GetUID()), "metadata", "uid")
	mayYield := len(w.plan.ignore) > 0 || field.Get(body, replicasPath...) != nil || body[pullSecrets] != nil
	if yielded || force && mayYield {
		// What is left to others was decided from this state.
		field.Put(body, w.live.GetResourceVersion(), "metadata", "resourceVersion")
	}
	return w.engine.client.Apply(w.ctx, w.ref, body, manager, force)
}

// body is the manifest with our label and mark, and with what others may decide left as it is.
func (w *writer) body() (body map[string]any, yielded bool) {
	body = runtime.DeepCopyJSON(w.plan.manifest)
	for _, d := range w.verdict.respelled {
		field.Put(body, d.Got, d.Path...)
		yielded = true
	}
	shared, ownPullSecrets := w.plan.pullSecretsFor(w.live)
	if shared != nil {
		body[pullSecrets], yielded = shared, true
	}
	// From the back, so that removing an item moves none that is still to come.
	for _, d := range slices.Backward(w.verdict.yielded) {
		if d.Part {
			field.Put(body, d.Got, d.Path...)
			yielded = true
		} else {
			field.Put(body, nil, d.Path...)
		}
	}
	if w.verdict.autoscaled {
		// Leaving out a field that only we hold would reset it.
		field.Put(body, nil, replicasPath...)
		if holds(w.live, managerOf(w.plan.Name), replicasPath...) {
			field.Put(body, field.Get(w.live.Object, replicasPath...), replicasPath...)
			yielded = true
		}
	}
	field.Put(body, nil, "metadata", "namespace")
	if w.ref.Namespace != "" {
		field.Put(body, w.ref.Namespace, "metadata", "namespace")
	}
	w.stampRestart(body)
	mark := mark{object: w.plan.Name, digest: w.plan.digest, guest: !w.plan.Create, yielded: yielded, adopted: w.adopts(), claimNamespace: w.plan.ClaimNamespace, pullSecrets: ownPullSecrets}
	if len(w.plan.Hubs) > 0 {
		mark.hub = w.plan.Hubs[0]
	}
	field.Put(body, "true", "metadata", "labels", managedLabel)
	field.Put(body, mark.String(), "metadata", "annotations", markKey(w.plan.Name))
	return body, yielded
}

// adopts reports whether the resource about to be written was there before any Object.
func (w *writer) adopts() bool {
	if w.live != nil {
		return !w.made(w.live)
	}
	return w.unreadable && w.createRefused && w.memory.madeUID == ""
}

// noteAltered remembers where the response to our own write differs from the manifest. Writing
// again at once would change nothing.
func (w *writer) noteAltered() {
	w.memory.altered = nil
	comparison := compare.Comparison{Manager: managerOf(w.plan.Name), Exact: w.plan.secret}
	for _, d := range comparison.Differences(comparedPart(w.plan.manifest, w.ref.Kind.HasStatus), w.live.Object) {
		if w.plan.ignore.Cover(d.Path) || w.verdict.autoscaled && slices.Equal(d.Path, replicasPath) {
			continue
		}
		if w.memory.altered == nil {
			w.memory.altered = map[string]any{}
		}
		w.memory.altered[d.Path.String()] = d.Got
	}
	if w.memory.altered == nil && w.memory.contest.admission {
		w.memory.contest = contest{}
	}
}

// refused decides what follows a failed apply.
func (w *writer) refused(err error) error {
	if w.live == nil || w.cleared || outdated(err) || obstacle.Faults(err) == nil {
		return w.failed(err)
	}
	if fields := immutableIn(err); len(fields) > 0 {
		return w.recreate(fields)
	}
	return w.clearWay(err)
}

// failed decides what follows any failed write.
func (w *writer) failed(err error) error {
	if w.live == nil && !w.createRefused && w.unreadable && outdated(err) {
		w.createRefused = true
		return errMoved
	}
	conflicts := conflictsIn(err)
	if len(conflicts) > 0 || outdated(err) || w.presumed && len(immutableIn(err)) > 0 {
		creating := w.live == nil
		if err := w.fetch(); err != nil {
			return &readError{err}
		}
		// An aggregated API may refuse the version although the resource is absent.
		w.createRefused = creating && w.live == nil
		if held := w.held(conflicts); held != nil {
			return held
		}
		w.force = len(conflicts) > 0 && w.live != nil
		return errMoved
	}
	return w.refuse(ApplyRefused, "apply", w.ref, err)
}

// held returns a refusal if another Object holds one of the fields in conflict.
func (w *writer) held(conflicts []conflict) error {
	if w.live == nil {
		return nil
	}
	var objects, fields []string
	for _, c := range conflicts {
		if object, ok := objectBehind(c.manager, w.live); ok && c.manager != managerOf(w.plan.Name) && !w.plan.succeeds(object, w.live) && !w.agreesWith(object) {
			if w.plan.Withheld {
				c.field = redact.FieldPath(c.field)
			}
			objects, fields = append(objects, object), append(fields, c.field)
		}
	}
	if len(objects) == 0 {
		return nil
	}
	return refusal{reason: FieldHeld, message: fmt.Sprintf("Object %s holds %s of %s", some(objects), some(fields), w.ref)}
}

// agreesWith reports whether another Object has the same manifest. Two that share a resource and
// change in step would otherwise each wait for the other.
func (w *writer) agreesWith(object string) bool {
	d, ok := w.engine.desired(object)
	other := plan{Desired: d}
	return ok && other.read() == nil && other.digest == w.plan.digest && other.secretSum == w.plan.secretSum
}
