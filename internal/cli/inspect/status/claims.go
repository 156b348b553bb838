// Package status gathers the state of claims, spokes, drift, revisions and placement from a hub. It only
// reads. Each result is data for -o, and has a Print method for text. Start at ListClaims.
//
// Where the user may not read cluster-scoped resources, the results come from the report that the hub
// keeps in each claim's status, and may be incomplete.
package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/composition/claimtree"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// Claim is one line of `axle status`.
type Claim struct {
	// Claim is KIND/NAME.
	Claim       string `json:"claim"`
	Namespace   string `json:"namespace"`
	Environment string `json:"environment,omitempty"`
	// Revision is the one that it runs or, during a rollout, is moving to.
	Revision             string               `json:"revision,omitempty"`
	Rollout              fleetv1.RolloutPhase `json:"rollout,omitempty"`
	Copies               *Copies              `json:"copies,omitempty"`
	claimtree.Conditions `json:",inline"`
	// Held is whether an empty render waits for a confirmation, and Retained whether any of its resources is retained.
	Held     bool `json:"held,omitempty"`
	Retained bool `json:"retained,omitempty"`

	claim hubclient.Claim
}

// Copies counts the copies of a placed claim.
type Copies struct {
	Healthy int64 `json:"healthy"`
	Desired int64 `json:"desired"`
}

// Claims are sorted by kind and name, and then in the order of promotion.
type Claims []Claim

// ListClaims returns the claims of a namespace and an Environment, each of which may be "" for all.
func ListClaims(ctx context.Context, h hubclient.Client, namespace, environment string) (Claims, error) {
	all, err := listEnvironments(ctx, h, environment)
	forbidden := apierrors.IsForbidden(err)
	if err != nil && !forbidden {
		return nil, err
	}
	owner, rank := map[string]string{}, map[string]int{}
	for i := range all {
		rank[all[i].Name] = i - len(all)
		for _, listed := range all[i].ClaimNamespaces() {
			owner[listed] = all[i].Name
		}
	}
	found, err := h.VisibleClaims(ctx, namespace)
	claims := Claims{}
	for _, claim := range found {
		in := owner[claim.GetNamespace()]
		if forbidden {
			in = claim.ReportedEnvironment()
		}
		if environment == "" || in == environment {
			claims = append(claims, describeClaim(claim, in))
		}
	}
	slices.SortFunc(claims, func(a, b Claim) int {
		return cmp.Or(cmp.Compare(a.Claim, b.Claim), rank[a.Environment]-rank[b.Environment], cmp.Compare(a.Namespace, b.Namespace))
	})
	return claims, err
}

func describeClaim(claim hubclient.Claim, environment string) Claim {
	u := claim.Unstructured
	c := Claim{
		Claim: claim.Ref(), Namespace: u.GetNamespace(), Environment: environment, Conditions: claimtree.ConditionsOf(u),
		Revision: field.Text(u.Object, "spec", "compositionRevisionRef", "name"),
		Held:     xr.HoldsEmptyRender(u), Retained: xr.Condition(u, fleetv1.Retained).Status == metav1.ConditionTrue, claim: claim,
	}
	if !claim.XRDDefinesStatus("rollout") {
		c.Rollout = fleetv1.RolloutPhase(field.Text(u.Object, "status", "rollout", "phase"))
		c.Revision = cmp.Or(field.Text(u.Object, "status", "rollout", "revision"), c.Revision)
	}
	if desired, placed, _ := unstructured.NestedInt64(u.Object, "status", "placement", "desired"); placed && !claim.XRDDefinesStatus("placement") {
		c.Copies = &Copies{Desired: desired}
		c.Copies.Healthy, _, _ = unstructured.NestedInt64(u.Object, "status", "placement", "healthy")
	}
	if c.Synced == "" {
		c.Message = "waiting for the hub"
	}
	return c
}

// Retained returns what the user may see of the records that match. A record may outlast its claim.
func (cs Claims) Retained(ctx context.Context, h hubclient.Client, f retained.Filter) (Retained, error) {
	claims := make([]hubclient.Claim, len(cs))
	for i := range cs {
		claims[i] = cs[i].claim
	}
	return visibleRecords(ctx, h, f, claims...)
}

// Print prints a table, and below it what is held and retained.
func (cs Claims) Print(p output.Printer, records Retained) {
	footer := notices{retained: records}
	for _, c := range cs {
		if c.Held {
			footer.held = append(footer.held, c.claim)
		}
	}
	cs.printTable(p)
	footer.print(p)
}

func (cs Claims) printTable(p output.Printer) {
	if len(cs) == 0 {
		p.Line("No claims.")
		return
	}
	p.Header("CLAIM", "ENVIRONMENT", "NAMESPACE", "REVISION", "ROLLOUT", "COPIES", "READY", "HEALTHY", "DRIFTED", "MESSAGE")
	for _, c := range cs {
		copies := ""
		if c.Copies != nil {
			copies = fmt.Sprintf("%d/%d", c.Copies.Healthy, c.Copies.Desired)
		}
		p.Row(c.Claim, c.Environment, c.Namespace, c.Revision, output.State(c.Rollout), copies, output.State(c.Ready), output.State(c.Healthy), driftedCell(c.Conditions), c.Message)
	}
}

func driftedCell(c claimtree.Conditions) output.Cell {
	if c.Drifted == metav1.ConditionTrue {
		return output.Warn.Of(c.Drifted)
	}
	return output.Plain.Of(c.Drifted)
}
