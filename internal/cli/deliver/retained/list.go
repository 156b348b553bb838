// Package retained lists the resources that a hub retains, and carries people's decisions to it.
package retained

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/cli/table"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A Record is one retained resource.
type Record struct {
	Name                         string `json:"name"`
	fleetv1.RetainedResourceSpec `json:",inline"`
	// Obstacle says why the action has not been carried out.
	Obstacle string `json:"obstacle,omitempty"`
}

// Records are sorted by age, the oldest first.
type Records []Record

// A Filter narrows a list. An empty field matches all.
type Filter struct {
	// Namespace is that of the claim.
	Namespace, Environment, Spoke string
}

func (f Filter) matches(r Record) bool {
	return (f.Namespace == "" || r.Claim != nil && r.Claim.Namespace == f.Namespace) &&
		(f.Environment == "" || r.Environment == f.Environment) && (f.Spoke == "" || r.Spoke == f.Spoke)
}

// List returns the records that match.
func List(ctx context.Context, h lookup.Client, f Filter) (Records, error) {
	// A kind that is not served lists as empty, and "nothing is retained" must not be said of the wrong cluster.
	if _, err := h.RESTMapper().RESTMapping(lookup.RetainedKind.GroupKind()); err != nil {
		return nil, err
	}
	all, err := h.Retained(ctx)
	records := Records{}
	for i := range all {
		if r := recordOf(&all[i]); f.matches(r) {
			records = append(records, r)
		}
	}
	slices.SortStableFunc(records, func(a, b Record) int { return a.Since.Compare(b.Since.Time) })
	return records, err
}

func recordOf(resource *fleetv1.RetainedResource) Record {
	r := Record{Name: resource.Name, RetainedResourceSpec: resource.Spec}
	c := meta.FindStatusCondition(resource.Status.Conditions, keys.Synced)
	if c != nil && c.Status == metav1.ConditionFalse && (c.ObservedGeneration == 0 || c.ObservedGeneration == resource.Generation) {
		r.Obstacle = cmp.Or(c.Message, c.Reason)
	}
	return r
}

// BelongsTo reports whether the resource was composed for the claim.
func (r Record) BelongsTo(claim lookup.Claim) bool {
	return r.Claim != nil && r.Claim.Kind == claim.GetKind() && r.Claim.Namespace == claim.GetNamespace() && r.Claim.Name == claim.GetName() &&
		path.Dir(r.Claim.APIVersion) == claim.GroupVersionKind().Group
}

var causes = map[deletion.Cause]string{
	deletion.LeftRender:       "it left the render",
	deletion.LeftFolder:       "it left its Source's folder",
	deletion.TargetChanged:    "its Object names another resource now",
	deletion.NamespaceDeleted: "its claim's namespace was deleted",
	deletion.Moved:            "its copy moved to another spoke",
}

// Explanation says why the resource was let go, and why it was not deleted.
func (r Record) Explanation() string {
	return cmp.Or(causes[deletion.Cause(r.Cause)], r.Cause) + ", and " + r.Data
}

// Commands gives the two ways to settle the record.
func (r Record) Commands() string {
	return fmt.Sprintf("`axle retained delete %[1]s` or `axle retained release %[1]s`", r.Name)
}

// PendingMessage says what a decision waits for, or is empty if none was made.
func (r Record) PendingMessage() string {
	if r.Action == "" {
		return ""
	}
	return fmt.Sprintf("the %s waits: %s", strings.ToLower(string(r.Action)), cmp.Or(r.Obstacle, "the hub has not carried it out yet"))
}

// Print prints a table.
func (rs Records) Print(s table.Printer) {
	if len(rs) == 0 {
		s.Line("Nothing is retained.")
		return
	}
	s.Header("NAME", "RESOURCE", "SPOKE", "CLAIM", "AGE", "MESSAGE")
	for _, r := range rs {
		claim, message := "", table.Plain.Of(r.Explanation())
		if r.Claim != nil {
			claim = r.Claim.Namespace + "/" + r.Claim.Name
		}
		if pending := r.PendingMessage(); pending != "" {
			message = table.Warn.Of(pending)
		}
		s.Row(r.Name, r.Resource, r.Spoke, claim, duration.HumanDuration(time.Since(r.Since.Time)), message)
	}
}
