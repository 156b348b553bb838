package providerconfig

import (
	"cmp"
	"context"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// An objectIndex knows the Objects that name each spoke, or still have a resource on it.
type objectIndex struct {
	// listed is closed once every Object is known.
	listed chan struct{}

	mu      sync.Mutex
	bySpoke map[string]sets.Set[types.NamespacedName]
}

func newObjectIndex() *objectIndex {
	return &objectIndex{listed: make(chan struct{}), bySpoke: map[string]sets.Set[types.NamespacedName]{}}
}

// watch fills the index until ctx ends. It calls changed when a spoke gains its first Object or loses its last.
func (x *objectIndex) watch(ctx context.Context, s *store.Store, changed func(spoke string)) {
	s.Subscribe(ctx, objectv1.ObjectKind, store.Watcher{
		Changed: func(before, after *store.Item) {
			if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation &&
				before.Annotations[keys.AnnotationTargets] == after.Annotations[keys.AnnotationTargets] {
				return
			}
			for _, spoke := range x.move(cmp.Or(after, before).Key(), spokesOf(before), spokesOf(after)) {
				changed(spoke)
			}
		},
		Listed: sync.OnceFunc(func() { close(x.listed) }),
	})
}

func (x *objectIndex) waitUntilListed(ctx context.Context) error {
	select {
	case <-x.listed:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// move returns the spokes that have gained their first Object or lost their last.
func (x *objectIndex) move(object types.NamespacedName, from, to []string) (changed []string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, spoke := range to {
		if x.bySpoke[spoke] == nil {
			x.bySpoke[spoke] = sets.New[types.NamespacedName]()
			changed = append(changed, spoke)
		}
		x.bySpoke[spoke].Insert(object)
	}
	for _, spoke := range from {
		if !slices.Contains(to, spoke) && len(x.bySpoke[spoke].Delete(object)) == 0 {
			delete(x.bySpoke, spoke)
			changed = append(changed, spoke)
		}
	}
	return changed
}

func (x *objectIndex) inUse(spoke string) bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.bySpoke[spoke] != nil
}

func (x *objectIndex) on(spoke string) []types.NamespacedName {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.bySpoke[spoke].UnsortedList()
}

// spokesOf returns the spoke that an Object names, and those on which it has recorded a resource.
func spokesOf(item *store.Item) []string {
	if item == nil {
		return nil
	}
	var object struct {
		Spec struct {
			Ref *objectv1.ConfigReference `json:"providerConfigRef"`
		} `json:"spec"`
	}
	_ = item.Decode(&object) // The schema has checked the field.
	spokes := []string{(&objectv1.ObjectSpec{ProviderConfigRef: object.Spec.Ref}).Spoke()}
	records, _ := target.Read(item.Annotations) // The Object's own controller reports a damaged record.
	for _, r := range records {
		spokes = append(spokes, r.Spoke)
	}
	return spokes
}

const (
	// finalizerSecret is on a spoke's credentials only while the spoke has Objects.
	finalizerSecret = "fleet.axle.dev/in-use"
	// indexBySecret finds ProviderConfigs by the namespace/name of their Secrets.
	indexBySecret = "spoke.secrets"
)

// reconcileSecret keeps a Secret from deletion while it has the credentials of any spoke with Objects.
func (r *reconciler) reconcileSecret(ctx context.Context, key client.ObjectKey) (reconcile.Result, error) {
	secret := &corev1.Secret{}
	if err := r.h.Client.Get(ctx, key, secret); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	configs, err := configsUsing(ctx, r.h.Client, key)
	if err != nil {
		return reconcile.Result{}, err
	}
	needed := slices.ContainsFunc(configs, func(c spokev1.ProviderConfig) bool { return r.objects.inUse(c.Name) })
	return reconcile.Result{}, client.IgnoreNotFound(setFinalizer(ctx, r.h.Client, secret, finalizerSecret, needed))
}

// configsUsing returns the ProviderConfigs that take credentials from a Secret. They belong to the cache.
func configsUsing(ctx context.Context, cache client.Reader, secret client.ObjectKey) ([]spokev1.ProviderConfig, error) {
	var list spokev1.ProviderConfigList
	err := cache.List(ctx, &list, client.MatchingFields{indexBySecret: secret.String()}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

func secretsOf(config *spokev1.ProviderConfig) (all []client.ObjectKey) {
	if config == nil || config.Pull() {
		return nil
	}
	for _, ref := range config.Secrets() {
		all = append(all, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name})
	}
	return all
}

func secretIndexValues(o client.Object) (values []string) {
	config, _ := o.(*spokev1.ProviderConfig)
	for _, key := range secretsOf(config) {
		values = append(values, key.String())
	}
	return values
}
