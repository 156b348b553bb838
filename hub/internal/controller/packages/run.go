package packages

import (
	"context"
	"fmt"
	"maps"
	"path"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/controller/packages/workload"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// run holds the active revision's Deployment and Service in place, and returns its health.
func (p *pass) run(ctx context.Context, revision pkgv1.Revision, at *site) error {
	if p.Kind == pkgv1.KindFunction {
		p.endpoint = at.Endpoint()
	}
	if revision.GetSpec().Contents == nil {
		// Without the image, what Crossplane started can only be watched.
		deployment, err := p.deploymentOf(ctx, revision)
		if err != nil {
			return err
		}
		if deployment == nil {
			return waitingf("%sRevision %s has no Deployment", p.Kind, revision.GetName())
		}
		p.running = append(p.running, deployment.Name)
		return availability(deployment)
	}
	deployment, err := p.start(ctx, revision, at)
	if err != nil {
		return err
	}
	if err := p.ensure(ctx, at.Service()); err != nil {
		return err
	}
	return availability(deployment)
}

// runTrial starts a revision beside the active one, and returns nil once it has stayed up.
func (p *pass) runTrial(ctx context.Context, revision pkgv1.Revision, at *site) error {
	started, err := p.deploymentOf(ctx, revision)
	if err != nil {
		return err
	}
	if started == nil {
		if err := p.rehearse(ctx, revision, at); err != nil {
			return err
		}
		if _, err := p.writeObjects(ctx, revision, at, newCRDsOnly); err != nil {
			return err
		}
	}
	at.Trial = true
	deployment, err := p.start(ctx, revision, at)
	if err != nil {
		return err
	}
	if err := availability(deployment); err != nil || p.rehearsed == revision {
		return err
	}
	return p.rehearse(ctx, revision, at) // The cluster may have changed during the trial.
}

// start makes sure of the revision's rights and its Deployment, and returns the latter as it is now.
func (p *pass) start(ctx context.Context, revision pkgv1.Revision, at *site) (*appsv1.Deployment, error) {
	deployment, account, err := at.Deployment()
	if err != nil {
		return nil, err
	}
	if account != nil {
		if err := p.ensure(ctx, account); err != nil {
			return nil, err
		}
	}
	if err := p.grant(ctx, revision, at, deployment.Spec.Template.Spec.ServiceAccountName); err != nil {
		return nil, err
	}

	live := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Namespace: deployment.Namespace, Name: deployment.Name}}
	if err := p.readWorkload(ctx, live); client.IgnoreNotFound(err) != nil {
		return nil, err
	}
	// A selector cannot change. It has to when the runtime config fixes the name across revisions.
	switch {
	case live.UID == "":
	case live.Spec.Selector.MatchLabels[workload.LabelRevision] == at.Revision:
		deployment.Spec.Selector = live.Spec.Selector
		maps.Copy(deployment.Spec.Template.Labels, live.Spec.Selector.MatchLabels)
	case p.ownsThroughRevision(live):
		if err := p.stop(ctx, live); err != nil {
			return nil, err
		}
	}
	p.running = append(p.running, deployment.Name)
	if inherited, err := p.leaveInherited(ctx, deployment, live, at); inherited || err != nil {
		return live, err
	}
	if err := p.ensure(ctx, deployment); err != nil {
		return nil, err
	}
	return live, p.readWorkload(ctx, live)
}

// grant gives a provider the use of its own kinds, and those of its family.
func (p *pass) grant(ctx context.Context, revision pkgv1.Revision, at *site, account string) error {
	if p.Kind != pkgv1.KindProvider || !p.options.GrantRoles {
		return nil
	}
	routes, err := p.routes(ctx)
	if err != nil {
		return err
	}
	// Any package can claim a family, so its members must also share a registry and an organisation.
	family := func(r pkgv1.Revision) string {
		if r == nil || r.GetSpec().Contents == nil || r.GetSpec().Contents.Family == "" {
			return ""
		}
		return path.Dir(routes.repository(r.GetSpec().Image)) + " " + r.GetSpec().Contents.Family
	}
	var shared []string
	for _, e := range p.all {
		if e.Kind == p.Kind && e.key != p.key && family(revision) != "" && family(e.active()) == family(revision) {
			shared = append(shared, crdsOf(e.active())...)
		}
	}
	for _, role := range at.Roles(crdsOf(revision), shared) {
		if err := p.ensure(ctx, role); err != nil {
			return err
		}
	}
	return p.ensure(ctx, at.Binding(account))
}

func crdsOf(revision pkgv1.Revision) (names []string) {
	for _, ref := range objectsOf(revision) {
		if xpkg.KindOf(ref) == xpkg.CRD && checkGroup(ref.Name) == nil {
			names = append(names, ref.Name)
		}
	}
	return names
}

func availability(d *appsv1.Deployment) error {
	available, why := false, "it is starting"
	for _, c := range d.Status.Conditions {
		switch {
		case c.Type == appsv1.DeploymentAvailable:
			available = c.Status == corev1.ConditionTrue
			why = c.Message
		case c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue,
			c.Type == appsv1.DeploymentProgressing && c.Status == corev1.ConditionFalse:
			return waitingf("Deployment %s/%s has failed: %s", d.Namespace, d.Name, c.Message)
		}
	}
	// A strategy that allows every pod to be down makes the condition true with none up.
	if !available || d.Status.AvailableReplicas == 0 && !equality.Semantic.DeepEqual(d.Spec.Replicas, new(int32(0))) {
		return waitingf("Deployment %s/%s is not available: %s", d.Namespace, d.Name, why)
	}
	return nil
}

// deployments lists those that the package's revisions own.
func (p *pass) deployments(ctx context.Context) ([]appsv1.Deployment, error) {
	if err := p.watchWorkload(&appsv1.Deployment{}); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, cacheTimeout)
	defer cancel()
	var list appsv1.DeploymentList
	if err := p.cache.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("list the Deployments in %s: %w", p.namespace, err)
	}
	return slices.DeleteFunc(list.Items, func(d appsv1.Deployment) bool { return !p.ownsThroughRevision(&d) }), nil
}

func (p *pass) deploymentOf(ctx context.Context, revision pkgv1.Revision) (*appsv1.Deployment, error) {
	all, err := p.deployments(ctx)
	for i, d := range all {
		if d.Spec.Selector.MatchLabels[workload.LabelRevision] == revision.GetName() {
			return &all[i], nil
		}
	}
	return nil, err
}

// stopOthers deletes the Deployments of revisions that are neither active nor on trial.
func (p *pass) stopOthers(ctx context.Context) error {
	if p.pkg.GetRuntime() == nil {
		return nil
	}
	all, err := p.deployments(ctx)
	for _, d := range all {
		if !slices.Contains(p.running, d.Name) && d.DeletionTimestamp == nil {
			if err := p.stop(ctx, &d); err != nil {
				return err
			}
		}
	}
	return err
}

func (p *pass) stop(ctx context.Context, d *appsv1.Deployment) error {
	if err := p.client.Delete(ctx, d, client.Preconditions{UID: &d.UID}); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("delete Deployment %s/%s: %w", d.Namespace, d.Name, err)
	}
	return awaitGone(ctx, p.cache, d)
}
