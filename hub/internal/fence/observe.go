package fence

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
)

// A resource is what the rules need of a store.Item.
type resource interface {
	metav1.Object
	Decode(into any) error
	Unstructured() *unstructured.Unstructured
}

// A reader looks up, for one subject, what the rules ask about. What a rule asks next depends on the
// last answer, so these cannot be read ahead into a snapshot.
type reader interface {
	// get and secret return nil for what does not exist.
	get(context.Context, lineage.Ref) (resource, error)
	secret(context.Context, types.NamespacedName) (*corev1.Secret, error)
	namespaced(schema.GroupVersionKind) (bool, error)
	// configKind and credentials are about the ProviderConfigs of one API group.
	configKind(group string) (schema.GroupVersionKind, error)
	credentials(ctx context.Context, group string) (Credentials, error)
	sourceCredentials(context.Context) (Credentials, error)
	// wakeOn wakes the subject at the next change of a resource. Call it before reading that.
	wakeOn(lineage.ID)
	// recording returns a reader that calls wakeOn for all that it reads.
	recording() reader
}

// cacheReader reads the hub's caches.
type cacheReader struct {
	fence   *Fence
	subject lineage.ID
	records bool
}

func (r cacheReader) wakeOn(id lineage.ID) { r.fence.waiting.Add(r.subject, id) }

func (r cacheReader) recording() reader {
	r.records = true
	return r
}

func (r cacheReader) get(ctx context.Context, ref lineage.Ref) (resource, error) {
	if r.records {
		r.wakeOn(ref.ID())
	}
	switch item, err := r.fence.resources.Get(ctx, ref); {
	case errors.Is(err, watched.ErrNotServed):
		return nil, nil
	case err != nil || item == nil:
		return nil, err
	default:
		return item, nil
	}
}

func (r cacheReader) secret(ctx context.Context, key types.NamespacedName) (*corev1.Secret, error) {
	r.wakeOn(secretID(key))
	secret := &corev1.Secret{}
	if err := r.fence.host.Client.Get(ctx, key, secret); apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, fmt.Errorf("read Secret %s: %w", key, err)
	}
	return secret, nil
}

func (r cacheReader) namespaced(kind schema.GroupVersionKind) (bool, error) {
	return r.fence.resources.Namespaced(kind)
}

func (r cacheReader) configKind(group string) (schema.GroupVersionKind, error) {
	return configKindIn(r.fence.host.Client.RESTMapper(), group)
}

func (r cacheReader) credentials(ctx context.Context, group string) (Credentials, error) {
	kind, err := r.configKind(group)
	if err != nil {
		return nil, err
	}
	if r.records {
		r.wakeOn(lineage.ID{GroupKind: kind.GroupKind()})
	}
	configs, err := r.fence.resources.List(ctx, kind)
	if err != nil {
		return nil, err
	}
	return r.fence.credentials.Of(kind, configs), nil
}

// sourceCredentials records nothing, since sourceChanged wakes every subject that has read the Secret.
func (r cacheReader) sourceCredentials(ctx context.Context) (Credentials, error) {
	var sources fleetv1alpha1.SourceList
	if err := r.fence.host.Client.List(ctx, &sources, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Sources: %w", err)
	}
	return SourceCredentials(r.fence.host.Namespace, sources.Items...), nil
}
