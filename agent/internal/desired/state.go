// Package desired holds an agent's desired state and runs the engine that acts on it. Both outlast any
// stream to the hub. Start with State: the stream calls Begin, Change and Reports, and Run does the work.
package desired

import (
	"bytes"
	"context"
	"strings"
	"sync"

	"github.com/go-logr/logr"

	"github.com/axle-hub/axle/agent/internal/store"
	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/wire"
)

// Config is what a State works with.
type Config struct {
	Store     *store.Store
	NewEngine func(converge.Options) (*converge.Engine, error)
	Log       logr.Logger
	// OnStore is told the outcome of each attempt to store changes.
	OnStore func(error)
}

// State takes changes from the hub without ever waiting for the spoke, and Run carries them out.
type State struct {
	Config
	work, reportable chan struct{}

	mu         sync.Mutex
	assignment *assignment
	// cluster is the UID of kube-system in the cluster that answers, or empty if that is not known.
	cluster string
}

// assignment is the agent's work for one spoke, in one mode and on one cluster. When one of these changes,
// a new assignment begins and nothing carries over.
type assignment struct {
	spoke   string
	mode    agentv1.Mode
	entries map[string]*entry
	// cluster is empty until one has been identified.
	cluster string
	// restored is true if the assignment began before the agent last started, and the store is its own.
	restored bool
	// pending is what Run has yet to store and hand to the engine.
	pending map[string]change
	// unsent names the entries whose report the hub may lack.
	unsent map[string]bool
	// engine and stop, which ends it, are nil until Run gets to the assignment.
	engine *converge.Engine
	stop   context.CancelFunc
}

type entry struct {
	desired converge.Desired
	// report is the engine's latest, which may be on another revision.
	report converge.Report
	// storeErr is why the revision could not be stored.
	storeErr error
	// mentioned is true once the hub has mentioned the entry on this stream.
	mentioned bool
	// digest is that of the report that the hub has.
	digest []byte
}

// change is a removal, a new revision, or one after the other.
type change struct {
	forget bool
	set    *converge.Desired
}

// New returns a State that holds what is in the store.
func New(c Config) *State {
	s := &State{Config: c, work: make(chan struct{}, 1), reportable: make(chan struct{}, 1)}
	s.assignment = newAssignment("", agentv1.Mode_MODE_UNSPECIFIED)
	if stored := migrate(c.Store.All()); len(stored) > 0 {
		s.assignment = newAssignment(c.Store.Spoke(), agentv1.Mode_MODE_PULL)
		s.assignment.restored, s.assignment.cluster = true, c.Store.Cluster()
		for _, d := range stored {
			s.assignment.entries[d.Name] = &entry{desired: d}
		}
	}
	return s
}

func newAssignment(spoke string, mode agentv1.Mode) *assignment {
	return &assignment{spoke: spoke, mode: mode, entries: map[string]*entry{}, pending: map[string]change{}, unsent: map[string]bool{}}
}

// Hello tells the hub what is held for a spoke.
func (s *State) Hello(spoke string) *agentv1.Hello {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.assignment.spoke != spoke {
		return &agentv1.Hello{ClusterId: s.cluster}
	}
	hello := &agentv1.Hello{Mode: s.assignment.mode, ClusterId: s.cluster}
	for name, e := range s.assignment.entries {
		spent := len(e.desired.Manifest) == 0 && e.report.Revision == e.desired.Revision && e.report.Removed
		hello.Holdings = append(hello.Holdings, &agentv1.Holding{Name: name, Revision: e.desired.Revision, Spent: spent})
	}
	return hello
}

// Begin starts a stream. If it is for another spoke or mode, everything held is dropped. It reports
// false if the cluster is no longer the one that the stream's Hello stated.
func (s *State) Begin(spoke string, mode agentv1.Mode, stated string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if stated != s.cluster {
		return false
	}
	s.assign(spoke, mode)
	for _, e := range s.assignment.entries {
		e.mentioned = false
	}
	return true
}

// assign begins a new assignment, unless the spoke and the mode are the same. It is called with the lock held.
func (s *State) assign(spoke string, mode agentv1.Mode) {
	if s.assignment.spoke == spoke && s.assignment.mode == mode {
		return
	}
	if s.assignment.stop != nil {
		s.assignment.stop()
	}
	s.assignment = newAssignment(spoke, mode)
	s.assignment.cluster = s.cluster
	signal(s.work)
}

// SetCluster says which cluster answers. What is held for another is dropped, and the engine stopped:
// only the hub can say that it belongs here too.
func (s *State) SetCluster(id string) (dropped bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cluster = id; id == "" {
		return false
	}
	if s.assignment.cluster != "" && s.assignment.cluster != id {
		dropped = len(s.assignment.entries) > 0
		s.assign("", agentv1.Mode_MODE_UNSPECIFIED)
	}
	s.assignment.cluster = id
	return dropped
}

// Release stops the engine and drops everything held. The resources stay as they are.
func (s *State) Release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.assign("", agentv1.Mode_MODE_UNSPECIFIED)
}

// Change takes the hub's changes.
func (s *State) Change(changes *agentv1.Changes) {
	s.mu.Lock()
	defer s.mu.Unlock()
	a := s.assignment
	if a.mode == agentv1.Mode_MODE_UNSPECIFIED {
		return // They were meant for the cluster that has just been replaced.
	}
	for _, name := range changes.GetForget() {
		delete(a.entries, name)
		a.pending[name] = change{forget: true}
	}
	for _, m := range changes.GetSet() {
		d := wire.ToDesired(m)
		e := a.entries[d.Name]
		if e == nil {
			e = &entry{}
			a.entries[d.Name] = e
		}
		if a.mode == agentv1.Mode_MODE_PULL && bytes.Equal(d.Manifest, e.desired.Manifest) {
			d = withJobRecords(d, e.desired.Finished, e.desired.Delivered) // the hub may not have heard yet
		}
		a.set(e, d)
		e.mentioned, e.digest, a.unsent[d.Name] = true, nil, true
	}
	for _, keep := range changes.GetKeep() {
		if e := a.entries[keep.GetName()]; e != nil {
			e.mentioned, e.digest, a.unsent[keep.GetName()] = true, keep.GetReportDigest(), true
		}
	}
	signal(s.work)
	signal(s.reportable)
}

// Resync has the engine retry at once whatever has failed.
func (s *State) Resync() {
	s.mu.Lock()
	engine := s.assignment.engine
	s.mu.Unlock()
	if engine != nil {
		engine.Resync()
	}
}

// Summary returns the mode and the number of entries.
func (s *State) Summary() (agentv1.Mode, int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.assignment.mode, len(s.assignment.entries)
}

func (a *assignment) set(e *entry, d converge.Desired) {
	e.desired = d
	a.pending[d.Name] = change{forget: a.pending[d.Name].forget, set: &d}
}

func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// partial ends the revision of an entry that was stored without some of its fields.
const partial = "-partial"

// migrate returns the store's entries. An agent of format 1 dropped the fields that it did not know,
// the hub's IDs among them. Such an entry gets a revision of its own, so that the hub sends it again.
func migrate(stored []converge.Desired) []converge.Desired {
	for i, d := range stored {
		if len(d.Hubs) == 0 && !strings.HasSuffix(d.Revision, partial) {
			stored[i].Revision += partial
		}
	}
	return stored
}
