package source

import (
	"context"
	"reflect"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/content/gitrepo"
)

// pollers runs one goroutine per Source that fetches and builds. A slow git server or a heavy
// chart therefore holds no worker.
type pollers struct {
	ctx    context.Context
	loader *loader
	// changed is called when a poller has something that any Source may be waiting for.
	changed func()

	mu     sync.Mutex
	byName map[string]*poller
}

// A poller polls for one Source, until its input changes. The fields after wake are guarded by pollers.mu.
type poller struct {
	input input
	stop  context.CancelFunc
	wake  chan struct{}

	uid         types.UID
	generation  int64
	environment string
	pollResult
	// wanted is the time that someone needs pollResult.at to reach.
	wanted time.Time
}

// A pollResult is what a poller knows.
type pollResult struct {
	// rev is nil until the first poll has ended.
	rev *revision
	// at is a time before which every push is included in rev.
	at time.Time
}

// ensure makes sure that the Source is polled as in says, and returns what is known so far.
func (ps *pollers) ensure(src *fleet.Source, in input) pollResult {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byName[src.Name]
	if p == nil || !reflect.DeepEqual(p.input, in) {
		var known *revision
		if p != nil {
			p.stop()
			known = p.rev
		}
		ctx, stop := context.WithCancel(ps.ctx)
		p = &poller{input: in, stop: stop, wake: make(chan struct{}, 1)}
		ps.byName[src.Name] = p
		if !in.suspended {
			p.request(time.Now())
		}
		go ps.run(ctx, p, known)
	}
	if p.uid != src.UID || p.generation != src.Generation {
		p.uid, p.generation, p.environment = src.UID, src.Generation, src.Spec.Environment
		ps.changed()
	}
	return p.pollResult
}

// forget ends the polling of a Source that is gone.
func (ps *pollers) forget(name string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.byName[name]; p != nil {
		p.stop()
		delete(ps.byName, name)
		ps.changed()
	}
}

// peek returns what another Source's poller knows of its present spec, and has it poll again unless
// it has since notBefore.
func (ps *pollers) peek(src *fleet.Source, notBefore time.Time) pollResult {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byName[src.Name]
	if p == nil || p.uid != src.UID || p.generation < src.Generation {
		return pollResult{}
	}
	p.request(notBefore)
	return p.pollResult
}

// pollRepository has every Source on a repository poll it now.
func (ps *pollers) pollRepository(url string, now time.Time) {
	repository := gitrepo.Identify(url)
	ps.requestEach(now, func(p *poller) bool { return gitrepo.Identify(p.input.remote.URL) == repository })
}

// pollCharts has the Sources poll again whose charts asked for the hub's capabilities.
func (ps *pollers) pollCharts() {
	ps.requestEach(time.Now(), func(p *poller) bool { return p.rev != nil && p.rev.capabilities != "" })
}

func (ps *pollers) requestEach(notBefore time.Time, match func(*poller) bool) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.byName {
		if !p.input.suspended && match(p) {
			p.request(notBefore)
		}
	}
}

// request wakes the poller, unless it has polled since notBefore or is about to.
func (p *poller) request(notBefore time.Time) {
	if !notBefore.After(p.at) || !notBefore.After(p.wanted) {
		return
	}
	p.wanted = notBefore
	select {
	case p.wake <- struct{}{}:
	default:
	}
}

func (ps *pollers) run(ctx context.Context, p *poller, known *revision) {
	var due <-chan time.Time
	var at time.Time
	retry := time.Second
	for {
		// Another Source's listing of the repository's references will do if it is newer than this one's
		// last. So the Sources on one repository fall into step, and ask the server once between them.
		notBefore := at.Add(time.Nanosecond)
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-due:
		}
		ps.mu.Lock()
		if p.wanted.After(notBefore) {
			notBefore = p.wanted
		}
		ps.mu.Unlock()

		known, at = ps.loader.load(ctx, p.input, notBefore, known)
		if ctx.Err() != nil {
			return
		}
		ps.publish(p, pollResult{known, at})
		if known.capabilities != "" && known.id != "" && ps.loader.capabilities.differFrom(known.capabilities) {
			ps.mu.Lock()
			p.request(time.Now()) // The capabilities changed during the build, when pollCharts could not know of this chart.
			ps.mu.Unlock()
		}

		wait := time.Until(at.Add(p.input.interval))
		if known.id == "" { // Another try may give more.
			wait, retry = retry, min(2*retry, p.input.interval)
		} else {
			retry = time.Second
		}
		if left := time.Until(known.expires); left > 0 {
			wait = min(wait, left)
		}
		if !p.input.suspended {
			due = time.After(wait)
		}
	}
}

func (ps *pollers) publish(p *poller, next pollResult) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	countPoll(p.environment, next.rev.failure == nil)
	changed, asked := !p.rev.same(next.rev), p.wanted.After(p.at)
	p.pollResult = next
	if changed || asked {
		ps.changed()
	}
}
