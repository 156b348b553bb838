package object

import (
	"cmp"
	"context"
	"encoding/json"
	"strconv"

	corev1 "k8s.io/api/core/v1"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/lineage"
	"github.com/axle-hub/axle/hub/internal/target"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/names"
)

// deliver asks the spoke for the manifest, once the fence has let it pass and its target is on record.
func (t *turn) deliver(ctx context.Context) (o outcome, err error) {
	spoke := t.object.Spec.Spoke()
	if t.pass, err = t.fence.Pass(ctx, lineage.To(objectv1.ObjectKind, t.item), t.item); err == nil {
		err = t.pass.Spoke(ctx, spoke)
	}
	if err != nil {
		return o, t.halt(err)
	}
	s, err := stateOf(&t.object)
	if err != nil {
		return o, err
	}
	r, unresolved := t.resolve(ctx)
	if unresolved == nil {
		s.aim(target.Of(spoke, r.manifest), !t.policy.Delete)
	}
	if err := t.hold(ctx, s, r.referents, unresolved == nil); err != nil {
		return o, err
	}
	if unresolved != nil {
		return o, t.halt(unresolved)
	}

	o.target = s.targets[len(s.targets)-1]
	d, err := t.desired(r, s)
	if err != nil {
		return o, err
	}
	o.View = t.ask(spoke, d)
	if o.Report == nil {
		return o, nil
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
		leftBehind = t.retire(ctx, s, o.Report)
	}
	if err := t.save(ctx, s); err != nil {
		return o, err
	}
	return o, cmp.Or(t.publish(ctx, o.Report), leftBehind)
}

// halt stops the repairs too if err is the fence's refusal. Any other cause leaves them running.
func (t *turn) halt(err error) error {
	if s := asStall(err); s != nil && s.reason == fence.ReasonRefused {
		t.withdraw(t.item.Name)
	}
	return err
}

func (t *turn) desired(r resolved, s *state) (converge.Desired, error) {
	spec := &t.object.Spec
	d := converge.Desired{
		Name: t.item.Name, Create: t.policy.Create, Update: t.policy.Update, Recreate: spec.UpdatePolicy == "Recreate",
		Retired:  retiredOn(spec.Spoke(), s.targets[:len(s.targets)-1], t.policy.Delete),
		Finished: s.finished, Delivered: s.delivered, Sensitive: r.sensitive,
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
	d.Revision = t.revision(d, r.versions...)
	var err error
	d.Manifest, err = json.Marshal(r.manifest.Object)
	return d, err
}

// revision identifies d, which has no manifest yet. A read-only agent sees it, so the manifest counts
// by the versions of what it was made from: a hash of its content would let a secret value be guessed.
func (t *turn) revision(d converge.Desired, versions ...string) string {
	text, _ := json.Marshal(d) // Strings and truth values always encode.
	return names.Hash(append(versions, string(t.item.UID), strconv.FormatInt(t.item.Generation, 10), string(text))...)
}
