package desired

import (
	"errors"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/axle-hub/axle/agent/internal/store"
	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/wire"
)

const pull, push = agentv1.Mode_MODE_PULL, agentv1.Mode_MODE_PUSH

func set(revision string) *agentv1.Changes {
	return &agentv1.Changes{Set: []*agentv1.Desired{{Name: "a", Revision: revision, Manifest: []byte("{}")}}}
}

// holdingOne returns the state of a pull agent for the spoke dev on the cluster c1, with revision 1 of "a".
func holdingOne() *State {
	s := New(Config{Store: &store.Store{}})
	s.SetCluster("c1")
	s.Begin("dev", pull, "c1")
	s.Change(set("1"))
	return s
}

func TestEntriesLastOnlyForOneSpokeModeAndCluster(t *testing.T) {
	for name, c := range map[string]struct {
		event func(*State)
		want  int
	}{
		"a new stream":                     {func(s *State) { s.Begin("dev", pull, "c1") }, 1},
		"a cluster that cannot be told":    {func(s *State) { s.SetCluster("") }, 1},
		"a stream about the wrong cluster": {func(s *State) { s.Begin("other", push, "c2") }, 1},
		"another spoke":                    {func(s *State) { s.Begin("other", pull, "c1") }, 0},
		"another mode":                     {func(s *State) { s.Begin("dev", push, "c1") }, 0},
		"another cluster":                  {func(s *State) { s.SetCluster("c2") }, 0},
		"changes for the replaced cluster": {func(s *State) { s.SetCluster("c2"); s.Change(set("2")) }, 0},
		"a revocation":                     {(*State).Release, 0},
	} {
		s := holdingOne()
		c.event(s)
		if _, got := s.Summary(); got != c.want {
			t.Errorf("%s leaves %d entries, want %d", name, got, c.want)
		}
	}
}

func TestOnlyReportsThatTheHubLacksAreSent(t *testing.T) {
	s, report := holdingOne(), converge.Report{Name: "a", Revision: "1", Current: true}
	expect := func(when string, want ...string) {
		t.Helper()
		var got []string
		for _, r := range s.Reports() {
			got = append(got, r.GetRevision()+r.GetProblem().GetReason())
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", when, diff)
		}
	}
	expect("before the engine's report")
	s.takeReport(s.assignment, report)
	expect("after it", "1")
	s.takeReport(s.assignment, report)
	expect("after the same again")

	s.Begin("dev", pull, "c1")
	report.Drifted = true
	s.takeReport(s.assignment, report)
	expect("before a new stream has mentioned the entry")
	s.Change(&agentv1.Changes{Keep: []*agentv1.Keep{{Name: "a", ReportDigest: wire.Digest(report)}}})
	expect("if the hub has the report")
	s.Change(&agentv1.Changes{Keep: []*agentv1.Keep{{Name: "a"}}})
	expect("if it has not", "1")

	s.Change(set("2"))
	expect("while the report is on an earlier revision")
	s.recordStored(s.assignment, s.assignment.pending, errors.New("forbidden"))
	expect("if the revision cannot be stored", "2ApplyRefused")
}

func TestTheEndOfAJobIsStoredBeforeTheHubHearsOfIt(t *testing.T) {
	s := holdingOne()
	s.takeReport(s.assignment, converge.Report{Name: "a", Revision: "1", Finished: "digest/Complete"})
	s.Change(set("2"))
	if got := s.assignment.pending["a"].set; got.Revision != "2" || got.Finished != "digest/Complete" {
		t.Errorf("the entry to store is %+v", got)
	}
}
