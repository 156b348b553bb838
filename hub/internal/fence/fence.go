// Package fence keeps whatever descends from a claim inside the claim's Environment.
//
// A controller makes one Fence, and asks it for a Pass each time it reconciles a resource. The
// Pass's checks return nil, a *Refusal, or another error if the hub could not be read.
package fence

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/changes"
	"github.com/axle-hub/axle/hub/internal/host"
	"github.com/axle-hub/axle/hub/internal/lineage"
	"github.com/axle-hub/axle/hub/internal/store"
	"github.com/axle-hub/axle/hub/internal/waiters"
	"github.com/axle-hub/axle/hub/internal/watched"
	"github.com/axle-hub/axle/internal/xr"
)

// AnnotationEnvironment records, on a composite, the Environment that its claim was last seen in.
// Without it, deleting or narrowing an Environment would set its claims free instead of stopping them.
const AnnotationEnvironment = xr.AnnotationEnvironment

// ReasonRefused is the reason of a condition that reports a Refusal which is not a wait.
const ReasonRefused = "Fenced"

// A Refusal says why something may not pass. The fence wakes its subject when that may have changed.
type Refusal struct {
	// Wait is true if the answer is not known yet.
	Wait    bool
	Message string
}

func (r *Refusal) Error() string { return r.Message }

func refuse(format string, args ...any) error { return &Refusal{Message: fmt.Sprintf(format, args...)} }

func wait(format string, args ...any) error {
	return &Refusal{Wait: true, Message: fmt.Sprintf(format, args...)}
}

var (
	crdKind = extv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	// rules is the topic of every answer: the Environments, and which kinds of ProviderConfig exist.
	rules = lineage.ID{}
)

// A Fence answers one controller's questions.
type Fence struct {
	h         *host.Host
	resources *watched.Set
	wake      func(lineage.ID)
	waiting   waiters.Set[lineage.ID, lineage.ID]

	credentials credentials

	mu sync.Mutex
	// known is nil while it has to be read again.
	known *snapshot
}

type snapshot struct {
	environments fleetv1alpha1.Environments
	// configGroups are the API groups that have a ProviderConfig kind.
	configGroups []string
}

// AddToScheme registers the kinds that a Fence reads. Call it before the manager starts.
func AddToScheme(h *host.Host) error { return fleetv1alpha1.AddToScheme(h.Manager.GetScheme()) }

// New returns a Fence that works until ctx ends. It calls wake, which must not block, with each
// subject whose answers may have changed since its last Pass.
func New(ctx context.Context, h *host.Host, wake func(lineage.ID)) (*Fence, error) {
	f := &Fence{h: h, wake: wake}
	f.resources = watched.New(ctx, h.Store, f.resourceChanged)
	cache := h.Manager.GetCache()
	return f, errors.Join(
		changes.Follow(ctx, cache, &fleetv1alpha1.Environment{}, func(before, after *fleetv1alpha1.Environment) {
			if before == nil || after == nil || !slices.Equal(before.Spec.Namespaces, after.Spec.Namespaces) ||
				!equality.Semantic.DeepEqual(before.Spec.Spokes, after.Spec.Spokes) {
				f.rulesChanged()
			}
		}),
		changes.Follow(ctx, cache, &corev1.Secret{}, func(before, after *corev1.Secret) {
			secret := cmp.Or(after, before)
			f.waiting.Wake(secretID(secret.Namespace, secret.Name), f.wake)
		}),
		changes.Follow(ctx, cache, changes.Metadata(crdKind), func(before, after *metav1.PartialObjectMetadata) {
			if (before == nil && isConfigCRD(after)) || (after == nil && isConfigCRD(before)) {
				f.rulesChanged()
			}
		}))
}

// Forget ends the wake-ups of a subject that is gone.
func (f *Fence) Forget(subject lineage.ID) { f.waiting.Forget(subject) }

func (f *Fence) rulesChanged() {
	f.mu.Lock()
	f.known = nil
	f.mu.Unlock()
	f.waiting.Wake(rules, f.wake)
}

func (f *Fence) resourceChanged(e watched.Event) {
	if b, a := e.Before, e.After; b != nil && a != nil && b.GetGeneration() == a.GetGeneration() && sameMarks(b, a) {
		return
	}
	f.credentials.byConfig.Delete(e.ID)
	f.waiting.Wake(e.ID, f.wake)
	f.waiting.Wake(lineage.ID{GroupKind: e.ID.GroupKind}, f.wake)
}

func sameMarks(a, b *store.Item) bool {
	return maps.Equal(a.GetLabels(), b.GetLabels()) && maps.Equal(a.GetAnnotations(), b.GetAnnotations()) &&
		equality.Semantic.DeepEqual(a.GetOwnerReferences(), b.GetOwnerReferences())
}

const configCRDPrefix = "providerconfigs."

func isConfigCRD(crd metav1.Object) bool { return strings.HasPrefix(crd.GetName(), configCRDPrefix) }

func (f *Fence) snapshot(ctx context.Context) (*snapshot, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.known != nil {
		return f.known, nil
	}
	var environments fleetv1alpha1.EnvironmentList
	if err := f.h.Client.List(ctx, &environments, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list Environments: %w", err)
	}
	crds := &metav1.PartialObjectMetadataList{}
	crds.SetGroupVersionKind(schema.GroupVersionKind{Group: crdKind.Group, Version: crdKind.Version, Kind: crdKind.Kind + "List"})
	if err := f.h.Client.List(ctx, crds); err != nil {
		return nil, fmt.Errorf("list CRDs: %w", err)
	}
	f.known = &snapshot{environments: environments.Items}
	for _, crd := range crds.Items {
		if group, ok := strings.CutPrefix(crd.Name, configCRDPrefix); ok {
			f.known.configGroups = append(f.known.configGroups, group)
		}
	}
	slices.Sort(f.known.configGroups)
	return f.known, nil
}
