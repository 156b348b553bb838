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

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/duration"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/fate"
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

// A Decision is an action that has been set on a RetainedResource, and that the hub has yet to carry out.
type Decision struct {
	hub    hubclient.Client
	record *fleetv1.RetainedResource
}

// Decide reads a record, and sets its action unless the record has changed since. The resource may
// have been taken back and retained again by then, with data that nobody has looked at.
func Decide(ctx context.Context, h hubclient.Client, name string, action fleetv1.RetainedAction) (Decision, error) {
	record := &fleetv1.RetainedResource{}
	err := h.Get(ctx, client.ObjectKey{Name: name}, record)
	if err == nil && record.Spec.Action != action {
		read := record.DeepCopy()
		record.Spec.Action = action
		err = h.Patch(ctx, record, client.MergeFromWithOptions(read, client.MergeFromWithOptimisticLock{}))
	}
	switch {
	case apierrors.IsNotFound(err):
		return Decision{}, fmt.Errorf("nothing is retained under the name %s: see `axle retained`", name)
	case apierrors.IsConflict(err):
		return Decision{}, fmt.Errorf("RetainedResource %s changed while it was read, and nothing was done: see `axle retained`", name)
	case err != nil:
		return Decision{}, fmt.Errorf("set the action of RetainedResource %s: %w", name, err)
	}
	return Decision{h, record}, nil
}

// Pending returns what the decision waits for, or nothing once it is carried out. It fails if it never will be.
func (d Decision) Pending(ctx context.Context) ([]string, error) {
	now, resource := &fleetv1.RetainedResource{}, d.record.Spec.Describe()
	switch err := d.hub.Get(ctx, client.ObjectKeyFromObject(d.record), now); {
	case apierrors.IsNotFound(err):
		return nil, d.checkNotTakenBack(ctx)
	case err != nil:
		return nil, fmt.Errorf("get RetainedResource %s: %w", d.record.Name, err)
	case now.UID != d.record.UID || !now.Spec.Since.Equal(&d.record.Spec.Since):
		return nil, fmt.Errorf("%s was retained anew meanwhile, and this decision does not reach it: see `axle retained`", resource)
	case now.Spec.Action != d.record.Spec.Action:
		return nil, fmt.Errorf("someone else has changed the action on %s: see `axle retained`", resource)
	}
	return []string{resource + ": " + recordOf(now).PendingMessage()}, nil
}

// checkNotTakenBack looks for a holder, because a record also goes when its resource is wanted again.
func (d Decision) checkNotTakenBack(ctx context.Context) error {
	holder, err := d.findHolder(ctx)
	switch {
	case apierrors.IsForbidden(err):
		return nil // The user may not look for a holder, so the missing record counts as success.
	case err != nil || holder == "":
		return err
	}
	return fmt.Errorf("the record of %s is gone, but %s wants the resource again and may have taken it back first", d.record.Spec.Describe(), holder)
}

func (d Decision) findHolder(ctx context.Context) (string, error) {
	spoke, r := d.record.Spec.Spoke, d.record.Spec.Resource
	if spoke != "" {
		objects, err := fate.ReadObjects(ctx, d.hub)
		if err != nil {
			return "", err
		}
		environments, err := d.hub.Environments(ctx)
		fenced := func(o fate.Object) bool {
			claim := d.record.Spec.Claim
			return claim != nil && fate.Fenced(environments, claim.Namespace, o.ClaimNamespace())
		}
		if holders := objects.OtherHolders(fate.KeyOf(spoke, r), fenced); err == nil && len(holders) > 0 {
			return holders[0].String(), nil
		}
		return "", err
	}
	live, err := d.hub.Read(ctx, schema.FromAPIVersionAndKind(r.APIVersion, r.Kind), client.ObjectKey{Namespace: r.Namespace, Name: r.Name})
	switch {
	case live == nil || live.GetDeletionTimestamp() != nil:
		return "", err
	case live.GetAnnotations()[fleetv1.AnnotationSource] != "":
		return "Source " + live.GetAnnotations()[fleetv1.AnnotationSource], nil
	case live.GetLabels()[keys.LabelComposite] != "":
		return "composite " + live.GetLabels()[keys.LabelComposite], nil
	}
	return "", nil
}

// DoneMessage says what a decision that was carried out has done.
func (d Decision) DoneMessage() string {
	if d.record.Spec.Action == fleetv1.RetainedDelete {
		return d.record.Spec.Describe() + " is deleted"
	}
	return d.record.Spec.Describe() + " is released: it stays, and Axle no longer manages it"
}
