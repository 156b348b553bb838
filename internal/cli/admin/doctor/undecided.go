package doctor

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// checkEmptyRenders finds empty renders, on claims and on the composites that have none.
func (e *checker) checkEmptyRenders(ctx context.Context) error {
	claims, claimsErr := e.Claims(ctx, "")
	subjects, err := e.UnclaimedComposites(ctx)
	for _, claim := range claims {
		subjects = append(subjects, claim.Unstructured)
	}
	for _, u := range subjects {
		if xr.HoldsEmptyRender(u) {
			e.findHeld(u)
		}
	}
	return errors.Join(claimsErr, err)
}

func (e *checker) findHeld(u *unstructured.Unstructured) {
	e.addf(Problem, "correct the change or, if it is meant, run `axle rollout confirm "+lookup.Argument(u)+"`",
		"%s is held, because a render has turned empty", titleOf(u))
}

func (e *checker) checkRetained(ctx context.Context) error {
	records, err := retained.List(ctx, e.Client, retained.Filter{})
	for _, r := range records {
		if r.Action == "" {
			e.addf(Warning, "bring back what wanted it, or run "+r.Commands(), "%s is retained: %s", r.Describe(), r.Explanation())
		} else {
			e.addf(Warning, "clear that cause, and the hub carries on", "%s is still retained, as %s: %s", r.Describe(), r.Name, r.PendingMessage())
		}
	}
	return err
}
