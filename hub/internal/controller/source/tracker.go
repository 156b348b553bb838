package source

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
)

// A tracker is what the reconciler remembers of one Source. Losing it costs reads, never writes.
type tracker struct {
	uid types.UID
	// replaced are versions of the Source that this hub has written over, and its cache may still show.
	replaced []string
	statusAt time.Time

	// inventory is what inventoryText was decoded from or encoded to.
	inventory     inventory
	inventoryText string

	watches map[schema.GroupVersionKind]context.CancelFunc
	memos   map[folder.ID]*memo

	syncRequest, pruneRequest moment

	// change is nil while the gate is open, and resumed is true once one from before a restart has been looked for.
	change  *change
	resumed bool
	// leaving is the gate's. It is replaced, and never changed.
	leaving sets.Set[lineage.ID]
}

// A moment is when a value was first seen.
type moment struct {
	value string
	at    time.Time
}

// see reports whether the value is new.
func (m *moment) see(value string) bool {
	if m.value == value {
		return false
	}
	*m = moment{value, time.Now()}
	return true
}

func (r *reconciler) track(src *fleet.Source) *tracker {
	r.mu.Lock()
	t := r.trackers[src.Name]
	r.mu.Unlock()
	if t != nil && t.uid == src.UID {
		return t
	}
	r.forget(src.Name)
	t = &tracker{uid: src.UID, inventory: inventory{}, watches: map[schema.GroupVersionKind]context.CancelFunc{}}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.trackers[src.Name] = t
	return t
}

func (r *reconciler) forget(name string) {
	r.mu.Lock()
	t := r.trackers[name]
	delete(r.trackers, name)
	r.mu.Unlock()
	r.Gates.Forget(removal.SourceID(name))
	if t == nil {
		return
	}
	for _, stop := range t.watches {
		stop()
	}
	r.pollers.forget(name)
	setStanding(name, nil)
}

// watch has changes to a kind wake the Source, for as long as its passes read that kind.
func (p *pass) watch(gvk schema.GroupVersionKind) {
	p.watched.Insert(gvk)
	if p.watches[gvk] != nil {
		return
	}
	ctx, stop := context.WithCancel(p.leading)
	p.watches[gvk] = stop
	r, name := p.reconciler, p.src.Name
	r.Store.Subscribe(ctx, gvk, store.Watcher{
		Listed: func() { r.enqueue(name) },
		Changed: func(before, after *store.Item) {
			// A ProviderConfig may name another Secret, and a deletion may make way for this Source.
			configured := gvk.Kind == kindProviderConfig && (before == nil || after != nil && before.Generation != after.Generation)
			if configured || after == nil || holderOf(before) == name || holderOf(after) == name {
				r.enqueue(name)
			}
		},
	})
}

func (p *pass) dropUnusedWatches() {
	for gvk, stop := range p.watches {
		if !p.watched.Has(gvk) {
			stop()
			delete(p.watches, gvk)
		}
	}
}

// holderOf names the Source that last applied a resource, which may be nil.
func holderOf(item *store.Item) string {
	if item == nil {
		return ""
	}
	return item.Annotations[fleet.AnnotationSource]
}
