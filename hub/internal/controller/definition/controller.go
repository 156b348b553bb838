// Package definition serves each XRD's kinds, and runs their controllers for as long as it exists.
package definition

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	rbacv1 "k8s.io/api/rbac/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/controller/composite"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
)

// annotationDefinition names the XRD that a CRD or a ClusterRole was made for. It stands in for an
// owner reference, through which garbage collection would take every claim.
const annotationDefinition = keys.StatePrefix + "definition"

const workers = 4

var (
	crdKind  = extv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	roleKind = rbacv1.SchemeGroupVersion.WithKind("ClusterRole")
)

// Options configure XRDs and their composites.
type Options struct {
	// ManageRoles keeps ClusterRoles for each XRD's kinds.
	ManageRoles bool
	Composite   composite.Options
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.BoolVar(&o.ManageRoles, "manage-xrd-roles", false,
		"Keep aggregated ClusterRoles for each XRD: view and edit for its claims, and the hub's own rights. Needs the right to escalate ClusterRoles.")
	o.Composite.AddFlags(flags)
}

// Setup adds the XRD controller to the hub.
func Setup(_ context.Context, h *host.Host, o Options) error {
	scheme := h.Manager.GetScheme()
	if err := errors.Join(v1.AddToScheme(scheme), extv1.AddToScheme(scheme), rbacv1.AddToScheme(scheme)); err != nil {
		return err
	}
	composites, err := composite.NewFactory(h, o.Composite)
	if err != nil {
		return err
	}
	r := &reconciler{
		h: h, manageRoles: o.ManageRoles, composites: composites,
		running: map[string]*controllers{}, userWatches: map[string]userWatch{},
	}
	return h.Manager.Add(manager.RunnableFunc(r.run))
}

// run lasts as long as this replica leads.
func (r *reconciler) run(ctx context.Context) error {
	r.queue = queue.New(queue.Options[string]{Kind: v1.CompositeResourceDefinitionKind, Workers: workers, Reconcile: r.reconcile})
	if err := r.watch(ctx); err != nil && ctx.Err() == nil {
		return err
	}
	r.queue.Run(ctx)
	for name := range r.running {
		r.stop(name)
	}
	r.composites.Close()
	return nil
}

func (r *reconciler) watch(ctx context.Context) error {
	cache := r.h.Manager.GetCache()
	err := changes.Follow(ctx, cache, &v1.CompositeResourceDefinition{}, func(before, after *v1.CompositeResourceDefinition) {
		if after == nil {
			after = before
		}
		r.queue.Add(after.Name)
	})
	if err != nil {
		return err
	}
	made := []schema.GroupVersionKind{crdKind}
	if r.manageRoles {
		made = append(made, roleKind)
	}
	for _, kind := range made {
		err := changes.Follow(ctx, cache, changes.Metadata(kind), func(before, after *metav1.PartialObjectMetadata) {
			if after == nil {
				after = before
			}
			r.waiting.Wake(after.Name, r.queue.Add)
		})
		if err != nil {
			return err
		}
	}
	var all v1.CompositeResourceDefinitionList
	if err := r.h.Client.List(ctx, &all); err != nil {
		return fmt.Errorf("list XRDs: %w", err)
	}
	for i := range all.Items {
		r.queue.Resync(all.Items[i].Name)
	}
	return nil
}
