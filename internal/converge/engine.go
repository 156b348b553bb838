// Package converge is the one engine that applies, watches, compares and judges health on one cluster.
// The hub runs one for each spoke that it pushes to, and an agent runs one for its own.
//
// A holder is whatever wants a resource, such as an Object. The host gives the engine one Desired for each
// holder, and gets Reports back. All that a reconcile must know of earlier ones is on the resource (see
// package mark) or in the Desired, so that a new engine writes nothing to a converged cluster.
//
// Start with reconciler.reconcile in controller.go. Its steps are in these files:
//
//	observe  resource.go, observe.go
//	decide   assess.go, plan.go, ownership.go, takeover.go, contest.go, deleteplan.go
//	act      sync.go, apply.go, obstacles.go, recreate.go, restart.go, delete.go
//	report   status.go, health.go, drift.go, details.go
//
// What decides is a function of values, with no client and no clock.
package converge

import (
	"context"
	"errors"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/axle-hub/axle/internal/converge/cluster"
)

// Engine keeps one cluster as a set of Desired asks, and reports on each.
type Engine struct {
	opts   Options
	client *cluster.Client
	feeds  *cluster.Feeds
	// queue has workers of the engine's own, since the agent must not link controller-runtime.
	queue *workqueue.Typed[string]

	mu      sync.Mutex
	started bool
	// entries is keyed by Desired.Name.
	entries map[string]*entry
	// index is nil unless an agent watches for this engine.
	index *managedIndex
}

// New returns an engine for a cluster. It makes no request.
func New(cfg *rest.Config, o Options) (*Engine, error) {
	o = o.withDefaults()
	client, err := cluster.Connect(cfg, o.Timeout)
	if err != nil {
		return nil, err
	}
	return newEngine(client, o), nil
}

// NewFor returns an engine that reaches its cluster, which may be simulated, through client. It
// cannot enumerate kinds, and so deletes a Namespace without looking into it.
func NewFor(client dynamic.Interface, mapper meta.RESTMapper, o Options) *Engine {
	o = o.withDefaults()
	return newEngine(cluster.Wrap(client, mapper, o.Timeout), o)
}

func newEngine(client *cluster.Client, o Options) *Engine {
	e := &Engine{opts: o, client: client, queue: workqueue.NewTyped[string](), entries: map[string]*entry{}}
	e.feeds = cluster.NewFeeds(client, o.Grace, e.wake)
	return e
}

// Run works until ctx ends, and returns when all that it started has stopped. It can be called once.
func (e *Engine) Run(ctx context.Context) error {
	e.mu.Lock()
	again := e.started
	e.started = true
	e.mu.Unlock()
	if again {
		return errors.New("the engine has already been run")
	}

	var workers sync.WaitGroup
	for range e.opts.Workers {
		workers.Go(func() {
			for name, stop := e.queue.Get(); !stop && ctx.Err() == nil; name, stop = e.queue.Get() {
				e.process(ctx, name)
				e.queue.Done(name)
			}
		})
	}
	<-ctx.Done()
	e.queue.ShutDown()
	workers.Wait()
	e.feeds.Wait()
	e.client.Close()

	e.mu.Lock()
	defer e.mu.Unlock()
	for _, en := range e.entries {
		en.stop()
	}
	return nil
}

// Set adds or replaces what one holder asks for. It never blocks, and may be called before Run.
// Repeating a revision does nothing.
func (e *Engine) Set(d Desired) {
	e.mu.Lock()
	defer e.mu.Unlock()
	en := e.entries[d.Name]
	if en == nil {
		en = &entry{}
		e.entries[d.Name] = en
	} else if en.desired.Revision == d.Revision {
		return
	}
	en.desired, en.trigger.changed, en.trigger.revised = d, true, true
	e.queue.Add(d.Name)
}

// Forget drops a holder, and the watches that only it needed. It touches nothing on the cluster.
func (e *Engine) Forget(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if en := e.entries[name]; en != nil {
		en.stop()
		delete(e.entries, name)
		e.queue.Add(name)
	}
}

// Delegate says whether an agent watches the cluster for this engine, which then learns of changes
// from Observed. It still watches what the agent may not, and a CRD, a namespace or a deletion for
// as long as it waits for one.
func (e *Engine) Delegate(on bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if on == (e.index != nil) {
		return
	}
	e.index = nil
	if on {
		e.index = newManagedIndex()
	}
	for name, en := range e.entries {
		en.trigger.agentReported = en.agentReport != nil
		e.queue.Add(name)
	}
}

// Observed takes a report of the agent's read-only engine. A report is never a reason to write:
// where it tells of trouble, this engine reads the resource itself.
func (e *Engine) Observed(r Report) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if en := e.entries[r.Name]; en != nil {
		en.agentReport, en.trigger.agentReported = &r, true
		e.queue.Add(r.Name)
	}
}

// Resync retries at once whatever has failed.
func (e *Engine) Resync() {
	e.feeds.Retry()
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, en := range e.entries {
		if en.timer != nil || en.cancel != nil {
			en.trigger.changed, en.trigger.resync = true, true
			e.queue.Add(name)
		}
	}
}

func (e *Engine) wake(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if en := e.entries[name]; en != nil {
		en.trigger.changed = true
		e.queue.Add(name)
	}
}

// desiredOf returns what a holder asks of this cluster.
func (e *Engine) desiredOf(name string) (Desired, bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if en := e.entries[name]; en != nil {
		return en.desired, true
	}
	return Desired{}, false
}
