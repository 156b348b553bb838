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
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/management"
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
	// fenced reports whether the hub keeps the claims of different namespaces apart.
	fenced func(context.Context) (bool, error)

	mu       sync.Mutex
	byTarget map[Key]sets.Set[types.NamespacedName]
	byObject map[types.NamespacedName]Key
	// followers are told of each resource that an Object comes to want, or stops wanting.
	followers []func(Key)
}

// NewIndex returns an index that answers once Start has filled it.
func NewIndex(s *store.Store, fenced func(context.Context) (bool, error)) *Index {
	return &Index{store: s, fenced: fenced, listed: make(chan struct{}), byTarget: map[Key]sets.Set[types.NamespacedName]{}, byObject: map[types.NamespacedName]Key{}}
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
	return records.Current(), true
}

// Follow calls changed, which must not block, whenever WhoWants may have a new answer for a resource.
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
	name := cmp.Or(after, before).Key()
	var touched []Key
	x.mu.Lock()
	if k, known := x.byObject[name]; known {
		if delete(x.byObject, name); x.byTarget[k].Delete(name).Len() == 0 {
			delete(x.byTarget, k)
		}
		touched = append(touched, k)
	}
	if after != nil {
		if r, wanted := Wanted(after); wanted {
			k := r.Key()
			if x.byTarget[k] == nil {
				x.byTarget[k] = sets.New[types.NamespacedName]()
			}
			x.byObject[name], touched = k, append(touched, k)
			x.byTarget[k].Insert(name)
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

// A Holder is who lets a resource go.
type Holder struct {
	// Object is empty if the resource is retained, and so has no Object.
	Object types.NamespacedName
	// ClaimNamespace is empty for an Object that descends from no claim.
	ClaimNamespace string
}

// HolderOf returns an Object as a Holder.
func HolderOf(object metav1.Object) Holder {
	return Holder{types.NamespacedName{Namespace: object.GetNamespace(), Name: object.GetName()}, object.GetLabels()[keys.LabelClaimNamespace]}
}

// Wants say which other Objects want a resource. Only those that may create it count.
type Wants struct {
	// NextHolder is an Object that may take it over, or is empty.
	NextHolder string
	// Elsewhere is true if it is wanted only by Objects of other namespaces' claims, which the fence
	// keeps from taking it over.
	Elsewhere bool
}

// WhoWants looks for Objects other than the holder that want a resource.
func (x *Index) WhoWants(ctx context.Context, r Record, holder Holder) (w Wants, _ error) {
	select {
	case <-x.listed:
	case <-ctx.Done():
		return w, ctx.Err()
	}
	x.mu.Lock()
	candidates := slices.SortedFunc(maps.Keys(x.byTarget[r.Key()]), func(a, b types.NamespacedName) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	x.mu.Unlock()
	for _, name := range candidates {
		if name == holder.Object {
			continue
		}
		item, err := x.getIfWanting(ctx, name, r)
		if err != nil {
			return w, err
		} else if item == nil {
			continue
		}
		theirs := HolderOf(item).ClaimNamespace
		foreign := theirs != "" && holder.ClaimNamespace != "" && theirs != holder.ClaimNamespace
		if foreign && !w.Elsewhere {
			if w.Elsewhere, err = x.fenced(ctx); err != nil {
				return w, err
			}
		}
		if !foreign || !w.Elsewhere {
			return Wants{NextHolder: name.Name}, nil
		}
	}
	return w, nil
}

// getIfWanting returns an Object if it still wants a resource and may create it, or nil.
func (x *Index) getIfWanting(ctx context.Context, name types.NamespacedName, r Record) (*store.Item, error) {
	// The store knows of the hub's own writes before the index does.
	item, err := x.store.Get(ctx, objectv1.ObjectKind, name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	var object objectv1.Object
	if err == nil {
		err = item.Decode(&object)
	}
	if err != nil {
		return nil, fmt.Errorf("read Object %s: %w", name.Name, err)
	}
	if now, wanted := Wanted(item); wanted && now.Key() == r.Key() && management.PolicyOf(&object).Create {
		return item, nil
	}
	return nil, nil
}
