package doctor

import (
	"context"
	"errors"

	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// checkEmptyRenders finds empty renders, on claims and on the composites that have none.
func (c *checker) checkEmptyRenders(ctx context.Context) error {
	claims, claimsErr := c.Claims(ctx, "")
	subjects, err := c.UnclaimedComposites(ctx)
	for _, claim := range claims {
		subjects = append(subjects, claim.Unstructured)
	}
	for _, u := range subjects {
		if xr.HoldsEmptyRender(u) {
			c.addf(Problem, "correct the change or, if it is meant, run `axle rollout confirm "+hubclient.Argument(u)+"`",
				"%s is held, because a render has turned empty", hubclient.Title(u))
		}
	}
	return errors.Join(claimsErr, err)
}

func (c *checker) checkRetained(ctx context.Context) error {
	records, err := retained.List(ctx, c.Client, retained.Filter{})
	for _, r := range records {
		if r.Action == "" {
			c.addf(Warning, "bring back what wanted it, or run "+r.Commands(), "%s is retained: %s", r.Describe(), r.Explanation())
		} else {
			c.addf(Warning, "clear that cause, and the hub carries on", "%s is still retained, as %s: %s", r.Describe(), r.Name, r.PendingMessage())
		}
	}
	return err
}
