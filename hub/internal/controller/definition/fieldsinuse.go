package definition

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/converge/storageversion"
)

const (
	// maxUsersNamed bounds how many resources a condition names for one field.
	maxUsersNamed = 10
	// recheckDelay gathers changes to an XRD's resources, since each check lists them all.
	recheckDelay = 2 * time.Second
)

// fieldsInUse holds, by path, the fields that an edit would drop from the resources that use them.
type fieldsInUse map[string]fieldUse

type fieldUse struct {
	users    []string
	required bool
}

func (f fieldsInUse) add(user string, drops []xcrd.Drop) {
	for _, drop := range drops {
		use := f[drop.Path]
		f[drop.Path] = fieldUse{append(use.users, user), use.required || drop.Required}
	}
}

// String gives the advice first, since a long message is cut.
func (f fieldsInUse) String() string {
	var fields []string
	for _, path := range slices.Sorted(maps.Keys(f)) {
		use := f[path]
		text := path + " is used by " + strings.Join(use.users[:min(len(use.users), maxUsersNamed)], ", ")
		if more := len(use.users) - maxUsersNamed; more > 0 {
			text += fmt.Sprintf(" and %d more", more)
		}
		if use.required {
			text += " (it is required, so first make it optional)"
		}
		fields = append(fields, text)
	}
	return "the edit waits, since it would drop fields that are in use. Put them back, or remove them from what uses them: " + strings.Join(fields, "; ")
}

// findFieldsInUse names the resources that would lose a field. It reads live, because a resource that a
// cache has yet to see would lose it too.
func findFieldsInUse(ctx context.Context, live client.Reader, edits []*crdChange) (fieldsInUse, error) {
	users := fieldsInUse{}
	for _, c := range edits {
		kind, ok := c.liveKind()
		if !ok {
			continue
		}
		edit, err := xcrd.NewEdit(c.live, c.want)
		if err != nil {
			return nil, err
		}
		if !edit.ChangesSpec() {
			continue
		}
		all, err := storageversion.List(ctx, live, kind)
		if err != nil {
			return nil, err
		}
		for _, u := range all {
			users.add(lineage.To(kind, u).String(), edit.Drops(u))
		}
	}
	return users, nil
}

// liveKind returns the kind of the resources that exist now, if there can be any.
func (c *crdChange) liveKind() (schema.GroupVersionKind, bool) {
	if c.live == nil {
		return schema.GroupVersionKind{}, false
	}
	kind, _ := storageversion.Kind(c.live)
	return kind, serves(c.live, kind)
}

// awaitedKinds returns the kinds whose resources hold back the edit, by the fields that they use.
func (p plan) awaitedKinds() (kinds []schema.GroupVersionKind) {
	if p.refusal.reason != reasonFieldInUse {
		return nil
	}
	for _, c := range p.changes() {
		if kind, ok := c.liveKind(); ok {
			kinds = append(kinds, kind)
		}
	}
	return kinds
}

// instanceWatches wake each XRD whose edit waits for fields in use, when its claims or composites change.
type instanceWatches struct {
	// ctx ends all of the watches.
	ctx   context.Context
	store *store.Store
	wake  func(xrd string)

	mu    sync.Mutex
	byXRD map[string]instanceWatch
}

type instanceWatch struct {
	kinds  []schema.GroupVersionKind
	cancel context.CancelFunc
}

// set replaces the kinds that are watched for an XRD.
func (w *instanceWatches) set(xrd string, kinds []schema.GroupVersionKind) {
	w.mu.Lock()
	defer w.mu.Unlock()
	old, ok := w.byXRD[xrd]
	if slices.Equal(old.kinds, kinds) {
		return
	} else if ok {
		old.cancel()
		delete(w.byXRD, xrd)
	}
	if len(kinds) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(w.ctx)
	w.byXRD[xrd] = instanceWatch{kinds, cancel}
	wakeSoon := fair.Coalesce(recheckDelay, func() { w.wake(xrd) })
	for _, kind := range kinds {
		w.store.Subscribe(ctx, kind, store.Watcher{Changed: func(_, _ *store.Item) { wakeSoon() }, Listed: wakeSoon})
	}
}
