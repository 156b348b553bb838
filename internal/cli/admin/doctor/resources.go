package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	bitnamiv1 "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/xr"
)

const (
	// ignoredAfter is how long the hub may take to set a condition, and stuckAfter how long a deletion may take.
	ignoredAfter = 2 * time.Minute
	stuckAfter   = 5 * time.Minute
)

// A conditionRule is a condition that should not be False. In its fix, NAME and NAMESPACE stand for the resource's.
type conditionRule struct {
	condition string
	severity  Severity
	fix       string
}

func (c *checker) checkResource(u *unstructured.Unstructured, rules ...conditionRule) {
	c.findings = append(c.findings, checkConditions(u, c.now, rules)...)
}

// checkConditions reports the first rule that the resource breaks, since later ones tend to follow from
// it. The first rule's condition must be one that the hub always sets.
func checkConditions(u *unstructured.Unstructured, now time.Time, rules []conditionRule) []Finding {
	subject := hubclient.Title(u)
	if deleted := u.GetDeletionTimestamp(); deleted != nil {
		if now.Sub(deleted.Time) <= stuckAfter {
			return nil
		}
		message := fmt.Sprintf("%s has been in deletion since %s, held by %s", subject, deleted.UTC().Format(time.RFC3339), strings.Join(u.GetFinalizers(), ", "))
		return []Finding{{Warning, message, "clear what its conditions name; for a cluster that is gone for good, run `axle spoke remove --orphan`"}}
	}
	for _, r := range rules {
		if condition := xr.Condition(u, r.condition); condition.Status == metav1.ConditionFalse {
			fix := strings.NewReplacer("NAMESPACE", u.GetNamespace(), "NAME", u.GetName()).Replace(r.fix)
			return []Finding{{r.severity, fmt.Sprintf("%s is not %s: %s", subject, condition.Type, cmp.Or(condition.Message, condition.Reason)), fix}}
		}
	}
	if xr.Condition(u, rules[0].condition).Status == "" && now.Sub(lastEdit(u)) > ignoredAfter {
		return []Finding{{Problem, "the hub has not acted on " + subject, fixHub}}
	}
	return nil
}

func lastEdit(u *unstructured.Unstructured) time.Time {
	last := u.GetCreationTimestamp().Time
	for _, entry := range u.GetManagedFields() {
		if entry.Subresource == "" && entry.Time != nil && entry.Time.After(last) {
			last = entry.Time.Time
		}
	}
	return last
}

func (c *checker) checkKind(ctx context.Context, kind schema.GroupVersionKind, rules ...conditionRule) error {
	return c.ForEach(ctx, kind, func(u *unstructured.Unstructured) error {
		c.checkResource(u, rules...)
		return nil
	})
}

func (c *checker) checkSealedSecrets(ctx context.Context) error {
	return c.checkKind(ctx, bitnamiv1.GroupVersion.WithKind(bitnamiv1.SealedSecretKind),
		conditionRule{keys.Synced, Problem, "seal it again with `axle seal`, or bring back its key with `axle keys import`"})
}

func (c *checker) checkSpokes(ctx context.Context) error {
	return c.ForEach(ctx, spokev1.ProviderConfigKind, func(u *unstructured.Unstructured) error {
		const fixAgent = "read the log of axle-agent on that cluster; if it has not joined, give it a token from `axle spoke token NAME`"
		if field.Text(u.Object, "spec", "credentials", "source") == string(spokev1.SourceAgent) {
			c.checkResource(u, conditionRule{keys.Reachable, Problem, fixAgent})
			return nil
		}
		c.checkResource(u,
			conditionRule{keys.Reachable, Problem, "check that its Secret holds a working kubeconfig, with an address that the hub can reach"},
			conditionRule{keys.Synced, Warning, "put working credentials in its Secret before the hub restarts and loses the old ones"},
			conditionRule{keys.AgentConnected, Warning, fixAgent},
		)
		return nil
	})
}

