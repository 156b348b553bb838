package keeper

import (
	"context"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"

	"github.com/axle-hub/axle/internal/converge"
)

const (
	// A claim's Objects arrive within moments of each other, and should share one write. A batch is
	// stored once the hub has been quiet for a moment, or has gone on for too long.
	quietFor    = 20 * time.Millisecond
	maxGathered = 250 * time.Millisecond
	// Any batch rewrites the store's head, so a steady trickle of changes would do little else. The
	// next batch gathers for this many times as long as the last one took, up to maxGathered.
	restFactor = 9

	minRetry = 250 * time.Millisecond
	maxRetry = 10 * time.Second
)

// Run acts on the desired set until ctx ends.
func (k *Keeper) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := k.serve(ctx); err != nil {
			return err
		}
	}
	return nil
}

// serve runs the current term, and returns once it is over and its engine has stopped.
func (k *Keeper) serve(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)

	k.mu.Lock()
	t := k.term
	t.stop = stop
	k.mu.Unlock()

	if !t.restored {
		k.Store.Reset(t.spoke)
	}
	var engine *converge.Engine
	if t.mode != agentv1.Mode_MODE_UNSPECIFIED {
		var err error
		engine, err = k.NewEngine(converge.Options{
			ReadOnly: t.mode != agentv1.Mode_MODE_PULL,
			Report:   func(r converge.Report) { k.observe(t, r) },
			Log:      k.Log,
		})
		if err != nil {
			return fmt.Errorf("start the engine: %w", err)
		}
		k.mu.Lock()
		t.engine = engine
		k.mu.Unlock()
		k.resume(t, engine)
		group.Go(func() error { return engine.Run(ctx) })
	}
	k.deliver(ctx, t, engine)
	return group.Wait()
}

// resume gives the engine what is stored, but for entries that the hub has changed since.
func (k *Keeper) resume(t *term, engine *converge.Engine) {
	for _, d := range migrated(k.Store.All()) {
		k.mu.Lock()
		_, changed := t.pending[d.Name]
		k.mu.Unlock()
		if !changed {
			engine.Set(d)
		}
	}
}

func (k *Keeper) deliver(ctx context.Context, t *term, engine *converge.Engine) {
	var retry <-chan time.Time
	var rested time.Time
	for delay := minRetry; ; {
		if t.mode == agentv1.Mode_MODE_PULL {
			k.gather(ctx, rested)
		}
		began := time.Now()
		err := k.step(ctx, t, engine)
		rested = time.Now().Add(min(restFactor*time.Since(began), maxGathered))
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			k.Log.Error(err, "Cannot update the stored desired state")
			retry, delay = time.After(delay), min(2*delay, maxRetry)
		default:
			retry, delay = nil, minRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-k.work:
		case <-retry:
		}
	}
}

func (k *Keeper) gather(ctx context.Context, rested time.Time) {
	for deadline := time.After(maxGathered); ; {
		select {
		case <-k.work:
			continue
		case <-ctx.Done():
		case <-deadline:
		case <-time.After(max(quietFor, time.Until(rested))):
		}
		return
	}
}

// step carries out the pending changes. In pull mode the engine sees none before it is stored, or
// a restart could undo what the hub has been told is done.
func (k *Keeper) step(ctx context.Context, t *term, engine *converge.Engine) error {
	k.mu.Lock()
	batch := t.pending
	t.pending = map[string]change{}
	k.Store.SetCluster(t.cluster)
	k.mu.Unlock()

	if t.mode == agentv1.Mode_MODE_PULL && len(batch) > 0 {
		err := k.store(ctx, batch)
		k.settle(t, batch, err)
		if err != nil {
			return err
		}
	}
	for name, c := range batch {
		if c.forget {
			engine.Forget(name)
		}
		if c.set != nil {
			engine.Set(*c.set)
		}
	}
	if err := k.Store.Flush(ctx); err != nil { // what an earlier term left
		return err
	}
	return k.Store.Tidy(ctx)
}

func (k *Keeper) store(ctx context.Context, batch map[string]change) error {
	for name, c := range batch {
		if c.set != nil {
			k.Store.Put(*c.set)
		} else {
			k.Store.Delete(name)
		}
	}
	err := k.Store.Flush(ctx)
	k.Stored(err)
	return err
}

// settle notes whether a batch was stored. One that was not is reported, and pending again.
func (k *Keeper) settle(t *term, batch map[string]change, err error) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for name, c := range batch {
		if e := t.entries[name]; e != nil {
			e.unstored, t.unsent[name] = err, true
		}
		if err == nil {
			continue
		}
		if later, ok := t.pending[name]; ok {
			c = change{forget: c.forget || later.forget, set: later.set}
		}
		t.pending[name] = c
	}
	signal(k.reportable)
}
