// Package identity knows the hub's IDs. The hub marks what it delivers with one, and so tells its own
// resources from another hub's. A restore or an import of keys adds IDs while the hub runs. Start at IDs.Get.
package identity

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/internal/trust/hubid"
)

// IDs follows the Secrets that hold the hub's IDs.
type IDs struct {
	cache     cache.Cache
	namespace string
	known     chan struct{}

	mu        sync.Mutex
	secrets   []corev1.Secret
	ids       []string
	followers []func()
}

// New returns IDs that are known once Start has found one.
func New(c cache.Cache, namespace string) *IDs {
	return &IDs{cache: c, namespace: namespace, known: make(chan struct{})}
}

// Start follows the IDs until ctx ends.
func (i *IDs) Start(ctx context.Context) error {
	var held corev1.SecretList
	err := changes.Follow(ctx, i.cache, &corev1.Secret{}, func(_, after *corev1.Secret) { i.add(after) })
	if err == nil {
		err = i.cache.List(ctx, &held, client.InNamespace(i.namespace), client.HasLabels{hubid.Label})
	}
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("read the hub's IDs: %w", err)
	}
	secrets := make([]*corev1.Secret, len(held.Items))
	for n := range held.Items {
		secrets[n] = &held.Items[n]
	}
	i.add(secrets...)
	<-ctx.Done()
	return nil
}

// add takes the new IDs among the Secrets. No ID is ever dropped: after the deletion of a Secret, the hub
// would take its own resources for another hub's.
func (i *IDs) add(secrets ...*corev1.Secret) {
	i.mu.Lock()
	before := len(i.secrets)
	for _, s := range secrets {
		if s != nil && s.Namespace == i.namespace && hubid.Is(s) && !slices.Contains(i.ids, s.Labels[hubid.Label]) {
			i.secrets = append(i.secrets, *s)
			i.ids = hubid.In(i.secrets)
		}
	}
	grew, followers := len(i.secrets) > before, i.followers
	i.mu.Unlock()
	switch {
	case grew && before == 0:
		close(i.known)
	case grew:
		for _, changed := range followers {
			changed()
		}
	}
}

// Get waits until there is an ID, and returns them all. The first is the one to mark resources with. The
// caller must not change them.
func (i *IDs) Get(ctx context.Context) ([]string, error) {
	select {
	case <-i.known:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.ids, nil
}

// Follow calls changed, which must not block, whenever Get has a new answer.
func (i *IDs) Follow(changed func()) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.followers = append(i.followers, changed)
}
