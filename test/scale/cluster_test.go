package scale_test

import (
	"context"
	"strconv"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/apimachinery/pkg/util/managedfields/managedfieldstest"
	"k8s.io/apimachinery/pkg/util/uuid"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
)

var (
	configMapKind = schema.GroupVersionKind{Version: "v1", Kind: "ConfigMap"}
	// applier does server-side apply as an API server does for a resource without a schema.
	applier = managedfieldstest.NewFakeFieldManager(managedfields.NewDeducedTypeConverter(), configMapKind)
)

func mapper() meta.RESTMapper {
	m := meta.NewDefaultRESTMapper([]schema.GroupVersion{configMapKind.GroupVersion()})
	m.Add(configMapKind, meta.RESTScopeNamespace)
	return m
}

// cluster is a simulated spoke: the requests that an agent makes to store its state and to apply
// ConfigMaps, answered from memory. It has no admission, no deletion and no controllers.
type cluster struct {
	mu sync.Mutex
	// log holds every write. A resource version is a place in it.
	log     []write
	latest  map[key]*unstructured.Unstructured
	changed chan struct{}
}

type key struct{ resource, namespace, name string }

type write struct {
	key
	watch.Event
}

func newCluster() *cluster {
	return &cluster{latest: map[key]*unstructured.Unstructured{}, changed: make(chan struct{})}
}

func (c *cluster) Resource(r schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return collection{cluster: c, resource: r.Resource}
}

// count returns how many of a resource exist, and how many writes they have had.
func (c *cluster) count(resource string) (existing, writes int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, w := range c.log {
		if w.resource == resource {
			if writes++; w.Type == watch.Added {
				existing++
			}
		}
	}
	return existing, writes
}

// collection panics on a request that is not simulated.
type collection struct {
	dynamic.ResourceInterface
	*cluster
	resource, namespace string
}

func (c collection) Namespace(namespace string) dynamic.ResourceInterface {
	c.namespace = namespace
	return c
}

func (c collection) Get(_ context.Context, name string, _ metav1.GetOptions, _ ...string) (*unstructured.Unstructured, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if u := c.latest[c.key(name)]; u != nil {
		return u.DeepCopy(), nil
	}
	return nil, apierrors.NewNotFound(schema.GroupResource{Resource: c.resource}, name)
}

func (c collection) Create(_ context.Context, u *unstructured.Unstructured, o metav1.CreateOptions, _ ...string) (*unstructured.Unstructured, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.latest[c.key(u.GetName())] != nil {
		return nil, apierrors.NewAlreadyExists(schema.GroupResource{Resource: c.resource}, u.GetName())
	}
	return c.put(u.DeepCopy()), nil
}

func (c collection) Update(_ context.Context, u *unstructured.Unstructured, _ metav1.UpdateOptions, _ ...string) (*unstructured.Unstructured, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.put(u.DeepCopy()), nil
}

func (c collection) Apply(_ context.Context, name string, u *unstructured.Unstructured, o metav1.ApplyOptions, _ ...string) (*unstructured.Unstructured, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	live := c.latest[c.key(name)].DeepCopy()
	if live == nil {
		live = &unstructured.Unstructured{}
		live.SetGroupVersionKind(configMapKind)
	}
	merged, err := applier.Apply(live, u.DeepCopy(), o.FieldManager, o.Force)
	if err != nil {
		return nil, err
	}
	return c.put(merged.(*unstructured.Unstructured)), nil
}

func (c collection) List(_ context.Context, o metav1.ListOptions) (*unstructured.UnstructuredList, error) {
	selects, err := c.selector(o)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	list := &unstructured.UnstructuredList{}
	list.SetResourceVersion(strconv.Itoa(len(c.log)))
	for k, u := range c.latest {
		if selects(k, u) {
			list.Items = append(list.Items, *u.DeepCopy())
		}
	}
	return list, nil
}

func (c collection) Watch(ctx context.Context, o metav1.ListOptions) (watch.Interface, error) {
	selects, err := c.selector(o)
	if err != nil {
		return nil, err
	}
	seen, err := strconv.Atoi(o.ResourceVersion)
	if err != nil {
		return nil, err
	}
	events := make(chan watch.Event)
	watcher := watch.NewProxyWatcher(events)
	go func() {
		for {
			var out chan<- watch.Event
			var next watch.Event
			c.mu.Lock()
			changed := c.changed
			for ; seen < len(c.log); seen++ {
				if w := c.log[seen]; selects(w.key, w.Object.(*unstructured.Unstructured)) {
					out, next = events, *w.DeepCopy()
					break
				}
			}
			c.mu.Unlock()
			select {
			case out <- next:
				seen++
			case <-changed:
			case <-watcher.StopChan():
				return
			case <-ctx.Done():
				return
			}
		}
	}()
	return watcher, nil
}

func (c collection) key(name string) key { return key{c.resource, c.namespace, name} }

func (c collection) put(u *unstructured.Unstructured) *unstructured.Unstructured {
	k, event := c.key(u.GetName()), watch.Modified
	if old := c.latest[k]; old != nil {
		u.SetUID(old.GetUID())
		u.SetCreationTimestamp(old.GetCreationTimestamp())
	} else {
		u.SetUID(uuid.NewUUID())
		u.SetCreationTimestamp(metav1.Now())
		event = watch.Added
	}
	u.SetNamespace(c.namespace)
	u.SetResourceVersion(strconv.Itoa(len(c.log) + 1))
	c.latest[k], c.log = u, append(c.log, write{k, watch.Event{Type: event, Object: u}})
	close(c.changed)
	c.changed = make(chan struct{})
	return u.DeepCopy()
}

func (c collection) selector(o metav1.ListOptions) (func(key, *unstructured.Unstructured) bool, error) {
	byLabel, err := labels.Parse(o.LabelSelector)
	if err != nil {
		return nil, err
	}
	byField, err := fields.ParseSelector(o.FieldSelector)
	return func(k key, u *unstructured.Unstructured) bool {
		return k.resource == c.resource && (c.namespace == "" || k.namespace == c.namespace) &&
			byLabel.Matches(labels.Set(u.GetLabels())) &&
			byField.Matches(fields.Set{"metadata.name": k.name, "metadata.namespace": k.namespace})
	}, err
}
