package object

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
	"github.com/axle-hub/axle/internal/converge/management"
)

// deliveryFacts are what a request to deliver depends on, besides the Object.
type deliveryFacts struct {
	resolved resolved
	state    state
	hubs     []string
	// claimNamespace is the fence's answer. It is empty on a hub without a fence, where claims share
	// resources across namespaces as they do in Crossplane.
	claimNamespace string
	// deleteData is true if the Object's Environment retains nothing.
	deleteData bool
	reclaim    bool
	replaces   []string
	// retirements are the Object's earlier targets that can go now, on any spoke.
	retirements retirements
}

func recreates(object *objectv1.Object) bool { return object.Spec.UpdatePolicy == "Recreate" }

// planDelivery returns the request for the Object's spoke.
func planDelivery(object *objectv1.Object, policy management.Policy, f deliveryFacts) (d converge.Desired, err error) {
	spec := &object.Spec
	d = converge.Desired{
		Name: object.Name, Hubs: f.hubs, ClaimNamespace: f.claimNamespace, Withheld: isWithheld(object), Sensitive: f.resolved.sensitive,
		Create: policy.Create, Update: policy.Update, Recreate: recreates(object),
		Reclaim: f.reclaim, Replaces: f.replaces, Retired: f.retirements.on(spec.Spoke()).requests(),
		Finished: cmp.Or(object.Annotations[keys.AnnotationRanBefore], f.state.finished), Delivered: f.state.delivered,
		// provider-kubernetes mirrors the resource too, but never sets Healthy.
		Inherited: object.Status.AtProvider != nil && meta.FindStatusCondition(object.Status.Conditions, keys.Healthy) == nil,
	}
	if d.Recreate {
		if d.Overrides = target.OverridesOf(object); f.deleteData {
			d.HoldsData = "false"
		}
	}
	if f.resolved.manifest.GroupVersionKind() == connection.SecretKind || len(d.Sensitive) > 0 {
		d.Reveal = spec.SecretValues == "Mirror" || len(referrersOf(object)) > 0
	}
	if spec.Drift != nil {
		d.ReportOnly, d.Ignore = spec.Drift.Policy == "Report", spec.Drift.Ignore
	}
	if spec.Health != nil {
		d.HealthRule = spec.Health.CelQuery
	}
	if spec.Readiness != nil && spec.Readiness.Policy == objectv1.DeriveFromCelQuery {
		d.ReadyRule = spec.Readiness.CelQuery
	}
	for _, detail := range spec.ConnectionDetails {
		d.Details = append(d.Details, converge.Detail{
			Target:    converge.Target{APIVersion: detail.APIVersion, Kind: detail.Kind, Namespace: detail.Namespace, Name: detail.Name},
			FieldPath: detail.FieldPath, Key: detail.ToConnectionSecretKey,
		})
	}
	d.Revision = revisionOf(object, d, f.resolved.versions)
	d.Manifest, err = json.Marshal(f.resolved.manifest.Object)
	return d, err
}

// planRemoval returns a request that only removes resources. missingHolders are other Objects that have
// marks on them but are not on the hub, and so must not keep them from going.
func planRemoval(object *objectv1.Object, rs retirements, hubs, missingHolders []string) converge.Desired {
	d := converge.Desired{
		Name: object.Name, Hubs: hubs, ClaimNamespace: object.Labels[keys.LabelClaimNamespace], Withheld: isWithheld(object),
		Replaces: missingHolders, Retired: rs.requests(),
	}
	d.Revision = revisionOf(object, d, nil)
	return d
}

// revisionOf identifies a request that has no manifest yet. A read-only agent sees the revision, and could
// guess a secret value from a hash of the manifest. So the versions of its sources stand in for the manifest.
func revisionOf(object *objectv1.Object, d converge.Desired, versions []string) string {
	text, _ := json.Marshal(d) // Strings and truth values always encode.
	return names.Hash(slices.Concat(versions, []string{string(object.UID), strconv.FormatInt(object.Generation, 10), string(text)})...)
}

// A retirement is a resource that the Object lets go now, and what its spoke is asked to do with it.
type retirement struct {
	record  target.Record
	cause   deletion.Cause
	request converge.Retired
}

type retirements []retirement

func (rs retirements) on(spoke string) retirements {
	return slices.DeleteFunc(slices.Clone(rs), func(r retirement) bool { return r.record.Spoke != spoke })
}

func (rs retirements) records() (records target.Records) {
	for _, r := range rs {
		records = append(records, r.record)
	}
	return records
}

