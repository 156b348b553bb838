package providerconfig

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

const (
	// finalizerSecret is on a spoke's credentials only while the spoke has Objects.
	finalizerSecret = "fleet.axle.dev/in-use"

	bySecret = "spoke.secrets"
)

// users knows the Objects that name each spoke, or still have a resource on it.
type users struct {
	mu      sync.Mutex
	objects map[string]map[string]struct{} // by spoke
}

// follow returns once it knows every Object, so that no spoke is taken for unused. It calls changed
// when a spoke gains its first Object or loses its last.
func (u *users) follow(ctx context.Context, s *store.Store, changed func(spoke string)) {
	u.objects = map[string]map[string]struct{}{}
	listed := make(chan struct{})
	s.Subscribe(ctx, objectv1.ObjectKind, store.Watcher{
		Changed: func(before, after *store.Item) {
			if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation &&
				before.Annotations[keys.AnnotationTargets] == after.Annotations[keys.AnnotationTargets] {
				return
			}
			for _, spoke := range u.move(cmp.Or(after, before).Name, spokesOf(before), spokesOf(after)) {
				changed(spoke)
			}
		},
		Listed: sync.OnceFunc(func() { close(listed) }),
	})
	select {
	case <-listed:
	case <-ctx.Done():
	}
}

func (u *users) move(object string, from, to []string) (turned []string) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, spoke := range to {
		if u.objects[spoke] == nil {
			u.objects[spoke] = map[string]struct{}{}
			turned = append(turned, spoke)
		}
		u.objects[spoke][object] = struct{}{}
	}
	for _, spoke := range from {
		if slices.Contains(to, spoke) {
			continue
		}
		if delete(u.objects[spoke], object); len(u.objects[spoke]) == 0 {
			delete(u.objects, spoke)
			turned = append(turned, spoke)
		}
	}
	return turned
}

func (u *users) any(spoke string) bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return u.objects[spoke] != nil
}

func (u *users) of(spoke string) []string {
	u.mu.Lock()
	defer u.mu.Unlock()
	return slices.Collect(maps.Keys(u.objects[spoke]))
}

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

func secretsOf(config *spokev1.ProviderConfig) (all []client.ObjectKey) {
	if config == nil || config.Pull() {
		return nil
	}
	for _, ref := range config.Secrets() {
		all = append(all, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name})
	}
	return all
}

func indexSecrets(o client.Object) (values []string) {
	config, _ := o.(*spokev1.ProviderConfig)
	for _, key := range secretsOf(config) {
		values = append(values, key.String())
	}
	return values
}

// configsOf returns the ProviderConfigs that take credentials from a Secret. They belong to the cache.
func (p *provider) configsOf(ctx context.Context, secret client.ObjectKey) ([]spokev1.ProviderConfig, error) {
	var list spokev1.ProviderConfigList
	err := p.h.Client.List(ctx, &list, client.MatchingFields{bySecret: secret.String()}, client.UnsafeDisableDeepCopy)
	return list.Items, err
}

func held(secret *corev1.Secret) bool {
	return controllerutil.ContainsFinalizer(secret, finalizerSecret)
}

// holdSecret keeps a Secret from deletion while any spoke that it opens has Objects.
func (p *provider) holdSecret(ctx context.Context, key client.ObjectKey) (time.Duration, error) {
	secret := &corev1.Secret{}
	if err := p.h.Client.Get(ctx, key, secret); err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	configs, err := p.configsOf(ctx, key)
	if err != nil {
		return 0, err
	}
	needed := slices.ContainsFunc(configs, func(c spokev1.ProviderConfig) bool { return p.users.any(c.Name) })
	return 0, client.IgnoreNotFound(p.setFinalizer(ctx, secret, finalizerSecret, needed))
}

func (p *provider) setFinalizer(ctx context.Context, o client.Object, finalizer string, wanted bool) error {
	// What is being deleted can gain no finalizer.
	if wanted == controllerutil.ContainsFinalizer(o, finalizer) || (wanted && o.GetDeletionTimestamp() != nil) {
		return nil
	}
	before, _ := o.DeepCopyObject().(client.Object)
	if wanted {
		controllerutil.AddFinalizer(o, finalizer)
	} else {
		controllerutil.RemoveFinalizer(o, finalizer)
	}
	return p.h.Client.Patch(ctx, o, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}
