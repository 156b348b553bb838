package delivery

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/axle-hub/axle/internal/converge"
)

const grace = time.Minute

// pullSpoke returns a leading fleet with the spoke "edge", which has recorded the cluster "a" and has the Object "web".
func pullSpoke() *Fleet {
	f := New(grace)
	f.leading.Store(true)
	f.Register("edge", true, "a")
	f.Set("edge", converge.Desired{Name: "web", Revision: "1"})
	return f
}

func attach(t *testing.T, f *Fleet, cluster string) *Session {
	t.Helper()
	session, err := f.Attach("edge", cluster)
	if err != nil {
		t.Fatal(err)
	}
	return session
}

func ended(s *Session) bool {
	select {
	case <-s.Done():
		return true
	default:
		return false
	}
}

func TestABusySpokeHoldsUpNoOther(t *testing.T) {
	f := pullSpoke()
	attach(t, f, "").ifOpen(func(*spoke) {
		done := make(chan struct{})
		go func() {
			defer close(done)
			f.Register("other", true, "")
			f.Set("other", converge.Desired{Name: "a", Revision: "1"})
			f.Forget("other", "a")
			f.Unregister("other")
		}()
		select {
		case <-done:
		case <-time.After(10 * time.Second):
			t.Error("another spoke waits for this one's session")
		}
	})
}

func TestOnlyTheLeaderAttachesAndOnlyToARegisteredSpoke(t *testing.T) {
	f := pullSpoke()
	if _, err := f.Attach("unknown", ""); err == nil {
		t.Error("an agent attached to a spoke without a ProviderConfig")
	}
	f.leading.Store(false)
	if _, err := f.Attach("edge", ""); !errors.Is(err, ErrNotLeading) {
		t.Errorf("a standby answers %v", err)
	}
}

func TestASpokeIsLostOnlyAfterTheWholeGracePeriod(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := pullSpoke()
		expect := func(step string, want bool) {
			t.Helper()
			if lost, missing := f.View("edge", "web").Lost, f.Agent("edge").Missing; lost != want || missing != want {
				t.Errorf("%s: the spoke is lost: %t, and its agent missing: %t", step, lost, missing)
			}
		}
		time.Sleep(grace - time.Second)
		attach(t, f, "a").Close()
		time.Sleep(grace - time.Second)
		expect("a connection has restarted the period", false)
		time.Sleep(2 * time.Second)
		expect("the period has passed", true)
		attach(t, f, "a")
		expect("the agent is back", false)
	})
}

func TestAnAgentOnAnotherClusterIsIgnoredUntilThatIsRecorded(t *testing.T) {
	f, report := pullSpoke(), converge.Report{Name: "web", Revision: "1"}
	first := attach(t, f, "a")
	first.Report(report)
	second := attach(t, f, "b")
	if set, _ := second.TakeChanges(); !ended(first) || len(set) > 0 || len(second.Reports()) > 0 {
		t.Errorf("the first session has ended: %t; the second gets %v and %v", ended(first), set, second.Reports())
	}

	f.Register("edge", true, "b")
	if set, _ := second.TakeChanges(); len(set) != 1 || f.View("edge", "web").Report != nil {
		t.Errorf("once accepted the agent gets %v, and the report is %v", set, f.View("edge", "web").Report)
	}
	if f.Register("edge", true, "c"); !ended(second) {
		t.Error("the session outlasts its cluster's record")
	}
}

func TestOnlyAnOpenSessionsReportOnTheLatestRevisionCounts(t *testing.T) {
	f := pullSpoke()
	replaced, open := attach(t, f, "a"), attach(t, f, "a")
	replaced.Report(converge.Report{Name: "web", Revision: "1"})
	open.Report(converge.Report{Name: "web", Revision: "0"})
	if got := f.View("edge", "web").Report; got != nil {
		t.Errorf("the report %v was taken", got)
	}
	if open.Report(converge.Report{Name: "web", Revision: "1"}); f.View("edge", "web").Report == nil {
		t.Error("the current report was dropped")
	}
}

func TestNothingIsKeptOfASpokeWithoutProviderConfigOrObjects(t *testing.T) {
	f := pullSpoke()
	session := attach(t, f, "a")
	if f.Unregister("edge"); !ended(session) {
		t.Error("the session outlasts the ProviderConfig")
	}
	f.Forget("edge", "web")
	f.View("unknown", "web")
	for name := range f.spokes.Range {
		t.Errorf("the fleet still holds %v", name)
	}
}
