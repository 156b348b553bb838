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
	// news is called when a poller has something that a Source may be waiting for.
	news func()

	mu     sync.Mutex
	byName map[string]*poller
}

// poller's fields below input are guarded by pollers.mu.
type poller struct {
	input input
	stop  context.CancelFunc
	wake  chan struct{}

	uid         types.UID
	generation  int64
	environment string
	view
	// wanted is the time that someone needs view.at to reach.
	wanted time.Time
}

// A view is what a poller knows.
type view struct {
	// rev is nil until the first look has ended.
	rev *revision
	// at is a time before which every push is included in rev.
	at time.Time
}

// follow makes sure that the Source is polled as in says, and returns what is known so far.
func (ps *pollers) follow(src *fleet.Source, in input) view {
	in.source, in.tenant, in.confined = src.Name, tenantOf(src), src.Spec.Environment != ""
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
			p.ask(time.Now())
		}
		go ps.run(ctx, p, known)
	}
	if p.uid != src.UID || p.generation != src.Generation {
		p.uid, p.generation, p.environment = src.UID, src.Generation, src.Spec.Environment
		ps.news()
	}
	return p.view
}

// forget ends the polling of a Source that is gone.
func (ps *pollers) forget(name string) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	if p := ps.byName[name]; p != nil {
		p.stop()
		delete(ps.byName, name)
		ps.news()
	}
}

// peek returns what another Source's poller knows of its present spec, and has it look again unless
// it has since notBefore.
func (ps *pollers) peek(src *fleet.Source, notBefore time.Time) view {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byName[src.Name]
	if p == nil || p.uid != src.UID || p.generation < src.Generation {
		return view{}
	}
	p.ask(notBefore)
	return p.view
}

// wakeAll has every Source on a repository look at it now.
func (ps *pollers) wakeAll(url string, now time.Time) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	repository := gitrepo.Identify(url)
	for _, p := range ps.byName {
		if !p.input.suspended && gitrepo.Identify(p.input.remote.URL) == repository {
			p.ask(now)
		}
	}
}

// wakeCharts has the Sources look again whose charts asked for the hub's capabilities.
func (ps *pollers) wakeCharts() {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	for _, p := range ps.byName {
		if !p.input.suspended && p.rev != nil && p.rev.capabilities != "" {
			p.ask(time.Now())
		}
	}
}

func (p *poller) ask(notBefore time.Time) {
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
		// Another Source's list will do if it is newer than this one's last. Sources on one
		// repository so fall into step, and ask once between them.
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
		ps.publish(p, view{known, at})
		if known.capabilities != "" && known.id != "" && ps.loader.capabilities.differFrom(known.capabilities) {
			ps.mu.Lock()
			p.ask(time.Now()) // They changed during the build, when wakeCharts could not know of this chart.
			ps.mu.Unlock()
		}

		wait := time.Until(at.Add(p.input.interval))
		if known.id == "" {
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

func (ps *pollers) publish(p *poller, next view) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	countPoll(p.environment, next.rev.failure == nil)
	changed, asked := !p.rev.same(next.rev), p.wanted.After(p.at)
	p.view = next
	if changed || asked {
		ps.news()
	}
}
