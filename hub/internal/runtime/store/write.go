package store

import (
	"context"
	"encoding/json"
	"path"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// A writer sends the hub's writes, a few at a time, and records each reply in the cache of its kind.
type writer struct {
	rest    rest.Interface
	caches  *caches
	limiter limiter
	// exempt holds the functions that Exempt was given, by group and kind.
	exempt sync.Map
}

// Create makes a resource, and fails if it exists.
func (w *writer) Create(ctx context.Context, u *unstructured.Unstructured, manager string) (*Item, error) {
	return w.sendExemptable(ctx, w.rest.Post, u, manager)
}

// Apply applies on the server, with force. A resourceVersion in u is a precondition.
func (w *writer) Apply(ctx context.Context, u *unstructured.Unstructured, manager string) (*Item, error) {
	return w.send(ctx, w.rest.Patch(types.ApplyPatchType).Name(u.GetName()).Param("force", "true"), u, manager)
}

// Update replaces a resource.
func (w *writer) Update(ctx context.Context, u *unstructured.Unstructured, manager string) (*Item, error) {
	return w.sendExemptable(ctx, func() *rest.Request { return w.rest.Put().Name(u.GetName()) }, u, manager)
}

// UpdateStatus replaces a resource's status.
func (w *writer) UpdateStatus(ctx context.Context, u *unstructured.Unstructured, manager string) (*Item, error) {
	return w.sendExemptable(ctx, func() *rest.Request { return w.rest.Put().Name(u.GetName()).SubResource("status") }, u, manager)
}

// Patch patches a resource or one of its subresources.
func (w *writer) Patch(ctx context.Context, gvk schema.GroupVersionKind, key types.NamespacedName,
	patchType types.PatchType, patch []byte, manager string, subresource ...string,
) (*Item, error) {
	request := func() *rest.Request {
		return w.rest.Patch(patchType).Name(key.Name).SubResource(subresource...).Body(patch)
	}
	var subject metav1.Object = &metav1.ObjectMeta{Namespace: key.Namespace}
	if k := w.caches.of(gvk); k != nil {
		if item := k.get(key); item != nil {
			subject = item
		}
	}
	item, err := w.write(ctx, request().Param("fieldManager", manager), gvk, subject)
	if err != nil && patchType == types.MergePatchType {
		return w.retryIfExempt(ctx, err, gvk, subject, request)
	}
	return item, err
}

// PatchMetadata merges fields, such as finalizers or annotations, into the metadata of item. It
// fails with a conflict if the resource has changed since item was read.
func (w *writer) PatchMetadata(ctx context.Context, item *Item, fields map[string]any, manager string) (*Item, error) {
	fields["resourceVersion"] = item.ResourceVersion
	patch, err := json.Marshal(map[string]any{"metadata": fields})
	if err != nil {
		return nil, err
	}
	return w.Patch(ctx, item.GroupVersionKind(), item.Key(), types.MergePatchType, patch, manager)
}

// Delete deletes the resource that item was read from, and no later one of the same name.
func (w *writer) Delete(ctx context.Context, item *Item) error {
	return w.deleteIf(ctx, item, metav1.Preconditions{UID: &item.UID})
}

// DeleteUnchanged is Delete for a decision that rests on what item holds, such as its owner. It
// returns a conflict if the resource has changed since.
func (w *writer) DeleteUnchanged(ctx context.Context, item *Item) error {
	return w.deleteIf(ctx, item, metav1.Preconditions{UID: &item.UID, ResourceVersion: &item.ResourceVersion})
}

func (w *writer) deleteIf(ctx context.Context, item *Item, preconditions metav1.Preconditions) error {
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: &preconditions, PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if err != nil {
		return err
	}
	reply, err := w.do(ctx, w.rest.Delete().Name(item.Name).Body(body), item.GroupVersionKind(), item)
	if err != nil {
		return err
	}
	if reply.DeletionTimestamp != nil {
		w.record(item.GroupVersionKind(), reply, isFinalized(reply))
	} else { // The reply is a Status, or the last state of what is gone.
		w.record(item.GroupVersionKind(), item, true)
	}
	return nil
}

// send writes u as the body of r.
func (w *writer) send(ctx context.Context, r *rest.Request, u *unstructured.Unstructured, manager string) (*Item, error) {
	gvk := canonical(u.GroupVersionKind())
	if gvk != u.GroupVersionKind() {
		u = u.DeepCopy()
		u.SetGroupVersionKind(gvk)
	}
	body, err := json.Marshal(u.Object)
	if err != nil {
		return nil, err
	}
	return w.write(ctx, r.Param("fieldManager", manager).Body(body), gvk, u)
}

// write makes a request, and records the reply. subject gives the namespace, and the limiter's lane.
func (w *writer) write(ctx context.Context, r *rest.Request, gvk schema.GroupVersionKind, subject metav1.Object) (*Item, error) {
	item, err := w.do(ctx, r, gvk, subject)
	if err == nil {
		w.record(gvk, item, isFinalized(item))
	}
	return item, err
}

func (w *writer) do(ctx context.Context, r *rest.Request, gvk schema.GroupVersionKind, subject metav1.Object) (*Item, error) {
	m, err := w.caches.mapping(gvk)
	if err != nil {
		return nil, err
	}
	return w.doMapped(ctx, r, m, subject)
}

func (w *writer) doMapped(ctx context.Context, r *rest.Request, m *meta.RESTMapping, subject metav1.Object) (*Item, error) {
	release, err := w.limiter.acquire(ctx, laneOf(subject))
	if err != nil {
		return nil, err
	}
	result := forResource(r, m, subject.GetNamespace()).Do(ctx)
	release()
	if err := result.Error(); err != nil {
		return nil, err
	}
	reply, _ := result.Raw() // Its error has been returned.
	return parseItem(reply)
}

// forResource points a request at a kind's resources, in a namespace if it is given and the kind has them.
func forResource(r *rest.Request, m *meta.RESTMapping, namespace string) *rest.Request {
	root := "/apis"
	if m.Resource.Group == "" {
		root = "/api"
	}
	return r.AbsPath(path.Join(root, m.Resource.Group, m.Resource.Version)).Resource(m.Resource.Resource).
		NamespaceIfScoped(namespace, namespace != "" && m.Scope.Name() == meta.RESTScopeNameNamespace)
}

func (w *writer) record(gvk schema.GroupVersionKind, item *Item, gone bool) {
	if k := w.caches.of(gvk); k != nil {
		k.recordWrite(item, gone)
	}
}

// isFinalized reports whether the write that returned item also removed it.
func isFinalized(item *Item) bool {
	grace := item.DeletionGracePeriodSeconds
	return grace != nil && *grace == 0 && len(item.Finalizers) == 0
}
