package definition

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/klog/v2"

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

// fieldUsers holds, by path, the fields that an edit would drop.
type fieldUsers map[string]fieldUse

type fieldUse struct {
	users    []string
	required bool
}

func (f fieldUsers) add(user string, drops []xcrd.Drop) {
	for _, drop := range drops {
		use := f[drop.Path]
		f[drop.Path] = fieldUse{append(use.users, user), use.required || drop.Required}
	}
}

// String gives the advice first, since a long message is cut.
func (f fieldUsers) String() string {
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

// findUsers names the resources that would lose a field. It reads live, because a resource that a
// cache has yet to see would lose it too.
func (r *reconciler) findUsers(ctx context.Context, changes []*crdChange) (fieldUsers, error) {
	users := fieldUsers{}
	for _, c := range changes {
		kind, served := c.liveKind()
		if !served {
			continue
		}
		edit, err := xcrd.NewEdit(c.live, c.want)
		if err != nil {
			return nil, err
		}
		if !edit.ChangesSpec() {
			continue
		}
		all, err := storageversion.List(ctx, r.h.Reader, kind)
		if err != nil {
			return nil, err
		}
		for _, u := range all {
			users.add(kind.Kind+" "+klog.KObj(u).String(), edit.Drops(u))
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

// A userWatch wakes an XRD whose edit waits.
type userWatch struct {
	kinds  []schema.GroupVersionKind
	cancel context.CancelFunc
}

// watchUsers reconciles an XRD again after any change to the resources of the given CRDs. With none, it stops.
func (r *reconciler) watchUsers(ctx context.Context, name string, changes []*crdChange) {
	var kinds []schema.GroupVersionKind
	for _, c := range changes {
		if kind, served := c.liveKind(); served {
			kinds = append(kinds, kind)
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if old, ok := r.userWatches[name]; ok {
		if slices.Equal(old.kinds, kinds) {
			return
		}
		old.cancel()
		delete(r.userWatches, name)
	}
	if len(kinds) == 0 {
		return
	}
	ctx, cancel := context.WithCancel(ctx)
	r.userWatches[name] = userWatch{kinds, cancel}
	var pending atomic.Bool
	wake := func() {
		if pending.CompareAndSwap(false, true) {
			time.AfterFunc(recheckDelay, func() {
				pending.Store(false)
				r.queue.Resync(name)
			})
		}
	}
	for _, kind := range kinds {
		r.h.Store.Subscribe(ctx, kind, store.Watcher{Changed: func(_, _ *store.Item) { wake() }, Listed: wake})
	}
}
