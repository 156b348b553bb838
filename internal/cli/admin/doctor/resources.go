package doctor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	bitnamiv1alpha1 "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	kubernetesv1alpha2 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/composition/xr"
)

const (
	// A resource is ignored if the hub has said nothing of it for so long, and stuck if its deletion has lasted so long.
	ignoredAfter = 2 * time.Minute
	stuckAfter   = 5 * time.Minute
)

// A conditionRule is a condition that should not be False. In its mend, NAME and NAMESPACE stand for the resource's.
type conditionRule struct {
	condition string
	severity  Severity
	fix      string
}

// checkResource reports the first rule that the resource breaks, since later ones tend to follow from it.
// The first rule's condition is one that the hub always sets.
func (e *checker) checkResource(u *unstructured.Unstructured, rules ...conditionRule) {
	subject := titleOf(u)
	if deleted := u.GetDeletionTimestamp(); deleted != nil {
		if e.now.Sub(deleted.Time) > stuckAfter {
			e.addf(Warning, "clear what its conditions name; for a cluster that is gone for good, run `axle spoke remove --orphan`",
				"%s has been in deletion since %s, held by %s", subject, deleted.UTC().Format(time.RFC3339), strings.Join(u.GetFinalizers(), ", "))
		}
		return
	}
	for _, r := range rules {
		if c := xr.Condition(u, r.condition); c.Status == metav1.ConditionFalse {
			mend := strings.NewReplacer("NAMESPACE", u.GetNamespace(), "NAME", u.GetName()).Replace(r.fix)
			e.addf(r.severity, mend, "%s is not %s: %s", subject, c.Type, cmp.Or(c.Message, c.Reason))
			return
		}
	}
	if xr.Condition(u, rules[0].condition).Status == "" && e.now.Sub(lastEdit(u)) > ignoredAfter {
		e.addf(Problem, fixHub, "the hub has not acted on %s", subject)
	}
}

