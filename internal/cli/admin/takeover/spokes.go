package takeover

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/content/kubeconfig"
	"github.com/axle-hub/axle/internal/converge"
	spokes "github.com/axle-hub/axle/internal/converge/cluster"
)

const spokeTimeout = 30 * time.Second

// A delivery is a resource that an Object has on a spoke.
type delivery struct {
	holder string
	target reference
}

// deliveries returns, by spoke, the resources that may have the hub's marks.
func (r reverter) deliveries(ctx context.Context) (map[string][]delivery, error) {
	objects, err := r.instances(ctx, crdObjects)
	bySpoke := map[string][]delivery{}
	for _, u := range objects {
		for _, target := range targetsOf(u) {
			bySpoke[target.spoke] = append(bySpoke[target.spoke], delivery{u.GetName(), target})
		}
	}
	return bySpoke, err
}

// spokeSteps gives the fields on the spokes to provider-kubernetes. While the hub's manager owns one, it stays
// when the manifest drops it. A spoke that cannot be reached is passed over only under Options.Force.
func (r reverter) spokeSteps(ctx context.Context) (steps []Step, _ error) {
	bySpoke, err := r.deliveries(ctx)
	for _, name := range slices.Sorted(maps.Keys(bySpoke)) {
		steps = append(steps, Step{fmt.Sprintf("hand back the resources on spoke %s (%d)", name, len(bySpoke[name])), func(ctx context.Context) error {
			to, err := r.connect(ctx, name)
			if err != nil && r.options.Force {
				return nil
			}
			for _, d := range bySpoke[name] {
				if err == nil {
					err = handBackOnSpoke(ctx, to, d)
				}
			}
			return err
		}})
	}
	return steps, err
}

func handBackOnSpoke(ctx context.Context, to *spokes.Client, d delivery) error {
	kind, err := to.AnyVersion(ctx, d.target.gvk())
	if errors.Is(err, spokes.ErrNoKind) {
		return nil
	} else if err != nil {
		return err
	}
	ref := kind.Ref(d.target.namespace, d.target.name)
	err = retry.OnError(retry.DefaultBackoff, spokes.Outdated, func() error {
		live, err := to.Get(ctx, ref)
		if live == nil {
			return err
		}
		if patch := converge.HandBackPatch(live, d.holder); patch != nil {
			_, err = to.Merge(ctx, ref, patch, fieldManager)
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", ref, err)
	}
	return nil
}

// connect returns a client for a spoke, once that has answered.
func (r reverter) connect(ctx context.Context, name string) (*spokes.Client, error) {
	cfg, err := r.spokeConfig(ctx, name)
	if err != nil {
		return nil, err
	}
	to, err := spokes.Connect(cfg, spokeTimeout)
	if err == nil {
		_, err = to.Kind(ctx, corev1.SchemeGroupVersion.WithKind("Namespace"))
	}
	return to, err
}

// spokeConfig takes a spoke's credentials from the user, or else from its ProviderConfig. It never runs a plugin
// or reads a file that the latter names.
func (r reverter) spokeConfig(ctx context.Context, name string) (*rest.Config, error) {
	if given := r.options.Spokes[name]; given != nil {
		return given, nil
	}
	var config spokev1.ProviderConfig
	u, err := r.instance(ctx, crdProviderConfigs, name)
	if err == nil {
		err = decode(u, &config)
	}
	switch from := config.Spec.Credentials; {
	case err != nil:
		return nil, err
	case config.Spec.Identity != nil:
		return nil, errors.New("it logs in with a cloud identity")
	case from.Source == spokev1.SourceInjectedIdentity:
		return r.config, nil
	case from.Source != spokev1.SourceSecret || from.SecretRef == nil:
		return nil, errors.New("its credentials are not in a Secret")
	}
	ref, secret := config.Spec.Credentials.SecretRef, &corev1.Secret{}
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, secret); err != nil {
		return nil, err
	}
	cfg, _, err := kubeconfig.Parse(secret.Data[ref.Key], kubeconfig.Options{})
	return cfg, err
}

// checkSpoke is the rule for a ProviderConfig on the way back.
func (r reverter) checkSpoke(ctx context.Context, u *unstructured.Unstructured, inUse bool) (Severity, string) {
	if field.Text(u.Object, "spec", "credentials", "source") == string(spokev1.SourceAgent) {
		return Blocker, "provider-kubernetes has no pull mode: give it a kubeconfig, and remove its agent"
	}
	if !inUse {
		return "", ""
	}
	if _, err := r.connect(ctx, u.GetName()); err != nil {
		return Blocker, fmt.Sprintf("its resources cannot be handed back from here (%v): pass --spoke-context %s=CONTEXT", err, u.GetName())
	}
	return "", ""
}
