package takeover

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// annotationReplicas keeps a stopped Deployment's size, for the way back.
const annotationReplicas = keys.StatePrefix + "replicas-before-takeover"

const (
	stopTimeout  = 5 * time.Minute
	stopInterval = 250 * time.Millisecond
)

// IsCrossplane recognises Crossplane's core and its RBAC manager, by the labels of its chart or by their commands.
func IsCrossplane(d *appsv1.Deployment) bool {
	return slices.Contains([]string{"crossplane", "crossplane-rbac-manager"}, d.Labels["app"]) ||
		slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool {
			command := strings.Join(c.Args, " ")
			return strings.Contains(imageName(c.Image), "crossplane") &&
				(strings.HasPrefix(command, "core start") || strings.HasPrefix(command, "rbac start") || command == "rbac")
		})
}

func isProviderKubernetes(d *appsv1.Deployment) bool {
	title, isProvider := d.Spec.Selector.MatchLabels["pkg.crossplane.io/provider"]
	return isProvider && (isReplacedProvider(title) ||
		slices.ContainsFunc(d.Spec.Template.Spec.Containers, func(c corev1.Container) bool { return isReplacedProvider(c.Image) }))
}

func isReplacedProvider(image string) bool {
	return strings.HasPrefix(imageName(image), "provider-kubernetes")
}

func imageName(image string) string {
	repository, _, _ := xpkg.Split(image)
	return path.Base(repository)
}

// stopSteps stops Crossplane before provider-kubernetes, which it would otherwise start again.
func (c *cluster) stopSteps(ctx context.Context) ([]Step, error) {
	return c.stopMatching(ctx, IsCrossplane, isProviderKubernetes)
}

func (c *cluster) stopMatching(ctx context.Context, inOrder ...func(*appsv1.Deployment) bool) (steps []Step, _ error) {
	for _, matches := range inOrder {
		for _, d := range c.deployments {
			if !matches(&d) {
				continue
			}
			running, err := c.hasPods(ctx, &d)
			if err != nil {
				return nil, err
			}
			if running || *d.Spec.Replicas > 0 {
				steps = append(steps, Step{
					fmt.Sprintf("stop Deployment %s/%s", d.Namespace, d.Name),
					func(ctx context.Context) error { return c.stop(ctx, &d) },
				})
			}
		}
	}
	return steps, nil
}

func (c *cluster) stop(ctx context.Context, d *appsv1.Deployment) error {
	err := c.patch(ctx, d, func() {
		if replicas := *d.Spec.Replicas; replicas > 0 {
			metav1.SetMetaDataAnnotation(&d.ObjectMeta, annotationReplicas, strconv.Itoa(int(replicas)))
			d.Spec.Replicas = new(int32(0))
		}
	})
	if err != nil {
		return err
	}
	err = wait.PollUntilContextTimeout(ctx, stopInterval, stopTimeout, true, func(ctx context.Context) (bool, error) {
		running, err := c.hasPods(ctx, d)
		return !running, err
	})
	if wait.Interrupted(err) && ctx.Err() == nil {
		return fmt.Errorf("it still has pods after %s: if a GitOps tool manages it, suspend that first", stopTimeout)
	}
	return err
}

func (c *cluster) hasPods(ctx context.Context, d *appsv1.Deployment) (bool, error) {
	selector, err := metav1.LabelSelectorAsSelector(d.Spec.Selector)
	if err != nil {
		return false, err
	}
	var pods corev1.PodList
	if err := c.client.List(ctx, &pods, client.InNamespace(d.Namespace), client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return false, fmt.Errorf("list the pods of Deployment %s/%s: %w", d.Namespace, d.Name, err)
	}
	return slices.ContainsFunc(pods.Items, func(p corev1.Pod) bool {
		return p.Status.Phase != corev1.PodSucceeded && p.Status.Phase != corev1.PodFailed
	}), nil
}

const crossplaneCASecret = "crossplane-root-ca"

// detachSteps removes whatever would break, or be collected, once Crossplane and provider-kubernetes are gone.
func (c *cluster) detachSteps(ctx context.Context) ([]Step, error) {
	// Webhooks come first: with their servers stopped, they refuse the writes of the later steps.
	return planAll(ctx, c.webhookSteps, c.conversionSteps, c.trackingSteps, c.ownerSteps, c.caSteps, c.rightsSteps)
}

// patch reads the object again, edits it and patches it. An object that is gone is no error.
func (c *cluster) patch(ctx context.Context, object client.Object, edit func()) error {
	return client.IgnoreNotFound(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := c.client.Get(ctx, client.ObjectKeyFromObject(object), object); err != nil {
			return err
		}
		before := object.DeepCopyObject().(client.Object)
		edit()
		return c.client.Patch(ctx, object, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	}))
}

// webhookSteps deletes the admission webhooks of what was stopped. Crossplane makes them again when it starts.
func (c *cluster) webhookSteps(ctx context.Context) (steps []Step, _ error) {
	for _, kind := range []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"} {
		all := c.list(ctx, admissionv1.SchemeGroupVersion.WithKind(kind))
		if all.err != nil {
			return nil, all.err
		}
		for _, configuration := range all.items {
			webhooks := field.List(configuration.Object, "webhooks")
			if len(webhooks) > 0 && !slices.ContainsFunc(webhooks, func(webhook any) bool { return !c.isReplacedWebhook(ctx, webhook) }) {
				steps = append(steps, Step{"delete " + hubclient.Title(configuration), func(ctx context.Context) error {
					return client.IgnoreNotFound(c.client.Delete(ctx, configuration))
				}})
			}
		}
	}
	return steps, nil
}

