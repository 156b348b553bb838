package converge

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/contents"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/obstacle"
)

// recreateIfImmutable follows a refused apply that no removal of fields helps. Merged is the resource
// as near to valid as it gets, and lasting is the server's answer to that.
func (w *writer) recreateIfImmutable(lasting error, merged map[string]any, refused error) error {
	fields := immutableIn(lasting)
	// A CRD's rule says in words of its own that a field cannot change. It shows in that the server
	// would create the very resource that it will not update to.
	if ruled := ruledIn(lasting); len(fields) == 0 && len(ruled) > 0 && w.plan.Recreate && w.plan.Create && w.plan.target.mayBeCustom() {
		switch err := w.tryCreate(merged); {
		case err == nil:
			fields = ruled
		case !apierrors.IsInvalid(err):
			return w.refuse(ApplyRefused, "recreate", w.ref, err)
		}
	}
	if len(fields) == 0 {
		return w.refuse(ApplyRefused, "apply", w.ref, refused)
	}
	return w.recreate(fields)
}

// ruledIn returns the fields of a refusal that a CRD's rules may have caused. It returns none for one of
// a webhook or about the status, which may only mean "not now".
func ruledIn(err error) (fields []string) {
	if strings.HasPrefix(statusOf(err).Message, "admission webhook") {
		return nil
	}
	for _, fault := range obstacle.Faults(err) {
		if strings.HasPrefix(fault.Field, "status") {
			return nil
		}
		// So the server names a rule on the whole resource.
		fields = append(fields, cmp.Or(strings.TrimPrefix(fault.Field, "<nil>"), "spec"))
	}
	return fields
}

// tryCreate returns why the server would refuse to create a resource in the place of the live one.
func (w *writer) tryCreate(resource map[string]any) error {
	if w.plan.target.is(serviceKind) {
		resource = compare.Without(resource, allocatedTo(w.live.Object, resource))
	}
	if err := w.engine.client.TryCreate(w.ctx, w.ref, resource, managerOf(w.plan.Name)); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// allocatedTo returns where a Service asks for the addresses and node ports of the old one, which
// are not free until that is deleted.
func allocatedTo(old, service map[string]any) (paths []field.Path) {
	if ip := field.Text(service, "spec", "clusterIP"); ip != "None" && ip == field.Text(old, "spec", "clusterIP") {
		paths = append(paths, field.Path{"spec", "clusterIP"}, field.Path{"spec", "clusterIPs"})
	}
	taken := []any{field.Get(old, "spec", "healthCheckNodePort")}
	for _, port := range field.List(old, "spec", "ports") {
		taken = append(taken, field.Get(port, "nodePort"))
	}
	asked := []field.Path{{"spec", "healthCheckNodePort"}}
	for i := range field.List(service, "spec", "ports") {
		asked = append(asked, field.Path{"spec", "ports", strconv.Itoa(i), "nodePort"})
	}
	return append(paths, slices.DeleteFunc(asked, func(path field.Path) bool { return !hasEntry(taken, field.Get(service, path...)) })...)
}

// recreate deletes the resource to change an immutable field, if the Object asks for that.
func (w *writer) recreate(fields []string) error {
	stalled := func(why string) error {
		message := fmt.Sprintf("%s of %s cannot be changed: %s", some(w.narrow(fields)), w.ref, why)
		return refusal{reason: ImmutableField, message: message, limit: slowRetry}
	}
	if !w.plan.Recreate || !w.plan.Create {
		return stalled("undo the change, or allow the Object to recreate the resource")
	}
	if others := otherHolders(w.live, w.plan.Name); len(others) > 0 {
		return stalled("it is not recreated while Object " + some(others) + " also holds it")
	}
	data, err := contents.Data(w.ctx, w.engine.client, w.live, w.plan.HoldsData, func(*unstructured.Unstructured) bool { return false })
	if err != nil {
		return &readError{failed("look into", w.ref, err)}
	}
	switch deletion.Decide(deletion.Facts{Cause: deletion.Recreated, Origin: w.origin(w.live), Owned: w.plan.Own, HoldsData: data != ""}) {
	case deletion.Deleted:
	case deletion.Retained:
		return stalled("it is not recreated, since " + data + "; the annotation " + keys.AnnotationHoldsData + `: "false" allows that`)
	default:
		return stalled("it is not recreated, since Axle did not make it; the annotation " + keys.AnnotationOwn + `: "true" on the Object allows that`)
	}
	if occupant, kept, err := w.occupants(w.ref, w.live); err != nil {
		return &readError{err}
	} else if occupant = cmp.Or(occupant, kept); occupant != nil {
		return stalled("it is not recreated while " + occupant.String() + " lives in it")
	}
	body, _ := w.body()
	if err := w.tryCreate(body); err != nil {
		return w.refuse(ApplyRefused, "recreate", w.ref, err)
	}
	_, err = w.engine.client.Delete(w.ctx, w.ref, w.live.GetUID(), "")
	if err != nil && !outdated(err) {
		return w.refuse(ApplyRefused, "recreate", w.ref, err)
	}
	w.memory.delivered = noDelivery
	if err := w.fetch(); err != nil {
		return &readError{err}
	}
	return errMoved
}

// narrow names the fields that differ where the server only says "spec", as it does of a StatefulSet.
func (w *writer) narrow(fields []string) []string {
	if !slices.Equal(fields, []string{"spec"}) {
		return fields
	}
	var paths []string
	for _, d := range w.verdict.changed {
		if path := d.Path.String(); strings.HasPrefix(path, "spec.") {
			paths = append(paths, path)
		}
	}
	if len(paths) == 0 {
		return fields
	}
	if len(paths) > 1 {
		return []string{"one of " + some(paths)}
	}
	return paths
}
