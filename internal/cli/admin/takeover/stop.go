package takeover

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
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
func (c *cluster) stopSteps(ctx context.Context) (steps []Step, _ error) {
	for _, matches := range []func(*appsv1.Deployment) bool{IsCrossplane, isProviderKubernetes} {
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