// isReplacedWebhook reports whether a webhook is served by Crossplane or provider-kubernetes. Its Service
// may be gone already.
func (c *cluster) isReplacedWebhook(ctx context.Context, webhook any) bool {
	namespace, name := field.Text(webhook, "clientConfig", "service", "namespace"), field.Text(webhook, "clientConfig", "service", "name")
	if name == "crossplane-webhooks" || isReplacedProvider(name) {
		return true
	}
	var service corev1.Service
	if name == "" || c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &service) != nil || len(service.Spec.Selector) == 0 {
		return false
	}
	return slices.ContainsFunc(c.deployments, func(d appsv1.Deployment) bool {
		return d.Namespace == namespace && (IsCrossplane(&d) || isProviderKubernetes(&d)) &&
			labels.SelectorFromValidatedSet(service.Spec.Selector).Matches(labels.Set(d.Spec.Template.Labels))
	})
}

// conversionSteps puts Axle's schema in place in the same write that ends a conversion webhook. With
// the old schemas and no webhook, an Object written as v1alpha1 would lose its managementPolicy, and
// one that was only to be observed would be managed.
func (c *cluster) conversionSteps(context.Context) (steps []Step, _ error) {
	for _, crd := range c.crds {
		own := c.hubCRDs[crd.Name]
		if own == nil || crd.Spec.Conversion == nil || crd.Spec.Conversion.Strategy != extv1.WebhookConverter {
			continue
		}
		steps = append(steps, Step{"replace the conversion webhook of CRD " + crd.Name + " with Axle's schema", func(ctx context.Context) error {
			return c.patch(ctx, &crd, func() {
				crd.Spec.Versions = own.Spec.Versions
				crd.Spec.Conversion = &extv1.CustomResourceConversion{Strategy: extv1.NoneConverter}
			})
		}})
	}
	return steps, nil
}

// trackingSteps removes the tracking keys that Crossplane copied from XRDs to their CRDs. It comes
// before ownerSteps: only their owner references keep Argo CD from pruning those CRDs.
func (c *cluster) trackingSteps(context.Context) (steps []Step, _ error) {
	for _, crd := range c.crds {
		if xcrd.IsGenerated(&crd) && xcrd.Untrack(crd.ObjectMeta.DeepCopy()) {
			steps = append(steps, Step{"remove the tracking labels of Argo CD and Flux from CRD " + crd.Name, func(ctx context.Context) error {
				return c.patch(ctx, &crd, func() { xcrd.Untrack(&crd.ObjectMeta) })
			}})
		}
	}
	return steps, nil
}

// ownerSteps frees CRDs, XRDs and Compositions from the XRDs and packages whose deletion would take
// them, and every instance, along.
func (c *cluster) ownerSteps(ctx context.Context) (steps []Step, _ error) {
	isCrossplanes := func(owner metav1.OwnerReference) bool {
		return slices.Contains(replacedGroups, schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).Group)
	}
	addStep := func(name string, object client.Object) {
		if slices.ContainsFunc(object.GetOwnerReferences(), isCrossplanes) {
			steps = append(steps, Step{"remove Crossplane's owner references from " + name, func(ctx context.Context) error {
				return c.patch(ctx, object, func() { object.SetOwnerReferences(slices.DeleteFunc(object.GetOwnerReferences(), isCrossplanes)) })
			}})
		}
	}
	for _, crd := range c.crds {
		addStep("CRD "+crd.Name, &crd)
	}
	for _, crd := range []string{crdXRDs, crdCompositions} {
		resources, err := c.instances(ctx, crd)
		if err != nil {
			return nil, err
		}
		for _, u := range resources {
			addStep(hubclient.Title(u), u)
		}
	}
	return steps, nil
}

// caSteps saves the CA of running providers and functions, which is deleted with Crossplane's chart.
func (c *cluster) caSteps(ctx context.Context) (steps []Step, _ error) {
	var secrets corev1.SecretList
	if err := c.client.List(ctx, &secrets, client.MatchingFields{"metadata.name": crossplaneCASecret}); err != nil {
		return nil, fmt.Errorf("look for Crossplane's CA: %w", err)
	}
	for _, secret := range secrets.Items {
		saved := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: pkgv1.SecretAuthority}, Data: secret.Data}
		switch err := c.client.Get(ctx, client.ObjectKeyFromObject(saved), &corev1.Secret{}); {
		case apierrors.IsNotFound(err):
			steps = append(steps, Step{
				fmt.Sprintf("copy Secret %s/%s to %s", secret.Namespace, secret.Name, saved.Name),
				func(ctx context.Context) error { return client.IgnoreAlreadyExists(c.client.Create(ctx, saved)) },
			})
		case err != nil:
			return nil, fmt.Errorf("read Secret %s: %w", client.ObjectKeyFromObject(saved), err)
		}
	}
	return steps, nil
}
