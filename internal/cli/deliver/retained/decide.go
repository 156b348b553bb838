package retained

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/cli/hubclient"
)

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

// Pending returns what the decision waits for, or "" once it is carried out. It fails if it never will be.
func (d Decision) Pending(ctx context.Context) (string, error) {
	now, resource := &fleetv1.RetainedResource{}, d.record.Spec.Describe()
	switch err := d.hub.Get(ctx, client.ObjectKeyFromObject(d.record), now); {
	case apierrors.IsNotFound(err):
		return "", d.checkNotTakenBack(ctx)
	case err != nil:
		return "", fmt.Errorf("get RetainedResource %s: %w", d.record.Name, err)
	case now.UID != d.record.UID || !now.Spec.Since.Equal(&d.record.Spec.Since):
		return "", fmt.Errorf("%s was retained anew meanwhile, and this decision does not reach it: see `axle retained`", resource)
	case now.Spec.Action != d.record.Spec.Action:
		return "", fmt.Errorf("someone else has changed the action on %s: see `axle retained`", resource)
	}
	return resource + ": " + recordOf(now).PendingMessage(), nil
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
