package target

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/store"
	"github.com/axle-hub/axle/internal/management"
)

// A Key identifies a resource in any API version. Only the spoke knows whether a kind has namespaces, so
// a missing namespace counts as the default one.
type Key struct {
	spoke           string
	kind            schema.GroupKind
	namespace, name string
}

// Key returns the key of the record's resource.
func (r Record) Key() Key {
	return Key{r.Spoke, schema.FromAPIVersionAndKind(r.APIVersion, r.Kind).GroupKind(), cmp.Or(r.Namespace, metav1.NamespaceDefault), r.Name}
}

// An Index knows which Objects want each resource. It goes by their records, so an Object that the
// fence has refused wants nothing.
type Index struct {
	store  *store.Store
	listed chan struct{}

	mu      sync.Mutex
	objects map[Key]sets.Set[string]
	wants   map[string]Key
	// followers are told of each resource that an Object comes to want, or stops wanting.
	followers []func(Key)
}

// NewIndex returns an index that answers once Start has filled it.
func NewIndex(s *store.Store) *Index {
	return &Index{store: s, listed: make(chan struct{}), objects: map[Key]sets.Set[string]{}, wants: map[string]Key{}}
}

// Start follows the Objects until ctx ends.
func (x *Index) Start(ctx context.Context) error {
	x.store.Subscribe(ctx, objectv1.ObjectKind, store.Watcher{Changed: x.changed, Listed: sync.OnceFunc(func() { close(x.listed) })})
	<-ctx.Done()
	return nil
}

// Wanted returns the resource that an Object asks for, unless it has none on record or is being deleted.
func Wanted(object metav1.Object) (Record, bool) {
	records, _ := Read(object.GetAnnotations()) // The Object's own controller reports a damaged record.
	if len(records) == 0 || object.GetDeletionTimestamp() != nil {
		return Record{}, false
	}
	return records[len(records)-1], true
}

// Follow calls changed, which must not block, whenever Wanting may have a new answer for a resource.
func (x *Index) Follow(changed func(Key)) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.followers = append(x.followers, changed)
}

func (x *Index) changed(before, after *store.Item) {
	if before != nil && after != nil && before.UID == after.UID && before.Generation == after.Generation &&
		before.Annotations[keys.AnnotationTargets] == after.Annotations[keys.AnnotationTargets] {
		return
	}
	name := cmp.Or(after, before).Name
	var touched []Key
	x.mu.Lock()
	if k, known := x.wants[name]; known {
		if delete(x.wants, name); x.objects[k].Delete(name).Len() == 0 {
			delete(x.objects, k)
		}
		touched = append(touched, k)
	}
	if after != nil {
		if r, wanted := Wanted(after); wanted {
			k := r.Key()
			if x.objects[k] == nil {
				x.objects[k] = sets.New[string]()
			}
			x.wants[name], touched = k, append(touched, k)
			x.objects[k].Insert(name)
		}
	}
	followers := x.followers
	x.mu.Unlock()
	for _, changed := range followers {
		for _, k := range touched {
			changed(k)
		}
	}
}

// Wanting returns the name of an Object that wants a resource and may create it, or "". It passes over
// the Objects that except matches.
func (x *Index) Wanting(ctx context.Context, r Record, except func(object string) bool) (string, error) {
	select {
	case <-x.listed:
	case <-ctx.Done():
		return "", ctx.Err()
	}
	x.mu.Lock()
	candidates := slices.Sorted(maps.Keys(x.objects[r.Key()]))
	x.mu.Unlock()
	for _, name := range slices.DeleteFunc(candidates, except) {
		// The store knows of the hub's own writes before the index does.
		item, err := x.store.Get(ctx, objectv1.ObjectKind, types.NamespacedName{Name: name})
		if apierrors.IsNotFound(err) {
			continue
		}
		var object objectv1.Object
		if err == nil {
			err = item.Decode(&object)
		}
		if err != nil {
			return "", fmt.Errorf("read Object %s: %w", name, err)
		}
		if now, wanted := Wanted(item); wanted && now.Key() == r.Key() && management.PolicyOf(&object).Create {
			return name, nil
		}
	}
	return "", nil
}
