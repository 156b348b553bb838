package packages

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/apis/pkg/v1alpha1"
	"github.com/axle-hub/axle/apis/pkg/v1beta1"
	"github.com/axle-hub/axle/hub/internal/controller/packages/workload"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

const defaultRuntimeConfig = "default"

// A packageRuntime is all that a revision of a Provider or a Function needs before it can run.
type packageRuntime struct {
	workload.Workload
	// caBundle is the certificate of the CA, as PEM.
	caBundle []byte
	// issuedByCrossplane is true while the certificates are still Crossplane's.
	issuedByCrossplane bool
}

// A runner starts and stops the pods of a package's revisions. It lasts for one reconcile.
type runner struct {
	*packageState
	all        inventory
	resolver   imageResolver
	configs    client.Reader
	issuer     *certificateIssuer
	installed  *installedCache
	grantRoles bool

	// started names the Deployments that should exist, all of which are in the package namespace.
	started []string
	// endpoint is where the active revision of a Function serves.
	endpoint string
}

// prepare reads a revision's runtime configs and issues its certificates. It returns nil for a Configuration.
func (r *runner) prepare(ctx context.Context, revision pkgv1.Revision) (*packageRuntime, error) {
	spec := r.pkg.GetRuntime()
	if spec == nil {
		return nil, nil
	}
	contents := cmp.Or(revision.GetSpec().Contents, &pkgv1.Contents{})
	image := r.resolver.runtimeImage(revision.GetSpec())
	rt := &packageRuntime{Workload: workload.Workload{
		Kind: r.Kind, Package: r.Name, Revision: revision.GetName(), Namespace: r.installed.namespace,
		Owner: controllerRef(r.revisionKind(), revision), Title: contents.Name, Image: image,
		PullPolicy: r.pkg.GetSpec().PackagePullPolicy, PullSecrets: r.resolver.pullSecrets(r.pkg.GetSpec(), image),
	}}
	if ref := spec.RuntimeConfigRef; ref != nil {
		var config v1beta1.DeploymentRuntimeConfig
		err := r.configs.Get(ctx, client.ObjectKey{Name: ref.Name}, &config)
		if err != nil && (!apierrors.IsNotFound(err) || ref.Name != defaultRuntimeConfig) {
			return nil, fmt.Errorf("read spec.runtimeConfigRef: %w", err)
		}
		rt.Config = config.Spec
	}
	if ref := spec.ControllerConfigRef; ref != nil {
		rt.ControllerConfig = &v1alpha1.ControllerConfig{}
		if err := r.configs.Get(ctx, client.ObjectKey{Name: ref.Name}, rt.ControllerConfig); err != nil {
			return nil, fmt.Errorf("read spec.controllerConfigRef: %w", err)
		}
	}
	return rt, r.issuer.issue(ctx, r.packageState, rt)
}

// run keeps an active revision's Deployment and Service in place, and returns its health.
func (r *runner) run(ctx context.Context, revision pkgv1.Revision, rt *packageRuntime) error {
	if r.Kind == pkgv1.KindFunction {
		r.endpoint = rt.Endpoint()
	}
	if revision.GetSpec().Contents == nil {
		// Until the image has been pulled, the Deployment that Crossplane made can only be watched.
		deployment, err := r.deploymentOf(ctx, revision)
		if err != nil {
			return err
		}
		if deployment == nil {
			return blocked.Waitingf("%s %s has no Deployment", r.revisionKind(), revision.GetName())
		}
		r.started = append(r.started, deployment.Name)
		return checkAvailable(deployment)
	}
	deployment, err := r.start(ctx, revision, rt)
	if err != nil {
		return err
	}
	if err := r.ensure(ctx, rt.Service()); err != nil {
		return err
	}
	return checkAvailable(deployment)
}

// start applies a revision's account, roles and Deployment, and returns the Deployment as it is now.
func (r *runner) start(ctx context.Context, revision pkgv1.Revision, rt *packageRuntime) (*appsv1.Deployment, error) {
	deployment, account, err := rt.Deployment()
	if err != nil {
		return nil, err
	}
	var rights []client.Object
	if account != nil {
		rights = append(rights, account)
	}
	if r.Kind == pkgv1.KindProvider && r.grantRoles {
		for _, role := range rt.Roles(crdsOf(revision), familyCRDs(r.key, revision, r.all, r.resolver)) {
			rights = append(rights, role)
		}
		rights = append(rights, rt.Binding(deployment.Spec.Template.Spec.ServiceAccountName))
	}
	for _, object := range rights {
		if err := r.ensure(ctx, object); err != nil {
			return nil, err
		}
	}

	live := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name}}
	if err := r.installed.getWorkload(ctx, live); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// A selector cannot change. So the revision's own Deployment keeps the one that it has, and that of
	// another revision is deleted, as is needed when a runtime config gives them all one name.
	switch {
	case live.UID == "":
	case runsRevision(live, revision):
		deployment.Spec.Selector = live.Spec.Selector
		maps.Copy(deployment.Spec.Template.Labels, live.Spec.Selector.MatchLabels)
	case r.ownsThroughRevision(live):
		if err := r.deleteDeployment(ctx, live); err != nil {
			return nil, err
		}
	}
	r.started = append(r.started, deployment.Name)
	if kept, err := r.keepInherited(ctx, deployment, live, rt); kept || err != nil {
		return live, err
	}
	if err := r.ensure(ctx, deployment); err != nil {
		return nil, err
	}
	return live, r.installed.getWorkload(ctx, live)
}

func runsRevision(d *appsv1.Deployment, revision pkgv1.Revision) bool {
	return d.Spec.Selector.MatchLabels[workload.LabelRevision] == revision.GetName()
}

// deploymentOf returns a revision's Deployment, or nil.
func (r *runner) deploymentOf(ctx context.Context, revision pkgv1.Revision) (*appsv1.Deployment, error) {
	all, err := r.installed.deployments(ctx, r.packageState)
	for i := range all {
		if runsRevision(&all[i], revision) {
			return &all[i], nil
		}
	}
	return nil, err
}

// stop deletes a revision's Deployment, if it has one.
func (r *runner) stop(ctx context.Context, revision pkgv1.Revision) error {
	d, err := r.deploymentOf(ctx, revision)
	if d == nil {
		return err
	}
	return r.deleteDeployment(ctx, d)
}

// stopOthers deletes the Deployments of revisions that are neither active nor on trial.
func (r *runner) stopOthers(ctx context.Context) error {
	all, err := r.installed.deployments(ctx, r.packageState)
	for _, d := range all {
		if !slices.Contains(r.started, d.Name) && d.DeletionTimestamp == nil {
			if err := r.deleteDeployment(ctx, &d); err != nil {
				return err
			}
		}
	}
	return err
}

func (r *runner) deleteDeployment(ctx context.Context, d *appsv1.Deployment) error {
	if err := r.installed.client.Delete(ctx, d, client.Preconditions{UID: &d.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete Deployment %s/%s: %w", d.Namespace, d.Name, err)
	}
	return r.installed.await(ctx, d, func(cached client.Object, found bool) bool { return !found || cached.GetUID() != d.UID })
}
