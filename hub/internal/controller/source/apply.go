package source

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/log"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

const (
	parallelWrites = 16
	firstBackoff   = 250 * time.Millisecond
	maxBackoff     = 5 * time.Minute
	// freeRepairs is how often in a row a resource is put back at once. After that something is
	// fighting over it, and each round waits longer.
	freeRepairs = 5
	calmAfter   = time.Minute
	// staleTries is how often a conflict is put down to a cache that is behind, and not reported.
	staleTries = 3
)

// A memo is what earlier passes learnt of one manifest.
type memo struct {
	of string // the manifest's digest

	// matches and notReady describe the live resource at this version.
	liveVersion string
	matches     bool
	notReady    string
	hasMatched  bool
	// made is the UID of the live resource, if that was last seen marked as made by the Source.
	made types.UID
	// closedGate is true once the Source's gate has been closed for this manifest.
	closedGate bool

	tries     int
	notBefore time.Time
	// err is the last try's, and epoch the reconciler's at that time.
	err   error
	epoch int64
}

// recall gives each entry its memo, and forgets all others.
func (p *pass) recall(entries []*entry) {
	memos := make(map[folder.ID]*memo, len(entries))
	for _, e := range entries {
		if e.memo = p.memos[e.id]; e.memo == nil || e.of != e.digest {
			e.memo = &memo{of: e.digest}
		}
		memos[e.id] = e.memo
		p.compare(e)
	}
	p.memos = memos
}

// compare works out, with no request, whether the live resource is as the manifest has it.
func (p *pass) compare(e *entry) {
	if holderOf(e.live) != p.src.Name || e.live.Annotations[keys.AnnotationApplied] != e.digest || e.live.DeletionTimestamp != nil || isRetained(e.live) {
		e.liveVersion, e.matches = "", false
		return
	}
	if e.liveVersion == e.live.ResourceVersion {
		return
	}
	wanted, live := e.manifest(p.src.Name, e.id.Namespace).Object, e.live.Unstructured()
	found := fingerprint(wanted, live.Object)
	e.liveVersion = e.live.ResourceVersion
	e.matches = found == p.next[e.id] || found == fingerprint(wanted, wanted)
	if e.made = ""; removal.OriginOf(e.live) == deletion.Made {
		e.made = e.live.UID
	}
	e.hasMatched = e.hasMatched || e.matches
	e.notReady = unready(live, p.claimKinds.Has(e.id.GroupKind) || p.compositeKinds.Has(e.id.GroupKind))
}

// apply writes what differs, stage by stage, and reports whether every entry now matches.
func (p *pass) apply(ctx context.Context, entries []*entry) bool {
	var stages [stageCount][]*entry
	for _, e := range entries {
		if e.matches {
			e.err = nil
		} else {
			stages[stageOf(e.id.GroupKind)] = append(stages[stageOf(e.id.GroupKind)], e)
		}
	}
	complete := true
	for s, differing := range stages {
		p.applyAll(ctx, differing)
		rejected := false
		for _, e := range differing {
			if !e.matches {
				p.fail(p.explain(e))
				complete, rejected = false, rejected || e.err != nil
			}
		}
		// A claim must not arrive without its Environment's fence, or meet an outdated Composition.
		if rejected && stage(s) == stageDefinitions {
			break
		}
	}
	return complete
}

func (p *pass) applyAll(ctx context.Context, entries []*entry) {
	now, epoch := time.Now(), p.epoch.Load()
	var writers errgroup.Group
	writers.SetLimit(writersFor(entries))
	var written []*entry
	stored := make([]string, len(entries))
	write := p.write
	if len(entries) > 0 && p.rev.holdsSecret() {
		write = p.writeDiscreetly
	}
	for _, e := range entries {
		blocked := e.heldBy != "" || e.live != nil && e.live.DeletionTimestamp != nil
		if resting := now.Before(e.notBefore) && (e.err == nil || e.epoch == epoch); blocked || resting {
			continue
		}
		if e.epoch = epoch; e.err == nil && now.After(e.notBefore.Add(calmAfter)) {
			e.tries = 0
		}
		i := len(written)
		written = append(written, e)
		writers.Go(func() error {
			stored[i], e.err = write(ctx, e)
			return nil
		})
	}
	_ = writers.Wait() // each entry has its own error
	for i, e := range written {
		e.tries++
		if e.err != nil {
			e.notBefore = now.Add(backoff(e.tries))
			continue
		}
		e.notBefore = now.Add(backoff(e.tries - freeRepairs))
		p.next[e.id], e.liveVersion = stored[i], ""
		p.compare(e)
	}
}

func backoff(tries int) time.Duration {
	if tries <= 0 {
		return 0
	}
	return min(firstBackoff<<min(tries-1, 20), maxBackoff)
}

// write applies an entry, and returns its value for the inventory.
func (p *pass) write(ctx context.Context, e *entry) (string, error) {
	if err := p.disown(ctx, e); err != nil {
		return "", err
	}
	got, err := p.applyEntry(ctx, e)
	if err != nil {
		return "", err
	}
	before := e.live
	e.live = got
	switch {
	case before != nil && before.ResourceVersion == got.ResourceVersion:
	case before == nil && e.hasMatched, holderOf(before) == p.src.Name && !isRetained(before) && before.Annotations[keys.AnnotationApplied] == e.digest:
		countChange(p.src.Spec.Environment, actionRepair)
		p.Events.Eventf(p.src, nil, corev1.EventTypeWarning, "Repaired", "Apply", "%s was changed on the hub, and has been put back", e.id)
	default:
		countChange(p.src.Spec.Environment, actionApply)
		log.FromContext(ctx).V(1).Info("Applied", "resource", e.id.String(), "commit", p.rev.commit)
	}
	wanted := e.manifest(p.src.Name, e.id.Namespace)
	if stored := fingerprint(wanted.Object, got.Unstructured().Object); stored != fingerprint(wanted.Object, wanted.Object) {
		return stored, nil
	}
	return "", nil
}

// explain says why an entry does not match, and sees to another try.
func (p *pass) explain(e *entry) *failure {
	switch {
	case e.heldBy != "":
		return &failure{fleet.ReasonHeldByAnotherSource, e.errorf("belongs to Source %s, until it leaves that Source's folder", e.heldBy)}
	case e.live != nil && e.live.DeletionTimestamp != nil:
		return &failure{fleet.ReasonApplyFailed, e.errorf("is being deleted on the hub, and will then be made again")}
	}
	p.recheck(time.Until(e.notBefore))
	if e.err != nil {
		p.undecided = p.undecided || isStale(e.err) && e.tries <= staleTries
		return &failure{fleet.ReasonApplyFailed, e.errorf("was not applied: %w", e.err)}
	}
	return &failure{fleet.ReasonApplyFailed, e.errorf("keeps being changed on the hub, and is put back at growing intervals")}
}
