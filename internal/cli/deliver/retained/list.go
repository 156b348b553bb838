// Package retained lists the resources that a hub retains because they hold data (List), and
// asks the hub to delete or release one (Decide).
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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/duration"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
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
func List(ctx context.Context, h hubclient.Client, f Filter) (Records, error) {
	// ForEach treats a kind that is not served as empty. A cluster that is no hub must give an error instead.
	kind := fleetv1.GroupVersion.WithKind("RetainedResource")
	if _, err := h.RESTMapper().RESTMapping(kind.GroupKind()); err != nil {
		return nil, err
	}
	records := Records{}
	err := h.ForEach(ctx, kind, func(u *unstructured.Unstructured) error {
		var resource fleetv1.RetainedResource
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &resource); err != nil {
			return fmt.Errorf("read RetainedResource %s: %w", u.GetName(), err)
		}
		if r := recordOf(&resource); f.matches(r) {
			records = append(records, r)
		}
		return nil
	})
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
func (r Record) BelongsTo(claim hubclient.Claim) bool {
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

// Commands returns the commands that delete and release the resource.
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
func (rs Records) Print(p output.Printer) {
	if len(rs) == 0 {
		p.Line("Nothing is retained.")
		return
	}
	p.Header("NAME", "RESOURCE", "SPOKE", "CLAIM", "AGE", "MESSAGE")
	for _, r := range rs {
		claim, message := "", output.Plain.Of(r.Explanation())
		if r.Claim != nil {
			claim = r.Claim.Namespace + "/" + r.Claim.Name
		}
		if pending := r.PendingMessage(); pending != "" {
			message = output.Warn.Of(pending)
		}
		p.Row(r.Name, r.Resource, r.Spoke, claim, duration.HumanDuration(time.Since(r.Since.Time)), message)
	}
}
