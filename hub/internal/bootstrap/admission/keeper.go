package admission

import (
	"context"
	"fmt"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/queue"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// Nothing announces that the hub has been given the rights, so it asks again, ever more rarely.
const (
	firstRetry = time.Second
	lastRetry  = 5 * time.Minute
)

// A Keeper installs the policies, and puts them back when they are changed.
type Keeper struct {
	h *host.Host
	// tried is closed after the first attempt.
	tried chan struct{}
	retry time.Duration

	mu        sync.Mutex
	obstacle  string
	followers []func()
}

// NewKeeper returns a Keeper for the manager to start.
func NewKeeper(h *host.Host) *Keeper { return &Keeper{h: h, tried: make(chan struct{})} }

// Start keeps the policies until ctx ends. They stay in force after that.
func (k *Keeper) Start(ctx context.Context) error {
	var q *queue.Queue[string]
	changed := func() { q.Add("policies") }
	// A watch that is not allowed would be retried for ever, so it starts once the policies are in.
	watch := sync.OnceFunc(func() { k.watch(ctx, changed) })
	tried := sync.OnceFunc(func() { close(k.tried) })
	q = queue.New(queue.Options[string]{Kind: "AdmissionPolicy", Reconcile: func(ctx context.Context, _ string) (time.Duration, error) {
		defer tried()
		again, err := k.reconcile(ctx)
		if again == 0 && err == nil {
			watch()
		}
		return again, err
	}})
	err := changes.Follow(ctx, k.h.Manager.GetCache(), &xpv1.CompositeResourceDefinition{}, func(before, after *xpv1.CompositeResourceDefinition) {
		if before == nil || after == nil || before.Generation != after.Generation {
			changed()
		}
	})
	if err != nil && ctx.Err() == nil {
		return fmt.Errorf("keep the admission policies: %w", err)
	}
	changed()
	q.Run(ctx)
	return nil
}

func (k *Keeper) watch(ctx context.Context, changed func()) {
	for _, kind := range []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"} {
		k.h.Store.Subscribe(ctx, admissionv1.SchemeGroupVersion.WithKind(kind), store.Watcher{
			Listed: changed,
			Changed: func(before, after *store.Item) {
				if before != nil && isOurs(before) && (after == nil || !isOurs(after) || after.Generation != before.Generation) {
					changed()
				}
			},
		})
	}
}

func (k *Keeper) reconcile(ctx context.Context) (again time.Duration, _ error) {
	var xrds xpv1.CompositeResourceDefinitionList
	if err := k.h.Client.List(ctx, &xrds, client.UnsafeDisableDeepCopy); err != nil {
		return 0, fmt.Errorf("list XRDs: %w", err)
	}
	switch err := apply(ctx, k.h.Reader, k.h.Client, policies(xrds.Items)); {
	case err == nil:
		k.retry = 0
		k.report(ctx, "", nil)
		return 0, nil
	case apierrors.IsForbidden(err):
		k.report(ctx, "the hub may not write ValidatingAdmissionPolicies", err)
	case meta.IsNoMatchError(err) || apierrors.IsNotFound(err):
		k.report(ctx, "the hub's cluster does not serve ValidatingAdmissionPolicies", err)
	default:
		return 0, err
	}
	k.retry = min(max(2*k.retry, firstRetry), lastRetry)
	return k.retry, nil
}

func (k *Keeper) report(ctx context.Context, obstacle string, cause error) {
	k.mu.Lock()
	same, followers := k.obstacle == obstacle, k.followers
	k.obstacle = obstacle
	k.mu.Unlock()
	switch {
	case same:
		return
	case cause != nil:
		log.FromContext(ctx).Error(cause, "Running without admission policies: a Usage does not hold against kubectl, "+
			"a deletion with --cascade=orphan may be missed, and a claim's author can change the hub's records on it", "reason", obstacle)
	default:
		log.FromContext(ctx).Info("The admission policies are in force")
	}
	for _, changed := range followers {
		changed()
	}
}

// Obstacle says why the cluster does not take the policies, or is empty. It waits for the first attempt.
func (k *Keeper) Obstacle(ctx context.Context) string {
	select {
	case <-k.tried:
	case <-ctx.Done():
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.obstacle
}

// Follow calls changed whenever Obstacle has a new answer.
func (k *Keeper) Follow(changed func()) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.followers = append(k.followers, changed)
}
