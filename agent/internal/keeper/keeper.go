// Package keeper holds an agent's desired set and the engine that acts on it. Both outlast any
// stream to the hub.
package keeper

import (
	"bytes"
	"context"
	"sync"

	"github.com/go-logr/logr"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"

	"github.com/axle-hub/axle/agent/internal/store"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/wire"
)

// Config is what a Keeper works with.
type Config struct {
	Store     *store.Store
	NewEngine func(converge.Options) (*converge.Engine, error)
	Log       logr.Logger
	// Stored is told the outcome of each attempt to store changes.
	Stored func(error)
}

// Keeper takes changes from the hub without ever waiting for the spoke, and Run carries them out.
type Keeper struct {
	Config
	work, reportable chan struct{}

	mu   sync.Mutex
	term *term
	// cluster is the UID of kube-system in the cluster that answers, or empty if that is not known.
	cluster string
}

// term is a time in which the agent serves one spoke, in one mode and on one cluster. Nothing carries
// over to the next.
type term struct {
	spoke   string
	mode    agentv1.Mode
	entries map[string]*entry
	// cluster is empty until one has been identified.
	cluster string
	// restored is true if the term began before the agent last started, and the store is its own.
	restored bool
	// pending is what Run has yet to store and hand to the engine.
	pending map[string]change
	// unsent names the entries whose report the hub may lack.
	unsent map[string]bool
	// engine and stop, which ends it, are nil until Run gets to the term.
	engine *converge.Engine
	stop   context.CancelFunc
}

type entry struct {
	desired converge.Desired
	// report is the engine's latest, which may be on another revision.
	report converge.Report
	// unstored is why the revision could not be stored.
	unstored error
	// named is true once the hub has mentioned the entry on this stream.
	named bool
	// digest is that of the report that the hub has.
	digest []byte
}

// change is a removal, a new revision, or one after the other.
type change struct {
	forget bool
	set    *converge.Desired
}

// New returns a Keeper that holds what is in the store.
func New(c Config) *Keeper {
	k := &Keeper{Config: c, work: make(chan struct{}, 1), reportable: make(chan struct{}, 1)}
	k.term = newTerm("", agentv1.Mode_MODE_UNSPECIFIED)
	if stored := migrated(c.Store.All()); len(stored) > 0 {
		k.term = newTerm(c.Store.Spoke(), agentv1.Mode_MODE_PULL)
		k.term.restored, k.term.cluster = true, c.Store.Cluster()
		for _, d := range stored {
			k.term.entries[d.Name] = &entry{desired: d}
		}
	}
	return k
}

func newTerm(spoke string, mode agentv1.Mode) *term {
	return &term{spoke: spoke, mode: mode, entries: map[string]*entry{}, pending: map[string]change{}, unsent: map[string]bool{}}
}

// Hello tells the hub what is held for a spoke.
func (k *Keeper) Hello(spoke string) *agentv1.Hello {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.term.spoke != spoke {
		return &agentv1.Hello{ClusterId: k.cluster}
	}
	hello := &agentv1.Hello{Mode: k.term.mode, ClusterId: k.cluster}
	for name, e := range k.term.entries {
		spent := len(e.desired.Manifest) == 0 && e.report.Revision == e.desired.Revision && e.report.Removed
		hello.Holdings = append(hello.Holdings, &agentv1.Holding{Name: name, Revision: e.desired.Revision, Spent: spent})
	}
	return hello
}

// Begin starts a stream. If it is for another spoke or mode, everything held is dropped. It reports
// false if the cluster is no longer the one that the stream's Hello stated.
func (k *Keeper) Begin(spoke string, mode agentv1.Mode, stated string) bool {
	k.mu.Lock()
	defer k.mu.Unlock()
	if stated != k.cluster {
		return false
	}
	k.enter(spoke, mode)
	for _, e := range k.term.entries {
		e.named = false
	}
	return true
}

// enter is called with the lock held.
func (k *Keeper) enter(spoke string, mode agentv1.Mode) {
	if k.term.spoke == spoke && k.term.mode == mode {
		return
	}
	if k.term.stop != nil {
		k.term.stop()
	}
	k.term = newTerm(spoke, mode)
	k.term.cluster = k.cluster
	signal(k.work)
}

// SetCluster says which cluster answers. What is held for another is dropped, and the engine stopped:
// only the hub can say that it belongs here too.
func (k *Keeper) SetCluster(id string) (dropped bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.cluster = id; id == "" {
		return false
	}
	if k.term.cluster != "" && k.term.cluster != id {
		dropped = len(k.term.entries) > 0
		k.enter("", agentv1.Mode_MODE_UNSPECIFIED)
	}
	k.term.cluster = id
	return dropped
}

// Release stops the engine and drops everything held. The resources stay as they are.
func (k *Keeper) Release() {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.enter("", agentv1.Mode_MODE_UNSPECIFIED)
}

// Change takes the hub's changes.
func (k *Keeper) Change(changes *agentv1.Changes) {
	k.mu.Lock()
	defer k.mu.Unlock()
	t := k.term
	if t.mode == agentv1.Mode_MODE_UNSPECIFIED {
		return // They were meant for the cluster that has just been replaced.
	}
	for _, name := range changes.GetForget() {
		delete(t.entries, name)
		t.pending[name] = change{forget: true}
	}
	for _, m := range changes.GetSet() {
		d := wire.ToDesired(m)
		e := t.entries[d.Name]
		if e == nil {
			e = &entry{}
			t.entries[d.Name] = e
		}
		if t.mode == agentv1.Mode_MODE_PULL && bytes.Equal(d.Manifest, e.desired.Manifest) {
			d = remember(d, e.desired.Finished, e.desired.Delivered) // the hub may not have heard yet
		}
		t.set(e, d)
		e.named, e.digest, t.unsent[d.Name] = true, nil, true
	}
	for _, keep := range changes.GetKeep() {
		if e := t.entries[keep.GetName()]; e != nil {
			e.named, e.digest, t.unsent[keep.GetName()] = true, keep.GetReportDigest(), true
		}
	}
	signal(k.work)
	signal(k.reportable)
}

// Resync has the engine retry at once whatever has failed.
func (k *Keeper) Resync() {
	k.mu.Lock()
	engine := k.term.engine
	k.mu.Unlock()
	if engine != nil {
		engine.Resync()
	}
}

// State returns the mode and the number of entries.
func (k *Keeper) State() (agentv1.Mode, int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.term.mode, len(k.term.entries)
}

func (t *term) set(e *entry, d converge.Desired) {
	e.desired = d
	t.pending[d.Name] = change{forget: t.pending[d.Name].forget, set: &d}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
