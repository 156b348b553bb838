package gateway

import (
	"bytes"
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/testing/protocmp"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/wire"
)

const (
	pull = agentv1.Mode_MODE_PULL
	push = agentv1.Mode_MODE_PUSH
)

func hello(mode agentv1.Mode) *agentv1.Hello {
	return &agentv1.Hello{Mode: mode, Holdings: []*agentv1.Holding{
		{Name: "same", Revision: "1"}, {Name: "older", Revision: "1"}, {Name: "done", Revision: "1", Spent: true},
	}}
}

func TestOnlyWhatTheAgentLacksIsSent(t *testing.T) {
	report := converge.Report{Name: "same", Revision: "1", Current: true}
	inv := newInventory(hello(pull), pull, map[string]converge.Report{"same": report})
	same := converge.Desired{Name: "same", Revision: "1"}
	for _, step := range []struct {
		what   string
		set    []converge.Desired
		forget []string
		want   *agentv1.Changes
	}{
		{"the opening", []converge.Desired{same, {Name: "older", Revision: "2"}}, []string{"never-held"}, &agentv1.Changes{
			Keep: []*agentv1.Keep{{Name: "same", ReportDigest: wire.Digest(report)}},
			Set:  []*agentv1.Desired{{Name: "older", Revision: "2"}},
		}},
		{"named again, which asks for a report", []converge.Desired{same}, nil, &agentv1.Changes{Keep: []*agentv1.Keep{{Name: "same"}}}},
		{"forgotten and set anew", []converge.Desired{same}, []string{"same"}, &agentv1.Changes{
			Forget: []string{"same"}, Set: []*agentv1.Desired{{Name: "same", Revision: "1"}},
		}},
	} {
		got, _ := inv.plan(step.set, step.forget)
		if diff := cmp.Diff([]*agentv1.Changes{step.want}, got, protocmp.Transform()); diff != "" {
			t.Errorf("%s: %s", step.what, diff)
		}
	}
}

func TestAChangeOfModeSendsEverything(t *testing.T) {
	got, _ := newInventory(hello(push), pull, nil).plan([]converge.Desired{{Name: "same", Revision: "1"}}, nil)
	if len(got) != 1 || len(got[0].GetSet()) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestAPullAgentIsNeverToldToForgetAManifestThatTheHubDoesNotMention(t *testing.T) {
	for mode, want := range map[agentv1.Mode][]string{pull: {"done"}, push: {"done", "older"}} {
		inv := newInventory(hello(mode), mode, nil)
		inv.plan([]converge.Desired{{Name: "same", Revision: "1"}}, nil)
		if got := slices.Sorted(slices.Values(inv.stale())); !slices.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", mode, got, want)
		}
	}
}

func TestEveryMessageFitsAndWhatCannotIsRefused(t *testing.T) {
	var set []converge.Desired
	for i, size := range []int{wire.BatchBytes - 100, maxDesiredBytes - 100, agentv1.MaxMessageBytes, 10, 3 << 20, 3 << 20, 3 << 20} {
		set = append(set, converge.Desired{Name: fmt.Sprint(i), Revision: "1", Manifest: bytes.Repeat([]byte("1"), size)})
	}
	messages, refusals := newInventory(nil, pull, nil).plan(set, nil)
	sent := 0
	for _, m := range messages {
		sent += len(m.GetSet())
		if size := proto.Size(&agentv1.HubMessage{Body: &agentv1.HubMessage_Changes{Changes: m}}); size > agentv1.MaxMessageBytes {
			t.Errorf("a message takes %d bytes", size)
		}
	}
	if sent != len(set)-1 || len(refusals) != 1 || refusals[0].Name != "2" || refusals[0].Problem == nil {
		t.Errorf("sent %d and refused %v", sent, refusals)
	}
}