func titleOf(u *unstructured.Unstructured) string {
	return u.GetKind() + " " + path.Join(u.GetNamespace(), u.GetName())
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

func (e *checker) checkKind(ctx context.Context, kind schema.GroupVersionKind, rules ...conditionRule) error {
	return e.ForEach(ctx, kind, func(u *unstructured.Unstructured) error {
		e.checkResource(u, rules...)
		return nil
	})
}

func (e *checker) checkSealedSecrets(ctx context.Context) error {
	return e.checkKind(ctx, bitnamiv1alpha1.GroupVersion.WithKind(bitnamiv1alpha1.SealedSecretKind),
		conditionRule{keys.Synced, Problem, "seal it again with `axle seal`, or bring back its key with `axle keys import`"})
}

func (e *checker) checkSpokes(ctx context.Context) error {
	return e.ForEach(ctx, kubernetesv1alpha1.ProviderConfigKind, func(u *unstructured.Unstructured) error {
		const mendAgent = "read the log of axle-agent on that cluster; if it has not joined, give it a token from `axle spoke token NAME`"
		if lookup.Text(u, "spec", "credentials", "source") == string(kubernetesv1alpha1.SourceAgent) {
			e.checkResource(u, conditionRule{keys.Reachable, Problem, mendAgent})
			return nil
		}
		e.checkResource(u,
			conditionRule{keys.Reachable, Problem, "check that its Secret holds a working kubeconfig, with an address that the hub can reach"},
			conditionRule{keys.Synced, Warning, "put working credentials in its Secret before the hub restarts and loses the old ones"},
			conditionRule{keys.AgentConnected, Warning, mendAgent},
		)
		return nil
	})
}

func (e *checker) checkEnvironments(ctx context.Context) error {
	return e.ForEach(ctx, fleetv1alpha1.GroupVersion.WithKind("Environment"), func(u *unstructured.Unstructured) error {
		e.checkResource(u, conditionRule{keys.Ready, Problem, "correct that field with `kubectl edit environment NAME`"})
		spokes, _, _ := unstructured.NestedInt64(u.Object, "status", "spokes")
		if spokes == 0 && xr.Condition(u, keys.Ready).Status == metav1.ConditionTrue {
			e.addf(Warning, "label a ProviderConfig to match its spec.spokes", "Environment %s has no spoke", u.GetName())
		}
		return nil
	})
}

func (e *checker) checkPackages(ctx context.Context) (err error) {
	for _, kind := range []pkgv1.Kind{pkgv1.KindConfiguration, pkgv1.KindProvider, pkgv1.KindFunction} {
		err = errors.Join(err, e.checkKind(ctx, pkgv1.GroupVersion.WithKind(string(kind)),
			conditionRule{pkgv1.Installed, Problem, "check its spec.package and its pull secrets"},
			conditionRule{pkgv1.Healthy, Problem, "check its dependencies, and its pods in the hub's namespace"}))
	}
	return err
}

func (e *checker) checkDefinitions(ctx context.Context) error {
	const mend = "do what the message says, or correct it; `axle validate` on its file names the line of a fault"
	return errors.Join(
		e.checkKind(ctx, apiextensionsv1.GroupVersion.WithKind(apiextensionsv1.CompositeResourceDefinitionKind),
			conditionRule{"Established", Problem, mend}, conditionRule{"Offered", Problem, mend}),
		e.checkKind(ctx, apiextensionsv1.GroupVersion.WithKind(apiextensionsv1.CompositionKind), conditionRule{keys.Ready, Problem, mend}),
	)
}

func (e *checker) checkSources(ctx context.Context) error {
	return e.checkKind(ctx, fleetv1alpha1.GroupVersion.WithKind("Source"),
		conditionRule{keys.Synced, Problem, "correct the repository or its credentials, and run `axle source sync NAME`"})
}

func (e *checker) checkClaims(ctx context.Context) error {
	claims, err := e.Claims(ctx, "")
	for _, claim := range claims {
		if xr.HoldsEmptyRender(claim.Unstructured) {
			continue // It has a check of its own.
		}
		command := func(verb string) string { return fmt.Sprintf("`axle %s %s -n NAMESPACE`", verb, claim.Ref()) }
		cause := "start from the root cause that " + command("tree") + " marks"
		synced := conditionRule{keys.Synced, Problem, cause}
		if xr.Condition(claim.Unstructured, keys.Stalled).Reason == fleetv1alpha1.ReasonRolloutUndone {
			synced.fix = "correct the change, or run " + command("rollout retry")
		}
		e.checkResource(claim.Unstructured, synced, conditionRule{fleetv1alpha1.Placed, Warning, "see each spoke's refusal with " + command("explain")}, conditionRule{keys.Healthy, Warning, cause})
	}
	return err
}

// checkObjects leaves those of a claim to the claim, which states their trouble, unless it is gone. Another
// hub is mended on the spoke and not in the claim, so each Object that it stalls is named.
func (e *checker) checkObjects(ctx context.Context) error {
	return e.ForEach(ctx, kubernetesv1alpha2.ObjectKind, func(u *unstructured.Unstructured) error {
		switch synced := xr.Condition(u, keys.Synced); {
		case synced.Reason == keys.ReasonHeldByAnotherHub:
			spoke := cmp.Or(lookup.Text(u, "spec", "providerConfigRef", "name"), "default")
			e.addf(Problem, "stop the other hub from delivering to that spoke, and run `axle spoke reclaim "+spoke+"`",
				"%s is stalled by another hub: %s", titleOf(u), synced.Message)
		case u.GetLabels()[keys.LabelClaimName] == "" || u.GetDeletionTimestamp() != nil:
			e.checkResource(u, conditionRule{keys.Synced, Problem, "correct its manifest, or the spoke's rights or ProviderConfig"},
				conditionRule{keys.Healthy, Warning, "look at its resource on the spoke"})
		}
		return nil
	})
}
