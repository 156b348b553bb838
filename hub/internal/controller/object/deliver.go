package object

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
)

// deliver asks the spoke for the manifest, once the fence has let it pass and its target is on record.
func (t *turn) deliver(ctx context.Context) (o outcome, err error) {
	spoke := t.object.Spec.Spoke()
	if err := t.admit(ctx); err != nil {
		return o, t.halt(err)
	}
	s, err := stateOf(&t.object)
	if err != nil {
		return o, err
	}
	r, unresolved := t.resolve(ctx)
	if unresolved == nil {
		s.aim(target.Of(spoke, r.manifest), !t.policy.Delete, target.OverridesOf(t.item))
	}
	if err := t.hold(ctx, s, r.referents, unresolved == nil); err != nil {
		return o, err
	}
	if unresolved != nil {
		return o, t.halt(unresolved)
	}

	o.target = s.targets[len(s.targets)-1]
	d, err := t.desired(ctx, r, s)
	if err != nil {
		return o, err
	}
	change := t.revision(converge.Desired{}, r.versions...)
	partings, err := t.earlierTargets(ctx, s, change)
	if err != nil {
		return o, err
	}
	d.Retired = partings.on(spoke).retired()
	if d.Replaces, err = t.replaced(ctx, o.target); err != nil {
		return o, err
	}
	d.Revision = t.revision(d, r.versions...)
	if d.Manifest, err = json.Marshal(r.manifest.Object); err != nil {
		return o, err
	}
	if o.View = t.ask(spoke, d); o.Report == nil {
		return o, nil
	}
	if err := cmp.Or(t.noteRivals(ctx, o.Report), t.awaitPruning(ctx, s, o.Report)); err != nil {
		return o, err
	}
	// A pull agent repeats its report to a new hub, whose predecessor has announced it.
	if was := t.object.Status; !t.memory.heard && was.AtProvider != nil && was.ObservedGeneration == t.object.Generation {
		t.memory.announced = d.Revision
	}
	if t.memory.heard = true; o.Report.Adopted && t.memory.announced != d.Revision {
		t.memory.announced = d.Revision
		t.h.Events.Eventf(&t.item.PartialObjectMetadata, nil, corev1.EventTypeNormal, "Adopted", "Apply",
			"%s existed on spoke %s, and is now held by this Object", o.target.Target, spoke)
	}
	s.learn(o.Report)
	var leftBehind error
	if o.Report.Current {
		leftBehind = t.retire(ctx, s, partings, o.Report)
	}
	if err := t.save(ctx, s); err != nil {
		return o, err
	}
	return o, cmp.Or(t.publish(ctx, o.Report), leftBehind)
}

// admit asks the fence whether the Object may use its spoke.
func (t *turn) admit(ctx context.Context) (err error) {
	if t.pass, err = t.fence.Pass(ctx, lineage.To(objectv1.ObjectKind, t.item), t.item); err != nil {
		return err
	}
	return t.pass.Spoke(ctx, t.object.Spec.Spoke())
}

// halt stops the repairs too if err is the fence's refusal. Any other cause leaves them running.
func (t *turn) halt(err error) error {
	if s := asStall(err); s != nil && s.reason == fence.ReasonRefused {
		t.withdraw(t.item.Name)
	}
	return err
}

// request returns what the Object asks of any spoke, whether it delivers or only removes.
func (t *turn) request(ctx context.Context) (converge.Desired, error) {
	hubs, err := t.h.IDs.Get(ctx)
	return converge.Desired{Name: t.item.Name, Hubs: hubs, ClaimNamespace: t.item.Labels[keys.LabelClaimNamespace], Withheld: withheld(t.item)}, err
}

// desired returns all that the Object's spec asks of its spoke, but the manifest.
func (t *turn) desired(ctx context.Context, r resolved, s *state) (converge.Desired, error) {
	d, err := t.request(ctx)
	if err != nil {
		return d, err
	}
	spec := &t.object.Spec
	// On a hub without a fence, claims share resources across namespaces as they do in Crossplane.
	d.ClaimNamespace = t.pass.Namespace()
	d.Create, d.Update, d.Recreate, d.Reclaim = t.policy.Create, t.policy.Update, spec.UpdatePolicy == "Recreate", t.memory.rivals.reclaim
	d.Finished, d.Delivered, d.Sensitive = cmp.Or(t.item.Annotations[keys.AnnotationRanBefore], s.finished), s.delivered, r.sensitive
	if d.Recreate {
		d.Overrides = target.OverridesOf(t.item)
		ancestry, err := t.h.Causes.AncestryOf(ctx, t.item)
		if err != nil {
			return d, err
		} else if ancestry.DeleteData() {
			d.HoldsData = "false"
		}
	}
	if isSecret(r.manifest) || len(r.sensitive) > 0 {
		d.Reveal = spec.SecretValues == "Mirror" || len(holdsOn(t.item)) > 0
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
	return d, nil
}

// revision identifies d, which has no manifest yet. A read-only agent sees it, so the manifest counts
// by the versions of what it was made from: a hash of its content would let a secret value be guessed.
func (t *turn) revision(d converge.Desired, versions ...string) string {
	text, _ := json.Marshal(d) // Strings and truth values always encode.
	return names.Hash(append(versions, string(t.item.UID), strconv.FormatInt(t.item.Generation, 10), string(text))...)
}
