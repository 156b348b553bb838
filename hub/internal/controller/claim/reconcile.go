package claim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// pass is one reconciliation of one claim. Each step fills in its part, and status reads them all.
type pass struct {
	*controller
	key   types.NamespacedName
	claim *unstructured.Unstructured
	memo  *memo
	now   time.Time
	// fleetVersion is from before the pass read any Environment or spoke.
	fleetVersion uint64

	// copies are sorted by spoke. A copy without placement has the spoke "".
	copies []*replica
	// strays are further composites of the claim on a spoke that has one. They go only with the claim.
	strays []*replica

	env    *fleetv1alpha1.Environment
	rules  placement.Rules
	target target
	// revisions and configs give the latest answers. They are set only under a rollout policy.
	revisions revisions.Revisions
	configs   revisions.Configs

	placed   bool
	spokes   []placement.Spoke
	decision placement.Decision
	// states holds the answers that the decision got about what copies hold, by spoke.
	states map[string]string
	// primary is the name of the composite that spec.resourceRef names. It may not exist yet.
	primary string

	rollout *rollout
	// decided is whether the pass came as far as to know its placement and rollout.
	decided bool
	recheck time.Duration
}

// A halt ends a pass for a reason that no retry mends. A watch or a timer brings the claim back.
type halt struct {
	// stalled is the reason of the Stalled condition, or "" where the claim only has to wait.
	stalled string
	message string
}

func (h *halt) Error() string { return h.message }

func waitf(format string, args ...any) error { return &halt{message: fmt.Sprintf(format, args...)} }

func stallf(reason, format string, args ...any) error {
	return &halt{stalled: reason, message: fmt.Sprintf(format, args...)}
}

// Reasons of a claim's Stalled condition.
const (
	reasonFenced           = "Fenced"
	reasonForeignComposite = "ForeignComposite"
	reasonInvalidPlacement = "InvalidPlacement"
	reasonNotPromoted      = "RevisionNotPromoted"
	reasonTooLarge         = "TooLarge"
)

var errPaused = &halt{message: "the annotation " + keys.AnnotationPaused + " stops all changes, and deletion too"}

func (c *controller) reconcile(ctx context.Context, key types.NamespacedName) (time.Duration, error) {
	item, err := c.get(ctx, c.kind.Claim, key)
	if err != nil {
		return 0, err
	}
	if item == nil {
		return 0, c.bury(ctx, key)
	}
	p := &pass{controller: c, key: key, claim: item.Unstructured(), memo: c.index.memo(key, item.GetUID()), now: time.Now(), fleetVersion: c.fleet.version.Load()}
	if err := p.observe(ctx); err != nil {
		return 0, err
	}

	switch {
	case p.claim.GetAnnotations()[keys.AnnotationPaused] == "true":
		err = errPaused
	case p.claim.GetDeletionTimestamp() != nil:
		var gone bool
		if gone, err = p.withdraw(ctx); gone {
			return 0, nil
		}
	default:
		err = p.converge(ctx)
	}
	if lostRace(err) {
		return 0, err
	}
	if werr := p.report(ctx, err); werr != nil {
		return 0, werr
	}
	if _, halted := errors.AsType[*halt](err); halted {
		err = nil
	}
	return p.recheck, err
}

func (p *pass) converge(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		p.checkResourceRef, p.findEnvironment, p.chooseTarget, p.place, p.planRollout, p.bind, p.writeCopies, p.removeCopies, p.publish,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

// findEnvironment stops a claim whose Environment is ambiguous, or is gone. Going on without it
// would take the Environment's values and pinned revision away from what is running.
func (p *pass) findEnvironment(ctx context.Context) error {
	all, err := p.fleet.environments(ctx)
	if err != nil {
		return err
	}
	if p.env, err = all.ForNamespace(p.key.Namespace); err != nil {
		return stallf(reasonFenced, "%v", err)
	}
	for _, r := range p.copies {
		if p.env == nil && r.environment != "" && !r.deleting {
			return stallf(reasonFenced, "namespace %s has left Environment %s, so nothing more is changed: list it in an Environment again, or remove the annotation %s from %s %s",
				p.key.Namespace, r.environment, xr.AnnotationEnvironment, p.kind.Composite.Kind, r.name)
		}
	}

	own, err := p.kind.Placement(p.claim)
	if err == nil {
		p.rules, err = placement.RulesFor(all, p.key.Namespace, own)
	}
	if err != nil {
		return stallf(reasonInvalidPlacement, "%v", err)
	}
	if p.rules.Placed() && p.kind.AuthorsSpec("fleet") {
		return stallf(reasonInvalidPlacement, "XRD %s has a spec.fleet of its own, so its claims cannot be placed", p.xrd.Name)
	}
	return nil
}

func (p *pass) environmentName() string {
	if p.env == nil {
		return ""
	}
	return p.env.Name
}

func (p *pass) recheckIn(wait time.Duration) {
	if wait > 0 && (p.recheck == 0 || wait < p.recheck) {
		p.recheck = wait
	}
}
