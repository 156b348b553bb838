package packages

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"sigs.k8s.io/controller-runtime/pkg/client"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// An installer takes a package one step towards its spec. It lasts for one reconcile.
type installer struct {
	*packageState
	all           inventory
	hub           writer
	images        *puller
	runsElsewhere map[lineage.ID]string

	history revisionHistory
	objects objectInstaller
	runner  runner
	remover *remover
}

func (in *installer) install(ctx context.Context) (o outcome) {
	if err := errors.Join(in.remover.removeOwners(ctx, in.packageState), releaseDeletedRevisions(ctx, in.hub, in.packageState)); err != nil {
		return outcome{wanted: err}
	}
	if o, skip := skipInstall(in.packageState, in.runsElsewhere); skip {
		return o
	}
	if err := in.history.adopt(ctx); err != nil {
		return outcome{wanted: err}
	}

	wanted, err := in.history.ensureWanted(ctx)
	o.pull = err
	active := in.active()
	if active != nil && active != wanted {
		o.previous = in.maintain(ctx, active)
	}
	if wanted != nil {
		o.awaitsActivation = in.pkg.GetSpec().RevisionActivationPolicy == pkgv1.ActivateManual && wanted != active
		o.wanted = in.advance(ctx, wanted)
	}
	// After a failure, it is not known which Deployments should exist.
	if retryable(o.wanted, o.previous) == nil && !in.switching() {
		if err := in.runner.stopOthers(ctx); err != nil {
			o.wanted = err
		}
	}
	o.endpoint = in.runner.endpoint
	return o
}

// advance takes the wanted revision as far as it can go. Until it is activated, nothing that the active
// one relies on is changed.
func (in *installer) advance(ctx context.Context, wanted pkgv1.Revision) error {
	var unmet error
	if wanted == in.active() {
		unmet = in.installDependencies(ctx) // An active revision is maintained even without them.
	} else if err := in.activate(ctx, wanted); err != nil {
		return err
	}
	health := in.maintain(ctx, wanted)
	if err := retryable(health); err != nil {
		return err
	}
	if err := in.deactivateOthers(ctx, wanted); err != nil {
		return err
	}
	return cmp.Or(unmet, health)
}

// activate makes a revision the active one, if it passes every check.
func (in *installer) activate(ctx context.Context, revision pkgv1.Revision) error {
	if err := checkActivation(in.packageState, revision); err != nil {
		return err
	}
	if err := in.installDependencies(ctx); err != nil {
		return err
	}
	rt, err := in.runner.prepare(ctx, revision)
	if err != nil {
		return err
	}
	if rt == nil || in.active() == nil {
		err = in.objects.dryRun(ctx, revision, rt)
	} else {
		err = in.runTrial(ctx, revision, rt)
	}
	if err != nil {
		return err
	}
	return in.hub.patch(ctx, revision, func() { revision.GetSpec().DesiredState = pkgv1.RevisionActive })
}

// runTrial starts a revision's pod beside the active one's, and returns nil once it has stayed up.
func (in *installer) runTrial(ctx context.Context, revision pkgv1.Revision, rt *packageRuntime) error {
	started, err := in.runner.deploymentOf(ctx, revision)
	if err != nil {
		return err
	}
	if started == nil {
		if err := in.objects.dryRun(ctx, revision, rt); err != nil {
			return err
		}
		if _, err := in.objects.writeAll(ctx, revision, rt, writeNewCRDs); err != nil {
			return err
		}
	}
	rt.Trial = true
	deployment, err := in.runner.start(ctx, revision, rt)
	if err != nil {
		return err
	}
	if err := checkAvailable(deployment); err != nil {
		return err
	}
	return in.objects.dryRun(ctx, revision, rt) // The cluster may have changed during the trial.
}

// maintain keeps an active revision's objects and Deployment in place, and returns its health.
func (in *installer) maintain(ctx context.Context, revision pkgv1.Revision) error {
	rt, err := in.runner.prepare(ctx, revision)
	if err != nil {
		return err
	}
	err = in.objects.install(ctx, revision, rt)
	if rt == nil || (err != nil && in.switching()) {
		return err // The old revision's pod, if there is one, goes on serving.
	}
	// A registry that is down fails the objects, and must not stop the upkeep of the Deployment.
	return cmp.Or(err, in.runner.run(ctx, revision, rt))
}

// deactivateOthers deactivates every revision but the current one, and deletes those beyond the history
// limit. Objects that the current one does not have go with them, unless they are in use.
func (in *installer) deactivateOthers(ctx context.Context, current pkgv1.Revision) error {
	for _, old := range planDeactivation(in.packageState, current) {
		plan, err := in.remover.plan(ctx, in.key, old.dropped, deletion.LeftRender)
		if err != nil {
			return err
		}
		if err := in.remover.remove(ctx, in.pkg, plan); err != nil {
			return err
		}
		if err := in.hub.patch(ctx, old.revision, func() { old.revision.GetSpec().DesiredState = pkgv1.RevisionInactive }); err != nil {
			return err
		}
		if !old.expired {
			continue
		}
		// The Deployment is not left to the garbage collector, since two versions of a provider would run
		// side by side until that comes round.
		if err := in.runner.stop(ctx, old.revision); err != nil {
			return err
		}
		if err := in.hub.client.Delete(ctx, old.revision); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("delete %s %s: %w", in.revisionKind(), old.revision.GetName(), err)
		}
	}
	return nil
}
