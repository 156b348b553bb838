package claim

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// noteDeletion catches a deletion that overtook the claim's finalizer.
func (c *controller) noteDeletion(last *store.Item) {
	if removal.Overtaken(last, keys.FinalizerClaim) {
		c.index.with(last.Key(), func(e *entry) { e.overtaken = last })
	}
}

// bury forgets a claim that is gone. If its deletion overtook the finalizer, its composites go first.
func (c *controller) bury(ctx context.Context, key types.NamespacedName) error {
	var last *store.Item
	c.index.with(key, func(e *entry) { last = e.overtaken })
	if last != nil {
		p := &pass{controller: c, key: key, claim: last.Unstructured(), memo: c.index.memo(key, last.UID), now: time.Now()}
		if err := p.observe(ctx); err != nil {
			return err
		}
		if done, err := p.deleteAll(ctx); err != nil {
			return err
		} else if !done {
			return errStale
		}
	}
	c.index.forget(key)
	c.usages.Forget(lineage.ID{GroupKind: c.kind.Claim.GroupKind(), Namespace: key.Namespace, Name: key.Name})
	return nil
}
