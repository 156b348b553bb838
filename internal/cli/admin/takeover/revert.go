package takeover

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// A reverter plans the way back from what the cluster holds.
type reverter struct{ *cluster }

// CheckRevert reports what Crossplane would not carry on with, and the steps of Revert. It changes nothing.
func CheckRevert(ctx context.Context, cfg *rest.Config, o Options) (*Report, error) {
	c, err := readCluster(ctx, cfg, o)
	if err != nil {
		return nil, err
	}
	report := &Report{}
	if report.Findings, err = (reverter{c}).findings(ctx); err != nil {
		return nil, err
	}
	report.Steps, err = planAll(ctx, reverter{c}.stopHubSteps, reverter{c}.handBackSteps)
	return report, err
}

// Revert stops the hub, leaves its resources as Crossplane and provider-kubernetes expect them, and starts
// those two again. It calls progress before each step.
func Revert(ctx context.Context, cfg *rest.Config, o Options, progress func(Step)) error {
	return runPhases(ctx, cfg, o, progress,
		func(c *cluster, ctx context.Context) ([]Step, error) { return reverter{c}.stopHubSteps(ctx) },
		func(c *cluster, ctx context.Context) ([]Step, error) { return reverter{c}.handBackSteps(ctx) })
}

// IsHub recognises the Deployment of the hub's chart.
func IsHub(d *appsv1.Deployment) bool { return d.Labels["app.kubernetes.io/name"] == "axle-hub" }

func (r reverter) stopHubSteps(ctx context.Context) ([]Step, error) {
	return r.stopMatching(ctx, IsHub)
}

// handBackSteps removes an Object's annotations only after the steps that read them, and starts Crossplane last.
func (r reverter) handBackSteps(ctx context.Context) ([]Step, error) {
	return planAll(ctx, r.policySteps, r.spokeSteps, r.referenceSteps, r.resourceSteps, r.revokeSteps, r.startSteps)
}

// policySteps comes first, since the policies would refuse later writes. They hold finalizers that only the hub removes.
func (r reverter) policySteps(ctx context.Context) (steps []Step, _ error) {
	for _, kind := range []string{"ValidatingAdmissionPolicyBinding", "ValidatingAdmissionPolicy"} {
		all := r.list(ctx, admissionv1.SchemeGroupVersion.WithKind(kind))
		if all.err != nil {
			return nil, all.err
		}
		for _, u := range all.items {
			if u.GetLabels()[keys.LabelAdmissionPolicy] != "" {
				steps = append(steps, Step{"delete " + hubclient.Title(u), func(ctx context.Context) error {
					return client.IgnoreNotFound(r.client.Delete(ctx, u))
				}})
			}
		}
	}
	return steps, nil
}

// referenceSteps gives each resource that an Object refers to the finalizer that provider-kubernetes will
// remove, in place of the one that only the hub would.
func (r reverter) referenceSteps(ctx context.Context) ([]Step, error) {
	objects, err := r.instances(ctx, crdObjects)
	if err != nil {
		return nil, err
	}
	type dependency struct{ referent, by *unstructured.Unstructured }
	var pending []dependency
	for _, object := range objects {
		referents, err := r.lookUp(ctx, referentsOf(object))
		if err != nil {
			return nil, err
		}
		for _, referent := range referents {
			if swapReferenceFinalizer(referent.DeepCopy(), object) {
				pending = append(pending, dependency{referent, object})
			}
		}
	}
	if len(pending) == 0 {
		return nil, nil
	}
	return []Step{{fmt.Sprintf("hand back the finalizers of Objects' references (%d)", len(pending)), func(ctx context.Context) error {
		for _, d := range pending {
			if err := r.patch(ctx, d.referent, func() { swapReferenceFinalizer(d.referent, d.by) }); err != nil {
				return fmt.Errorf("%s: %w", hubclient.Title(d.referent), err)
			}
		}
		return nil
	}}}, nil
}

// resourceSteps has one step for each kind with resources that handBack changes.
func (r reverter) resourceSteps(ctx context.Context) (steps []Step, _ error) {
	groups, err := r.marked(ctx)
	for _, g := range groups {
		pending := slices.DeleteFunc(slices.Clone(g.resources), func(u *unstructured.Unstructured) bool {
			next := u.DeepCopy()
			return !dropConditions(next, g.role) && !handBack(next, g.role)
		})
		if len(pending) > 0 {
			steps = append(steps, Step{fmt.Sprintf("hand back %s (%d)", g.title, len(pending)), func(ctx context.Context) error {
				for _, u := range pending {
					if err := r.rewrite(ctx, u, g.role); err != nil {
						return fmt.Errorf("%s: %w", hubclient.Title(u), err)
					}
				}
				return nil
			}})
		}
	}
	return steps, err
}

// rewrite writes the status first, so that the second write can settle who owns what.
func (r reverter) rewrite(ctx context.Context, u *unstructured.Unstructured, as role) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := r.client.Get(ctx, client.ObjectKeyFromObject(u), u); err != nil {
			return err
		}
		if dropConditions(u, as) {
			if err := r.client.Status().Update(ctx, u); err != nil {
				return err
			}
		}
		before := u.DeepCopy()
		if !handBack(u, as) {
			return nil
		}
		return r.client.Patch(ctx, u, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}))
}

// A group is resources that are handed back in the same way.
type group struct {
	title     string
	role      role
	resources []*unstructured.Unstructured
}

// marked returns all that may have a finalizer, a condition or an annotation of the hub's which would mislead
// Crossplane, or the hub itself after another takeover. Composed resources come before their composites.
func (r reverter) marked(ctx context.Context) (groups []group, _ error) {
	var composed, secrets []reference
	for _, crd := range r.crds {
		as, ours := roleOf(&crd, r.hubCRDs[crd.Name] != nil)
		if !ours {
			continue
		}
		resources, err := r.instances(ctx, crd.Name)
		if err != nil {
			return nil, err
		}
		groups = append(groups, group{crd.Name, as, resources})
		for _, u := range resources {
			secrets = append(secrets, secretsOf(u)...)
			if as == composite {
				composed = append(composed, referencesIn(field.List(u.Object, "spec", "resourceRefs"))...)
			}
		}
	}
	// A nested composite, a claim or an Object is in a group already.
	composed = slices.DeleteFunc(composed, func(ref reference) bool {
		crd := r.crdOf(ref.kind())
		return crd != nil && (crd.Name == crdObjects || xcrd.IsGenerated(crd))
	})
	others, err := r.lookUp(ctx, composed)
	if err != nil {
		return nil, err
	}
	credentials, err := r.lookUp(ctx, secrets)
	return slices.Concat([]group{{"other composed resources", other, others}, {"the Secrets of ProviderConfigs", kept, credentials}}, groups), err
}

// startSteps starts what a takeover has stopped.
func (r reverter) startSteps(context.Context) (steps []Step, _ error) {
	for _, d := range r.deployments {
		replicas, err := strconv.ParseInt(d.Annotations[annotationReplicas], 10, 32)
		if err != nil || IsHub(&d) {
			continue
		}
		steps = append(steps, Step{fmt.Sprintf("start Deployment %s/%s", d.Namespace, d.Name), func(ctx context.Context) error {
			return r.patch(ctx, &d, func() {
				delete(d.Annotations, annotationReplicas)
				d.Spec.Replicas = new(int32(replicas))
			})
		}})
	}
	return steps, nil
}