func (c *checker) checkEnvironments(ctx context.Context) error {
	return c.ForEach(ctx, fleetv1.GroupVersion.WithKind("Environment"), func(u *unstructured.Unstructured) error {
		c.checkResource(u, conditionRule{keys.Ready, Problem, "correct that field with `kubectl edit environment NAME`"})
		spokes, _, _ := unstructured.NestedInt64(u.Object, "status", "spokes")
		if spokes == 0 && xr.Condition(u, keys.Ready).Status == metav1.ConditionTrue {
			c.addf(Warning, "label a ProviderConfig to match its spec.spokes", "Environment %s has no spoke", u.GetName())
		}
		return nil
	})
}

func (c *checker) checkPackages(ctx context.Context) error {
	err := c.checkPackageRights(ctx)
	for _, kind := range []pkgv1.Kind{pkgv1.KindConfiguration, pkgv1.KindProvider, pkgv1.KindFunction} {
		err = errors.Join(err, c.checkKind(ctx, pkgv1.GroupVersion.WithKind(string(kind)),
			conditionRule{pkgv1.Installed, Problem, "check its spec.package and its pull secrets"},
			conditionRule{pkgv1.Healthy, Problem, "check its dependencies, and its pods in the packages' namespace"}))
	}
	return err
}

func (c *checker) checkDefinitions(ctx context.Context) error {
	const fix = "do what the message says, or correct it; `axle validate` on its file names the line of a fault"
	return errors.Join(
		c.checkKind(ctx, xpv1.GroupVersion.WithKind(xpv1.CompositeResourceDefinitionKind),
			conditionRule{"Established", Problem, fix}, conditionRule{"Offered", Problem, fix}),
		c.checkKind(ctx, xpv1.GroupVersion.WithKind(xpv1.CompositionKind), conditionRule{keys.Ready, Problem, fix}),
	)
}

func (c *checker) checkSources(ctx context.Context) error {
	return c.checkKind(ctx, fleetv1.GroupVersion.WithKind("Source"),
		conditionRule{keys.Synced, Problem, "correct the repository or its credentials, and run `axle source sync NAME`"})
}

func (c *checker) checkClaims(ctx context.Context) error {
	claims, err := c.Claims(ctx, "")
	for _, claim := range claims {
		if xr.HoldsEmptyRender(claim.Unstructured) {
			continue // It has a check of its own.
		}
		command := func(verb string) string { return fmt.Sprintf("`axle %s %s -n NAMESPACE`", verb, claim.Ref()) }
		cause := "start from the root cause that " + command("tree") + " marks"
		synced := conditionRule{keys.Synced, Problem, cause}
		if xr.Condition(claim.Unstructured, keys.Stalled).Reason == fleetv1.ReasonRolloutUndone {
			synced.fix = "correct the change, or run " + command("rollout retry")
		}
		c.checkResource(claim.Unstructured, synced, conditionRule{fleetv1.Placed, Warning, "see each spoke's refusal with " + command("explain")}, conditionRule{keys.Healthy, Warning, cause})
	}
	return err
}

// checkObjects skips a claim's Objects, since the claim reports their problems, unless they are being deleted.
// An Object that another hub stalls is always named, since the fix is on the spoke and not in the claim.
func (c *checker) checkObjects(ctx context.Context) error {
	return c.ForEach(ctx, objectv1.ObjectKind, func(u *unstructured.Unstructured) error {
		switch synced := xr.Condition(u, keys.Synced); {
		case synced.Reason == keys.ReasonHeldByAnotherHub:
			spoke := hubclient.SpokeOfObject(u)
			c.addf(Problem, "stop the other hub from delivering to that spoke, and run `axle spoke reclaim "+spoke+"`",
				"%s is stalled by another hub: %s", hubclient.Title(u), synced.Message)
		case u.GetLabels()[keys.LabelClaimName] == "" || u.GetDeletionTimestamp() != nil:
			c.checkResource(u, conditionRule{keys.Synced, Problem, "correct its manifest, or the spoke's rights or ProviderConfig"},
				conditionRule{keys.Healthy, Warning, "look at its resource on the spoke"})
		}
		return nil
	})
}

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
