package source

import (
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// watches wake one Source at changes to the kinds that its reconciles read.
type watches struct {
	ctx     context.Context
	store   *store.Store
	source  string
	changed func()
	stop    map[schema.GroupVersionKind]context.CancelFunc
}

func (w *watches) start(gvk schema.GroupVersionKind) {
	if w.stop[gvk] != nil {
		return
	}
	if w.stop == nil {
		w.stop = map[schema.GroupVersionKind]context.CancelFunc{}
	}
	ctx, stop := context.WithCancel(w.ctx)
	w.stop[gvk] = stop
	w.store.Subscribe(ctx, gvk, store.Watcher{
		Listed: w.changed,
		Changed: func(before, after *store.Item) {
			// A ProviderConfig may name another Secret, and a deletion may make way for this Source.
			configured := gvk.Kind == kindProviderConfig && (before == nil || after != nil && before.Generation != after.Generation)
			if configured || after == nil || appliedBy(before) == w.source || appliedBy(after) == w.source {
				w.changed()
			}
		},
	})
}

func (w *watches) keepOnly(kinds sets.Set[schema.GroupVersionKind]) {
	for gvk, stop := range w.stop {
		if !kinds.Has(gvk) {
			stop()
			delete(w.stop, gvk)
		}
	}
}
