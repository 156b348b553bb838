package converge

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/converge/cluster"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/contents"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/mark"
	"github.com/axle-hub/axle/internal/converge/obstacle"
)

// recreateIfImmutable follows a refused apply that no removal of fields helps. Merged is the resource as
// near to valid as it gets, lasting is the server's answer to that, and refused its answer to the apply.
func (w *writer) recreateIfImmutable(ctx context.Context, plan applyPlan, merged map[string]any, lasting, refused error) error {
	s, fields := w.spec, cluster.ImmutableFields(lasting)
	// A CRD's validation rule says in its own words that a field cannot change. It shows in that the server
	// would create the very resource that it will not update to.
	if ruled := fieldsRefusedByRules(lasting); len(fields) == 0 && len(ruled) > 0 && s.Recreate && s.Create && s.target.mayBeCustom() {
		switch err := w.dryRunCreate(ctx, merged); {
		case err == nil:
			fields = ruled
		case !apierrors.IsInvalid(err):
			return w.refused("recreate", err)
		}
	}
	if len(fields) == 0 {
		return w.refused("apply", refused)
	}
	return w.recreate(ctx, plan, fields)
}

// recreate deletes the resource so that the next apply can change its immutable fields, if that is allowed.
func (w *writer) recreate(ctx context.Context, plan applyPlan, fields []string) error {
	res := w.resource
	if why, err := w.whyNotRecreate(ctx); err != nil {
		return readError{err}
	} else if why != "" {
		message := fmt.Sprintf("%s of %s cannot be changed: %s", listSome(narrowFields(fields, plan.changed)), res.ref, why)
		return refusal{reason: ImmutableField, message: message, limit: slowRetry}
	}
	body, _ := w.body(plan)
	if err := w.dryRunCreate(ctx, body); err != nil {
		return w.refused("recreate", err)
	}
	if _, err := w.client.Delete(ctx, res.ref, res.live.GetUID(), "", w.spec.Propagation); err != nil && !cluster.Outdated(err) {
		return w.refused("recreate", err)
	}
	res.history.delivered = noDelivery
	if err := res.fetch(ctx); err != nil {
		return readError{err}
	}
	return errChanged
}

// whyNotRecreate returns why the resource must stay, or "". It makes each read only if the checks before pass.
func (w *writer) whyNotRecreate(ctx context.Context) (string, error) {
	res, s := w.resource, w.spec
	if why := checkRecreatePolicy(s, res.live); why != "" {
		return why, nil
	}
	data, err := contents.Data(ctx, w.client, res.live, s.HoldsData, func(*unstructured.Unstructured) bool { return false })
	if err != nil {
		return "", failed("look into", res.ref, err)
	}
	if why := checkRecreateFate(originOf(s, res.live, res.history.madeUID), s.Own, data); why != "" {
		return why, nil
	}
	held, retained, err := findContained(ctx, w.client, res.ref, res.live)
	if contained := cmp.Or(held, retained); err == nil && contained != nil {
		return "it is not recreated while " + contained.String() + " lives in it", nil
	}
	return "", err
}

// checkRecreatePolicy returns why the holder may not recreate the resource, or "".
func checkRecreatePolicy(s *spec, live *unstructured.Unstructured) string {
	if !s.Recreate || !s.Create {
		return "undo the change, or allow the Object to recreate the resource"
	}
	if others := mark.OtherHolders(live, s.Name); len(others) > 0 {
		return "it is not recreated while " + listHolders(others) + " also holds it"
	}
	return ""
}

// checkRecreateFate returns why package deletion keeps the resource, or "". Data is what it would lose.
func checkRecreateFate(origin deletion.Origin, owned bool, data string) string {
	switch deletion.Decide(deletion.Facts{Cause: deletion.Recreated, Origin: origin, Owned: owned, HoldsData: data != ""}) {
	case deletion.Deleted:
		return ""
	case deletion.Retained:
		return "it is not recreated, since " + data + "; the annotation " + keys.AnnotationHoldsData + `: "false" allows that`
	default:
		return "it is not recreated, since Axle did not make it; the annotation " + keys.AnnotationOwn + `: "true" on the Object allows that`
	}
}

// dryRunCreate returns why the server would refuse to create a resource in the place of the live one.
func (w *writer) dryRunCreate(ctx context.Context, body map[string]any) error {
	if w.spec.target.is(serviceKind) {
		body = compare.Without(body, allocatedTo(w.resource.live.Object, body))
	}
	if err := w.client.DryRunCreate(ctx, w.resource.ref, body, w.spec.manager); !apierrors.IsAlreadyExists(err) {
		return err
	}
	return nil
}

// fieldsRefusedByRules returns the fields of a refusal that a CRD's validation rules may have caused. It
// returns none for a webhook's refusal or one about the status, which may only mean "not now".
func fieldsRefusedByRules(err error) (fields []string) {
	if cluster.FromWebhook(err) {
		return nil
	}
	for _, fault := range obstacle.Faults(err) {
		if strings.HasPrefix(fault.Field, "status") {
			return nil
		}
		// The server gives "<nil>" as the field of a rule on the whole resource.
		fields = append(fields, cmp.Or(strings.TrimPrefix(fault.Field, "<nil>"), "spec"))
	}
	return fields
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

// narrowFields names the fields that differ where the server only says "spec", as it does of a StatefulSet.
func narrowFields(fields []string, changed []compare.Difference) []string {
	if !slices.Equal(fields, []string{"spec"}) {
		return fields
	}
	paths := slices.DeleteFunc(pathsOf(changed), func(path string) bool { return !strings.HasPrefix(path, "spec.") })
	switch len(paths) {
	case 0:
		return fields
	case 1:
		return paths
	}
	return []string{"one of " + listSome(paths)}
}

func pathsOf(differences []compare.Difference) []string {
	return textsOf(differences, func(d compare.Difference) string { return d.Path.String() })
}
