package rollout

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// findUnpinned finds the EnvironmentConfigRevisions that no copy runs or may go back to. A young one
// stays, since it is made before it is pinned, and a restore may bring it before its copies.
func (w *world) findUnpinned(revisions []*store.Item, copies []*testimony) {
	pinned := sets.New[string]()
	for _, t := range copies {
		pinned.Insert(t.configs...)
	}
	for _, revision := range revisions {
		if pinned.Has(revision.Name) {
			continue
		}
		if left := revision.CreationTimestamp.Add(restoreGrace).Sub(w.now); left > 0 {
			w.recheckIn(left)
		} else {
			w.unpinned = append(w.unpinned, revision)
		}
	}
}
