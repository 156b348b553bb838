package retainedresource

import (
	"context"
	"strconv"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
)

// askedAs is a record's name in an engine. No Object's name has a slash.
func askedAs(record string) string { return "retained/" + record }

// onSpoke waits for an Object to take the resource back, or has the spoke's engine carry out the action.
func (c *Controller) onSpoke(ctx context.Context, record *fleetv1.RetainedResource) (progress, error) {
	resource := target.Record{Spoke: record.Spec.Spoke, Target: converge.Target(record.Spec.Resource)}
	c.wanted.Add(record.Name, resource.Key())
	var holder target.Holder
	if claim := record.Spec.Claim; claim != nil {
		holder.ClaimNamespace = claim.Namespace
	}
	wants, err := c.h.Targets.Wanting(ctx, resource, holder)
	if err != nil {
		return progress{}, err
	}
	heir := wants.Heir
	if heir != "" {
		c.reported.Add(record.Name, heir)
		if report := c.h.Fleet.View(resource.Spoke, heir).Report; report != nil && report.Current && holds(report, resource) {
			return progress{done: true}, nil
		}
	}
	switch action := record.Spec.Action; {
	case action == "":
		c.stopAsking(record.Name)
		return progress{}, nil
	case action == fleetv1.RetainedDelete && heir != "":
		c.stopAsking(record.Name)
		return progress{waiting: "Object " + heir + " wants it again, so it is not deleted"}, nil
	}
	return c.ask(ctx, record, resource)
}

// holds reports whether a report is about the resource, and not about the Object's target before it.
func holds(report *converge.Report, resource target.Record) bool {
	live := &unstructured.Unstructured{}
	return live.UnmarshalJSON(report.Live) == nil && live.GetKind() == resource.Kind && live.GetName() == resource.Name &&
		(resource.Namespace == "" || live.GetNamespace() == "" || live.GetNamespace() == resource.Namespace)
}

func (c *Controller) ask(ctx context.Context, record *fleetv1.RetainedResource, resource target.Record) (progress, error) {
	hubs, err := c.h.IDs.Get(ctx)
	if err != nil {
		return progress{}, err
	}
	retired := converge.Retired{Target: resource.Target, Removal: converge.Release, Retained: true}
	if record.Spec.Action == fleetv1.RetainedDelete {
		retired.Removal = converge.Delete
	}
	d := converge.Desired{Name: askedAs(record.Name), Hubs: hubs, Retired: []converge.Retired{retired}}
	d.Revision = names.Hash(append([]string{string(record.UID), strconv.FormatInt(record.Generation, 10)}, hubs...)...)
	c.asked.Store(record.Name, resource.Spoke)
	c.reported.Add(record.Name, d.Name)
	c.h.Fleet.Set(resource.Spoke, d)
	switch view := c.h.Fleet.View(resource.Spoke, d.Name); {
	case view.Report != nil && view.Report.Removed:
		return progress{done: true}, nil
	case view.Obstacle != "":
		// Without its spoke a resource is as released as it can be.
		err := c.h.Client.Get(ctx, client.ObjectKey{Name: resource.Spoke}, &spokev1.ProviderConfig{})
		return progress{done: apierrors.IsNotFound(err) && retired.Removal == converge.Release, waiting: view.Obstacle}, client.IgnoreNotFound(err)
	case view.Report != nil && view.Report.Problem != nil:
		return progress{waiting: view.Report.Problem.Message}, nil
	}
	return progress{}, nil
}

func (c *Controller) stopAsking(record string) {
	asked, _ := c.asked.LoadAndDelete(record)
	if spoke, ok := asked.(string); ok {
		c.h.Fleet.Forget(spoke, askedAs(record))
	}
}
