package object

import (
	"cmp"
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/identity"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/internal/converge"
)

// A deliverer sends an Object's manifest to its spoke, and acts on the spoke's report.
type deliverer struct {
	hub        *hubReader
	fence      *fence.Fence
	ids        *identity.IDs
	causes     *removal.Causes
	events     events.EventRecorder
	finalizers referenceFinalizers
	conflicts  conflictResolver
	retirer    retirer
	secrets    connection.Publisher
}

func (d *deliverer) deliver(ctx context.Context, s *snapshot, m *memory) (o outcome) {
	checker, facts, err := d.prepare(ctx, s)
	if err != nil {
		// A refusal by the fence stops the repairs on the spoke too. Any other error leaves them running.
		if fence.IsRefused(err) {
			m.requests.withdraw()
		}
		return outcome{err: err}
	}
	o.target = facts.state.targets.Current()
	if o.recheckAfter, o.err = d.observe(ctx, s, m, &facts); o.err != nil {
		return o
	}
	var request converge.Desired
	if request, o.err = planDelivery(s.object, s.policy, facts); o.err != nil {
		return o
	}
	if o.View = m.requests.send(o.target.Spoke, request); o.Report == nil {
		return o
	}

	conflictErr := d.conflicts.update(ctx, s, &m.conflicts, o.Report)
	pruneAfter, pruneErr := d.retirer.awaitReplacement(ctx, s, &m.pruning, facts.state.targets, o.Report)
	o.recheckAfter = pace.Sooner(o.recheckAfter, pruneAfter)
	if o.err = cmp.Or(conflictErr, pruneErr); o.err != nil {
		return o
	}
	if m.adoption.due(s.object, request.Revision, o.Report) {
		d.events.Eventf(&s.item.PartialObjectMetadata, nil, corev1.EventTypeNormal, "Adopted", "Apply",
			"%s existed on spoke %s, and is now held by this Object", o.target.Target, o.target.Spoke)
	}
	o.err = d.complete(ctx, s, m, checker, facts, o.Report)
	return o
}

// prepare does what must come before any request to the spoke: it asks the fence, resolves the references,
// and saves the target, so that the resource can be removed whatever later becomes of the spec.
func (d *deliverer) prepare(ctx context.Context, s *snapshot) (*fence.Checker, deliveryFacts, error) {
	checker, err := admit(ctx, d.fence, s)
	if err != nil {
		return nil, deliveryFacts{}, err
	}
	st, err := stateOf(s.object)
	if err != nil {
		return nil, deliveryFacts{}, err
	}
	r, referents, unresolved := d.hub.resolve(ctx, s, checker)
	if unresolved == nil {
		st.setTarget(target.Of(s.object.Spec.Spoke(), r.manifest), !s.policy.Delete, target.OverridesOf(s.object))
	}
	err = d.finalizers.sync(ctx, s, &st, referents, unresolved == nil)
	return checker, deliveryFacts{resolved: r, state: st, claimNamespace: checker.Namespace()}, cmp.Or(err, unresolved)
}

// observe fills in the facts that come from other resources on the hub. It returns when time alone will
// change them, or zero.
func (d *deliverer) observe(ctx context.Context, s *snapshot, m *memory, f *deliveryFacts) (recheckAfter time.Duration, err error) {
	if f.hubs, err = d.ids.Get(ctx); err != nil {
		return 0, err
	}
	if recreates(s.object) {
		ancestry, err := d.causes.AncestryOf(ctx, s.item)
		if err != nil {
			return 0, err
		}
		f.deleteData = ancestry.DeleteData()
	}
	manifestVersion := revisionOf(s.object, converge.Desired{}, f.resolved.versions)
	if f.retirements, err = d.retirer.planPruning(ctx, s, m, f.state.targets, manifestVersion); err != nil {
		return 0, err
	}
	f.reclaim = m.conflicts.reclaim
	f.replaces, recheckAfter, err = d.conflicts.replaceable(ctx, s.id, &m.conflicts, f.state.targets.Current())
	return recheckAfter, err
}

// complete does what follows from a report: it prunes earlier targets, saves the state, and publishes the
// connection secret. An earlier target that cannot go yet holds up neither of the other two.
func (d *deliverer) complete(ctx context.Context, s *snapshot, m *memory, checker *fence.Checker, f deliveryFacts, report *converge.Report) error {
	f.state.recordReport(report)
	var pruneErr error
	if report.Current {
		pruneErr = d.retirer.prune(ctx, s, m, &f.state, f.retirements, report)
	}
	if err := saveState(ctx, d.finalizers.store, s, f.state); err != nil {
		return err
	}
	return cmp.Or(d.publishSecret(ctx, s, checker, report), pruneErr)
}

func connectionSecretOf(s *snapshot) (_ connection.Secret, ok bool) {
	to := s.object.Spec.WriteConnectionSecretToRef
	if to == nil {
		return connection.Secret{}, false
	}
	return connection.Secret{Key: client.ObjectKey{Namespace: to.Namespace, Name: to.Name}, OwnerKind: objectv1.ObjectKind, Owner: s.item}, true
}

// publishSecret writes the report's connection details. It creates the Secret only once the resource is in place.
func (d *deliverer) publishSecret(ctx context.Context, s *snapshot, checker *fence.Checker, report *converge.Report) error {
	secret, ok := connectionSecretOf(s)
	if !ok {
		return nil
	}
	if err := checker.CheckWriteSecret(ctx, secret.Key.Namespace, secret.Key.Name); err != nil {
		return err
	}
	ref := lineage.Ref{GroupVersionKind: connection.SecretKind, Namespace: secret.Key.Namespace, Name: secret.Key.Name}
	if existing, err := d.hub.get(ctx, s.id, ref); err != nil || (existing == nil && !report.Current) {
		return err
	}
	_, err := d.secrets.Publish(ctx, secret, report.Details)
	if errors.Is(err, connection.ErrTaken) {
		return invalidf("%s exists already, and is not this Object's connection secret", ref)
	}
	return err
}
