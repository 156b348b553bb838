package store

import (
	"context"
	"fmt"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
	ctrlcache "sigs.k8s.io/controller-runtime/pkg/cache"
)

var (
	secretKind = corev1.SchemeGroupVersion.WithKind("Secret")
	secretType = metav1.TypeMeta{APIVersion: secretKind.Version, Kind: secretKind.Kind}
)

// TrimSecret drops the data of one of Helm's records, which are large and many, before it is cached.
// Get asks the API server for such a Secret, and List gives it without data.
func TrimSecret(s *corev1.Secret) {
	if isTrimmed(s) {
		s.Data = nil
	}
}

func isTrimmed(s *corev1.Secret) bool { return s != nil && s.Type == "helm.sh/release.v1" }

// ShareSecrets has the store take Secrets from an informer that holds them all anyway, so that they
// are watched and held in memory once. Call it before anything else uses the store.
func (c *caches) ShareSecrets(ctx context.Context, informer ctrlcache.Informer) error {
	k := newKindCache()
	k.namespaced, k.shared = true, true
	h := &secretHandler{k: k}
	registration, err := informer.AddEventHandler(h)
	if err != nil {
		return fmt.Errorf("watch Secrets: %w", err)
	}
	go func() {
		if cache.WaitForCacheSync(ctx.Done(), registration.HasSynced) {
			h.endList()
		}
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.kinds[secretKind] = k
	return nil
}

// secretHandler turns an informer's events into what a reflector would give: a list, and then changes.
type secretHandler struct {
	k *kindCache

	mu      sync.Mutex
	listed  bool
	initial []any
	newest  string
}

func (h *secretHandler) OnAdd(obj any, initial bool) {
	if !initial || !h.addToList(obj) {
		h.observe(obj, false)
	}
}

func (h *secretHandler) OnUpdate(_, obj any) { h.observe(obj, false) }

func (h *secretHandler) OnDelete(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	h.observe(obj, true)
}

// addToList collects a Secret of the informer's first list. It reports false once that has ended.
func (h *secretHandler) addToList(obj any) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	secret, ok := obj.(*corev1.Secret)
	if h.listed || !ok {
		return false
	}
	if h.initial = append(h.initial, secret); revision(secret.ResourceVersion) > revision(h.newest) {
		h.newest = secret.ResourceVersion
	}
	return true
}

func (h *secretHandler) endList() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.listed {
		_ = h.k.Replace(h.initial, h.newest) // It fails only for what is no Secret.
		h.listed, h.initial = true, nil
	}
}

func (h *secretHandler) observe(obj any, deleted bool) {
	h.endList()
	_ = h.k.observe(obj, deleted) // It fails only for what is no Secret.
}

// secretItem copies nothing but the metadata's fixed part.
func secretItem(s *corev1.Secret) *Item {
	return &Item{PartialObjectMetadata: metav1.PartialObjectMetadata{TypeMeta: secretType, ObjectMeta: s.ObjectMeta}, secret: s}
}

// dropObservedWrites forgets the hub's own writes that the informer has passed. After a broken watch an informer
// lists again without saying so, and a write may never get an event of its own. The lock is held.
func (k *kindCache) dropObservedWrites() {
	maps.DeleteFunc(k.written, func(key types.NamespacedName, w write) bool {
		seen := k.seen[key]
		return revision(w.item.ResourceVersion) <= k.position && (!w.gone || seen == nil || seen.UID != w.item.UID)
	})
}
