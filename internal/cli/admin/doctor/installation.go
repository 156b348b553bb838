package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/util/cert"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bitnamiv1 "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/admin/takeover"
	"github.com/axle-hub/axle/internal/trust/authority"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

const (
	nearExpiry = 30 * 24 * time.Hour

	fixHub = "check that the hub runs, and read its log"
)

func (c *checker) checkAPIs(ctx context.Context) error {
	all, err := crds.All()
	if err != nil {
		return err
	}
	var missing, other []string
	for _, want := range all {
		if want.Spec.Group == bitnamiv1.GroupVersion.Group {
			continue // It may be a Sealed Secrets controller's, or left out.
		}
		var have extv1.CustomResourceDefinition
		if err := c.Get(ctx, client.ObjectKeyFromObject(want), &have); client.IgnoreNotFound(err) != nil {
			return err
		}
		schema, _ := apihelpers.GetSchemaForVersion(&have, want.Spec.Versions[0].Name) // Nil if that is not there.
		if !apihelpers.IsCRDConditionTrue(&have, extv1.Established) {
			missing = append(missing, want.Name)
		} else if !equality.Semantic.DeepEqual(schema, want.Spec.Versions[0].Schema) {
			other = append(other, want.Name)
		}
	}
	if len(missing) > 0 {
		c.addf(Problem, "check --context; then install the chart axle-hub or restart the hub, which installs its own CRDs", "this cluster does not serve %s", abbreviate(missing))
	}
	if len(other) > 0 {
		c.addf(Warning, "use the same version of axle as the hub", "this axle has another schema than the cluster for %s", abbreviate(other))
	}
	return nil
}

func abbreviate(names []string) string {
	const shown = 3
	if len(names) <= shown {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:shown], ", "), len(names)-shown)
}

// checkLeader checks that one control plane acts on the cluster. A hub without leader election has no lease.
func (c *checker) checkLeader(ctx context.Context) error {
	var lease coordinationv1.Lease
	switch err := c.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: keys.LeaseName}, &lease); {
	case apierrors.IsNotFound(err):
	case err != nil:
		return err
	case !takeover.IsHeld(&lease, c.now):
		c.addf(Problem, fixHub+"; if it now runs without --leader-elect, delete the Lease", "no hub holds the Lease %s/%s", c.namespace, keys.LeaseName)
	}

	var deployments appsv1.DeploymentList
	if err := c.List(ctx, &deployments); err != nil {
		return err
	}
	for i := range deployments.Items {
		d := &deployments.Items[i]
		wanted := ptr.Deref(d.Spec.Replicas, 1)
		switch {
		case takeover.IsCrossplane(d) && wanted > 0:
			c.addf(Problem, "run `axle takeover`, or scale it to zero", "the Deployment %s/%s runs Crossplane, which would fight the hub over every composite", d.Namespace, d.Name)
		case d.Namespace == c.namespace && takeover.IsHub(d) && d.Status.AvailableReplicas < wanted:
			c.addf(Warning, fmt.Sprintf("look at `kubectl -n %s describe pods`", d.Namespace), "the Deployment %s has %d of %d replicas available", d.Name, d.Status.AvailableReplicas, wanted)
		}
	}
	return nil
}

// checkPackageRights asks whether the chart's hub may run packages where they are. Their conditions do not
// show a right that it has lost, until one of them has to change.
func (c *checker) checkPackageRights(ctx context.Context) error {
	var deployments appsv1.DeploymentList
	if err := c.List(ctx, &deployments); err != nil {
		return err
	}
	i := slices.IndexFunc(deployments.Items, func(d appsv1.Deployment) bool { return d.Namespace == c.namespace && takeover.IsHub(&d) })
	if i < 0 {
		return nil
	}
	account := deployments.Items[i].Spec.Template.Spec.ServiceAccountName
	for _, namespace := range takeover.PackageNamespaces(deployments.Items) {
		var denied []string
		for _, resource := range []schema.GroupResource{{Group: appsv1.GroupName, Resource: "deployments"}, {Resource: "services"}, {Resource: "serviceaccounts"}} {
			review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
				User: serviceaccount.MakeUsername(c.namespace, account), Groups: serviceaccount.MakeGroupNames(c.namespace),
				ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: "patch", Group: resource.Group, Resource: resource.Resource},
			}}
			if err := c.Create(ctx, review); err != nil {
				return err
			} else if !review.Status.Allowed {
				denied = append(denied, resource.Resource)
			}
		}
		if len(denied) > 0 {
			c.addf(Problem, "upgrade the hub's chart with packages.namespace="+namespace,
				"packages run in namespace %s, where the hub may not write %s", namespace, strings.Join(denied, ", "))
		}
	}
	return nil
}

func (c *checker) checkKeys(ctx context.Context) error {
	const fix = "name the hub's namespace with --namespace, or " + fixHub
	sealers, err := sealing.LoadKeys(ctx, c, c.namespace, func(err error) {
		c.addf(Warning, "bring it back with `axle keys import`, or delete its Secret", "%v", err)
	})
	if err != nil {
		return err
	} else if len(sealers) == 0 {
		c.addf(Problem, fix, "namespace %s has no sealing key", c.namespace)
	}

	var cas corev1.SecretList
	if err := c.List(ctx, &cas, client.InNamespace(c.namespace), client.HasLabels{authority.Label}); err != nil {
		return err
	}
	ends := []time.Time{{}}
	for _, secret := range cas.Items {
		if chain, err := cert.ParseCertsPEM(secret.Data[corev1.TLSCertKey]); err != nil {
			c.addf(Warning, "restore it from a backup, or delete it and let its agents join again", "the agent CA in Secret %s cannot be read: %v", secret.Name, err)
		} else {
			ends = append(ends, chain[0].NotAfter)
		}
	}
	if last := slices.MaxFunc(ends, time.Time.Compare); last.Before(c.now) {
		c.addf(Problem, fix, "namespace %s has no valid agent CA", c.namespace)
	} else if last.Sub(c.now) < nearExpiry {
		c.addf(Warning, fixHub+": it should have made the next one", "the newest agent CA ends on %s", last.Format(time.DateOnly))
	}
	return nil
}