func (rs retirements) requests() (requests []converge.Retired) {
	for _, r := range rs {
		requests = append(requests, r.request)
	}
	return requests
}

// planRetirement decides a resource's fate as far as the hub can. ok is false if it has to wait. Only the
// spoke knows who made a resource and what it holds, so this assumes that it is Axle's and holds data,
// and the engine decides again. facts has what is known of the Object.
func planRetirement(record target.Record, wants target.Wants, facts deletion.Facts) (_ retirement, ok bool) {
	orphans := facts.Cause.Orphans()
	facts.HoldsData, facts.Wanted, facts.OrphanPolicy = true, wants.NextHolder != "", facts.OrphanPolicy || record.Keep
	if wants.Elsewhere && !orphans {
		facts.Cause, facts.DeleteData = deletion.WantedElsewhere, false
	}
	request := converge.Retired{Target: record.Target, Removal: converge.Prune, Wanted: facts.Wanted, Overrides: record.Overrides}
	switch fate := deletion.Decide(facts); {
	case fate == deletion.Deferred:
		return retirement{}, false
	case fate == deletion.Deleted:
		request.Removal = converge.Delete
	case facts.OrphanPolicy || orphans:
		request.Removal = converge.Release
	}
	return retirement{record, facts.Cause, request}, true
}

// recordAtDeletion updates the record of a deleted Object's current target. The policy counts as it is
// now, so that setting Orphan ends a stuck deletion, and lifting it works too.
func recordAtDeletion(object *objectv1.Object, policy management.Policy, record target.Record) target.Record {
	record.Keep, record.Overrides = record.Keep && !policy.Delete, target.OverridesOf(object)
	// A policy that deletes what it cannot create is meant for what others made.
	record.Own = record.Own || !policy.Create
	return record
}

// A removalResult says how a request to remove resources from a spoke has ended.
type removalResult int

const (
	removalPending removalResult = iota
	// removalDone: the spoke has reported the fate of each resource.
	removalDone
	// removalSkipped: the spoke is out of reach, and has nothing that should be deleted.
	removalSkipped
	// removalAbandoned: the spoke has been given up, and the resources stay on it.
	removalAbandoned
)

// removalFacts are what is known of a request to remove resources from a spoke.
type removalFacts struct {
	delivery.View
	spoke    string
	requests []converge.Retired
	// noProviderConfig is true for a spoke that was misspelt or given up, since a ProviderConfig that
	// is in use cannot be deleted.
	noProviderConfig bool
	// mirrored is true if the Object's status shows that it has had a resource.
	mirrored bool
}

// judgeRemoval returns removalPending with the reason as a blocked error, or else how the removal has ended.
func judgeRemoval(f removalFacts) (removalResult, error) {
	pending := func(reason converge.Reason, format string, args ...any) (removalResult, error) {
		return removalPending, blocked.Stalledf(string(reason), format, args...)
	}
	deletes := slices.ContainsFunc(f.requests, func(r converge.Retired) bool { return r.Removal != converge.Release })
	switch r := f.Report; {
	case r != nil && r.Removed:
		return removalDone, nil
	case f.Lost && !deletes:
		return removalSkipped, nil
	case f.Obstacle == "" && r != nil && r.Problem != nil:
		return pending(r.Problem.Reason, "spoke %s: %s", f.spoke, r.Problem.Message)
	case f.Obstacle == "":
		return pending(converge.RemovalWaiting, "spoke %s: removing %s", f.spoke, f.requests[0].Target)
	case f.noProviderConfig && !f.mirrored:
		return removalSkipped, nil
	case f.noProviderConfig && f.Lost:
		return removalAbandoned, nil
	}
	return pending(converge.RemovalWaiting, "cannot remove %s: %s", f.requests[0].Target, f.Obstacle)
}

// adoptionEvent keeps the Event Adopted to one for each revision.
type adoptionEvent struct {
	sentFor   string
	hadReport bool
}

// due takes a report, and says whether it calls for the Event.
func (a *adoptionEvent) due(object *objectv1.Object, revision string, report *converge.Report) bool {
	// A pull agent repeats its report to a restarted hub. A status that is current shows that the hub
	// has handled that report before.
	if !a.hadReport && object.Status.AtProvider != nil && object.Status.ObservedGeneration == object.Generation {
		a.sentFor = revision
	}
	a.hadReport = true
	if !report.Adopted || a.sentFor == revision {
		return false
	}
	a.sentFor = revision
	return true
}
