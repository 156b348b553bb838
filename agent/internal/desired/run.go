package desired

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
	quietFor     = 20 * time.Millisecond
	maxBatchWait = 250 * time.Millisecond
	// Any batch rewrites the store's head, so a steady trickle of changes would do little else. The
	// next batch waits for this many times as long as the last one took, up to maxBatchWait.
	pauseFactor = 9

	minRetry = 250 * time.Millisecond
	maxRetry = 10 * time.Second
)

// Run acts on the desired state until ctx ends.
func (s *State) Run(ctx context.Context) error {
	for ctx.Err() == nil {
		if err := s.runAssignment(ctx); err != nil {
			return err
		}
	}
	return nil
}

// runAssignment runs the current assignment, and returns once it is over and its engine has stopped.
func (s *State) runAssignment(ctx context.Context) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	group, ctx := errgroup.WithContext(ctx)

	s.mu.Lock()
	a := s.assignment
	a.stop = stop
	s.mu.Unlock()

	if !a.restored {
		s.Store.Reset(a.spoke)
	}
	var engine *converge.Engine
	if a.mode != agentv1.Mode_MODE_UNSPECIFIED {
		var err error
		engine, err = s.NewEngine(converge.Options{
			ReadOnly: a.mode != agentv1.Mode_MODE_PULL,
			Report:   func(r converge.Report) { s.takeReport(a, r) },
			Log:      s.Log,
		})
		if err != nil {
			return fmt.Errorf("start the engine: %w", err)
		}
		s.mu.Lock()
		a.engine = engine
		s.mu.Unlock()
		s.loadEngine(a, engine)
		group.Go(func() error { return engine.Run(ctx) })
	}
	s.processChanges(ctx, a, engine)
	return group.Wait()
}

// loadEngine gives the engine what is stored, but for entries that the hub has changed since.
func (s *State) loadEngine(a *assignment, engine *converge.Engine) {
	for _, d := range migrate(s.Store.All()) {
		s.mu.Lock()
		_, changed := a.pending[d.Name]
		s.mu.Unlock()
		if !changed {
			engine.Set(d)
		}
	}
}

// processChanges processes batch after batch until ctx ends, and retries with back-off what cannot be stored.
func (s *State) processChanges(ctx context.Context, a *assignment, engine *converge.Engine) {
	var retry <-chan time.Time
	var notBefore time.Time
	for delay := minRetry; ; {
		if a.mode == agentv1.Mode_MODE_PULL {
			s.waitForBatch(ctx, notBefore)
		}
		began := time.Now()
		err := s.processBatch(ctx, a, engine)
		notBefore = time.Now().Add(min(pauseFactor*time.Since(began), maxBatchWait))
		switch {
		case ctx.Err() != nil:
			return
		case err != nil:
			s.Log.Error(err, "Cannot update the stored desired state")
			retry, delay = time.After(delay), min(2*delay, maxRetry)
		default:
			retry, delay = nil, minRetry
		}
		select {
		case <-ctx.Done():
			return
		case <-s.work:
		case <-retry:
		}
	}
}

// waitForBatch returns once no change has come for a moment and notBefore has passed, or after maxBatchWait.
func (s *State) waitForBatch(ctx context.Context, notBefore time.Time) {
	for deadline := time.After(maxBatchWait); ; {
		select {
		case <-s.work:
			continue
		case <-ctx.Done():
		case <-deadline:
		case <-time.After(max(quietFor, time.Until(notBefore))):
		}
		return
	}
}

// processBatch carries out the pending changes. In pull mode the engine sees none before it is stored, or
// a restart could undo what the hub has been told is done.
func (s *State) processBatch(ctx context.Context, a *assignment, engine *converge.Engine) error {
	s.mu.Lock()
	batch := a.pending
	a.pending = map[string]change{}
	s.Store.SetCluster(a.cluster)
	s.mu.Unlock()

	if a.mode == agentv1.Mode_MODE_PULL && len(batch) > 0 {
		err := s.store(ctx, batch)
		s.recordStored(a, batch, err)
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
	if err := s.Store.Flush(ctx); err != nil { // An earlier assignment's entries may still be stored.
		return err
	}
	return s.Store.Prune(ctx)
}

func (s *State) store(ctx context.Context, batch map[string]change) error {
	for name, c := range batch {
		if c.set != nil {
			s.Store.Put(*c.set)
		} else {
			s.Store.Delete(name)
		}
	}
	err := s.Store.Flush(ctx)
	s.OnStore(err)
	return err
}

// recordStored notes whether a batch was stored. One that was not is reported, and pending again.
func (s *State) recordStored(a *assignment, batch map[string]change, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, c := range batch {
		if e := a.entries[name]; e != nil {
			e.storeErr, a.unsent[name] = err, true
		}
		if err == nil {
			continue
		}
		if later, ok := a.pending[name]; ok {
			c = change{forget: c.forget || later.forget, set: later.set}
		}
		a.pending[name] = c
	}
	signal(s.reportable)
}
