package admission

import (
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

// AnnotationDeletionAttempt, on a resource, holds the propagation policy with which a Usage that has
// replayDeletion deletes it as it goes. Crossplane's webhook sets it. An admission policy cannot write, so
// its message asks the person to set it.
const AnnotationDeletionAttempt = "usage.crossplane.io/deletion-attempt-with-policy"

// usagePolicy refuses to delete what a Usage protects.
func usagePolicy() policy {
	return forEachUsage("usage", admissionv1.Deny, admissionv1.Validation{
		Expression: "variables.waits",
		Message:    "a Usage protects this resource",
		MessageExpression: fmt.Sprintf("variables.inUse + (variables.replay ? %q : '')",
			"; to have it deleted when the Usage goes, annotate it with "+AnnotationDeletionAttempt+"=Background"),
	})
}

// heldDeletionPolicy warns of a deletion that usagePolicy lets through.
func heldDeletionPolicy() policy {
	return forEachUsage("usage-replay", admissionv1.Warn, admissionv1.Validation{
		Expression:        "!variables.waits",
		Message:           "a Usage holds this deletion back",
		MessageExpression: "variables.inUse + '; its deletion waits until the Usage goes'",
	})
}

// forEachUsage validates a deletion against each Usage of the resource. The Usages are the policy's
// parameters, so it needs no hub to start or stop holding, and no mark on the resource.
func forEachUsage(name string, action admissionv1.ValidationAction, validation admissionv1.Validation) policy {
	return policy{
		name: name, action: action, validations: []admissionv1.Validation{validation},
		rules:  []admissionv1.NamedRuleWithOperations{rule(admissionv1.ClusterScope, "*", "*", admissionv1.Delete)},
		params: &admissionv1.ParamKind{APIVersion: v1beta1.GroupVersion.String(), Kind: "Usage"},
		// Otherwise nothing could be deleted from a cluster that has lost the CRD of Usages.
		onError:    admissionv1.Ignore,
		conditions: []admissionv1.MatchCondition{{Name: "in-use", Expression: usageNamesResource + " && " + usageHolds}},
		variables: []admissionv1.Variable{
			{Name: "replay", Expression: "params.spec.?replayDeletion.orValue(false)"},
			{Name: "waits", Expression: "variables.replay && " + deletionWaits},
			{Name: "inUse", Expression: inUseMessage},
		},
	}
}

const usageNamesResource = `params.spec.of.?resourceRef.name.orValue('') == oldObject.metadata.name &&
params.spec.of.?kind.orValue('') == request.kind.kind &&
(params.spec.of.?apiVersion.orValue('').contains('/') ? params.spec.of.apiVersion.split('/')[0] : '') == request.kind.group &&
!has(oldObject.metadata.deletionTimestamp)`

// usageHolds lets a deleted Usage stop holding before the hub has let it go, unless it is composed:
// that one waits for its user, to order the deletion of a composite's resources.
const usageHolds = `(!has(params.metadata.deletionTimestamp) ||
'` + lineage.AnnotationParent + `' in params.metadata.?annotations.orValue({}) ||
params.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false)))`

// deletionWaits is true of an Object or a composite, whose finalizer the hub keeps, removing nothing,
// for as long as a Usage names it. So its deletion can begin, and is its own record of the attempt.
// With any propagation but Background the garbage collector would act on its dependents at once.
var deletionWaits = fmt.Sprintf(`request.?options.propagationPolicy.orValue('Background') == 'Background' &&
!request.?options.orphanDependents.orValue(false) &&
!oldObject.metadata.?finalizers.orValue([]).exists(f, f in ['orphan', 'foregroundDeletion']) &&
oldObject.metadata.?finalizers.orValue([]).exists(f, f == %q || (f == %q && request.kind.group == %q))`,
	keys.FinalizerComposite, keys.FinalizerObject, objectv1.ObjectKind.Group)

// inUseMessage has the wording of package inuse. The API server drops a message with a line break.
const inUseMessage = `request.kind.kind + ' ' + string(oldObject.metadata.name) + ' is in use, as Usage ' + string(params.metadata.name) + ' says: ' +
string(has(params.spec.reason) ? params.spec.reason :
params.spec.by.?kind.orValue('') + ' ' + params.spec.by.?resourceRef.name.orValue('(not yet selected)') + ' uses it').replace('\n', ' ')`
