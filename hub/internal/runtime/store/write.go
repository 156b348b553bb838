package store

import (
	"context"
	"encoding/json"
	"path"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
)

// Create makes a resource, and fails if it exists.
func (s *Store) Create(ctx context.Context, u *unstructured.Unstructured, manager string) (*Item, error) {
	return s.sendOwn(ctx, s.rest.Post, u, manager)
}

// Apply applies on the server, with force. A resourceVersion in u is a precondition.
func (s *Store) Apply(ctx context.Context, u *unstructured.Unstructured, manager string) (*Item, error) {
	return s.send(ctx, s.rest.Patch(types.ApplyPatchType).Name(u.GetName()).Param("force", "true"), u, manager)
}

// Update replaces a resource.
func (s *Store) Update(ctx context.Context, u *unstructured.Unstructured, manager string) (*Item, error) {
	return s.sendOwn(ctx, func() *rest.Request { return s.rest.Put().Name(u.GetName()) }, u, manager)
}

// UpdateStatus replaces a resource's status.
func (s *Store) UpdateStatus(ctx context.Context, u *unstructured.Unstructured, manager string) (*Item, error) {
	return s.sendOwn(ctx, func() *rest.Request { return s.rest.Put().Name(u.GetName()).SubResource("status") }, u, manager)
}

// Patch patches a resource or one of its subresources.
func (s *Store) Patch(ctx context.Context, gvk schema.GroupVersionKind, key types.NamespacedName,
	patchType types.PatchType, patch []byte, manager string, subresource ...string,
) (*Item, error) {
	request := func() *rest.Request {
		return s.rest.Patch(patchType).Name(key.Name).SubResource(subresource...).Body(patch)
	}
	var subject metav1.Object = &metav1.ObjectMeta{Namespace: key.Namespace}
	if k := s.watched(gvk); k != nil {
		if item := k.get(key); item != nil {
			subject = item
		}
	}
	item, err := s.write(ctx, request().Param("fieldManager", manager), gvk, subject)
	if err != nil && patchType == types.MergePatchType {
		return s.excuse(ctx, err, gvk, subject, request)
	}
	return item, err
}

// PatchMetadata merges fields, such as finalizers or annotations, into the metadata of item. It
// fails with a conflict if the resource has changed since item was read.
func (s *Store) PatchMetadata(ctx context.Context, item *Item, fields map[string]any, manager string) (*Item, error) {
	fields["resourceVersion"] = item.ResourceVersion
	patch, err := json.Marshal(map[string]any{"metadata": fields})
	if err != nil {
		return nil, err
	}
	return s.Patch(ctx, item.GroupVersionKind(), item.Key(), types.MergePatchType, patch, manager)
}

// Delete deletes the resource that item was read from, and no later one of the same name.
func (s *Store) Delete(ctx context.Context, item *Item) error {
	return s.deleteIf(ctx, item, metav1.Preconditions{UID: &item.UID})
}

// DeleteUnchanged is Delete for a decision that rests on what item holds, such as its owner. It
// returns a conflict if the resource has changed since.
func (s *Store) DeleteUnchanged(ctx context.Context, item *Item) error {
	return s.deleteIf(ctx, item, metav1.Preconditions{UID: &item.UID, ResourceVersion: &item.ResourceVersion})
}

func (s *Store) deleteIf(ctx context.Context, item *Item, holds metav1.Preconditions) error {
	body, err := json.Marshal(metav1.DeleteOptions{Preconditions: &holds, PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if err != nil {
		return err
	}
	reply, err := s.do(ctx, s.rest.Delete().Name(item.Name).Body(body), item.GroupVersionKind(), item)
	if err != nil {
		return err
	}
	if reply.DeletionTimestamp != nil {
		s.record(item.GroupVersionKind(), reply, isFinalized(reply))
	} else { // The reply is a Status, or the last state of what is gone.
		s.record(item.GroupVersionKind(), item, true)
	}
	return nil
}

func (s *Store) send(ctx context.Context, r *rest.Request, u *unstructured.Unstructured, manager string) (*Item, error) {
	gvk := canonical(u.GroupVersionKind())
	if gvk != u.GroupVersionKind() {
		u = u.DeepCopy()
		u.SetGroupVersionKind(gvk)
	}
	body, err := json.Marshal(u.Object)
	if err != nil {
		return nil, err
	}
	return s.write(ctx, r.Param("fieldManager", manager).Body(body), gvk, u)
}

func (s *Store) write(ctx context.Context, r *rest.Request, gvk schema.GroupVersionKind, subject metav1.Object) (*Item, error) {
	item, err := s.do(ctx, r, gvk, subject)
	if err == nil {
		s.record(gvk, item, isFinalized(item))
	}
	return item, err
}

func (s *Store) do(ctx context.Context, r *rest.Request, gvk schema.GroupVersionKind, subject metav1.Object) (*Item, error) {
	m, err := s.mapping(gvk)
	if err != nil {
		return nil, err
	}
	return s.doAt(ctx, r, m, subject)
}

func (s *Store) doAt(ctx context.Context, r *rest.Request, m *meta.RESTMapping, subject metav1.Object) (*Item, error) {
	leave, err := s.writes.enter(ctx, laneOf(subject))
	if err != nil {
		return nil, err
	}
	result := at(r, m, subject.GetNamespace()).Do(ctx)
	leave()
	if err := result.Error(); err != nil {
		return nil, err
	}
	reply, _ := result.Raw() // Its error has been returned.
	return parseItem(reply)
}

// at points a request at a kind's resources, in a namespace if it is given and the kind has them.
func at(r *rest.Request, m *meta.RESTMapping, namespace string) *rest.Request {
	root := "/apis"
	if m.Resource.Group == "" {
		root = "/api"
	}
	return r.AbsPath(path.Join(root, m.Resource.Group, m.Resource.Version)).Resource(m.Resource.Resource).
		NamespaceIfScoped(namespace, namespace != "" && m.Scope.Name() == meta.RESTScopeNameNamespace)
}

func (s *Store) record(gvk schema.GroupVersionKind, item *Item, gone bool) {
	if k := s.watched(gvk); k != nil {
		k.wrote(item, gone)
	}
}

// isFinalized reports whether the write that returned item also removed it.
func isFinalized(item *Item) bool {
	grace := item.DeletionGracePeriodSeconds
	return grace != nil && *grace == 0 && len(item.Finalizers) == 0
}
