package wire

import (
	"encoding/json"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/randfill"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

// filler fills by reflection, so a field that the engine gains and the protocol lacks fails here.
func filler() *randfill.Filler {
	return randfill.NewWithSeed(1).NilChance(0).NumElements(1, 3).Funcs(
		func(m *json.RawMessage, c randfill.Continue) { *m, _ = json.Marshal(map[string]int{"n": c.Int()}) },
		func(t *time.Time, c randfill.Continue) { *t = time.Unix(c.Int63n(1<<32), c.Int63n(1e9)) },
	)
}

func transmit(t *testing.T, from, to proto.Message) {
	t.Helper()
	data, err := proto.Marshal(from)
	if err != nil {
		t.Fatal(err)
	}
	if err := proto.Unmarshal(data, to); err != nil {
		t.Fatal(err)
	}
}

func TestNoFieldOfADesiredIsLost(t *testing.T) {
	fill := filler()
	var want converge.Desired
	for range 50 {
		var m agentv1.Desired
		transmit(t, FromDesired(want), &m)
		if diff := cmp.Diff(want, ToDesired(&m)); diff != "" {
			t.Fatal(diff)
		}
		fill.Fill(&want)
	}
}

func TestNoFieldOfAReportIsLost(t *testing.T) {
	fill := filler()
	var want converge.Report
	for range 50 {
		var m agentv1.Report
		transmit(t, FromReport(want), &m)
		got, err := ToReport(&m)
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatal(diff)
		}
		if !cmp.Equal(Digest(want), Digest(got)) {
			t.Fatal("the two sides disagree on a digest")
		}
		fill.Fill(&want)
		if cmp.Equal(Digest(want), Digest(got)) {
			t.Fatal("different reports have one digest")
		}
	}
}

func TestAMessageCutInsideACharacterStillTravels(t *testing.T) {
	var m agentv1.Report
	transmit(t, FromReport(converge.Report{Health: converge.Health{Message: "café"[:4]}}), &m)
	if got, want := m.GetHealth().GetMessage(), "caf\uFFFD"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAResourceThatIsNotJSONIsRefused(t *testing.T) {
	for _, m := range []*agentv1.Report{{Live: []byte("{")}, {Unredacted: []byte("{")}} {
		if _, err := ToReport(m); err == nil {
			t.Errorf("accepted %v", m)
		}
	}
}

func TestNoFieldOfAClusterIsLost(t *testing.T) {
	fill := filler().Funcs(func(list *corev1.ResourceList, c randfill.Continue) {
		*list = corev1.ResourceList{
			corev1.ResourceCPU:    *resource.NewMilliQuantity(c.Int63n(1e6), resource.DecimalSI),
			corev1.ResourceMemory: *resource.NewQuantity(c.Int63n(1e6)<<20, resource.BinarySI),
		}
	})
	var want clusterinfo.Info
	for range 50 {
		var m agentv1.Cluster
		transmit(t, FromCluster(want), &m)
		got, err := ToCluster(&m)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatal(err, diff)
		}
		fill.Fill(&want)
	}
	for _, value := range []string{"1e999999999", "-1", "1xx", ""} {
		if _, err := ToCluster(&agentv1.Cluster{Capacity: map[string]string{"cpu": value}}); err == nil {
			t.Errorf("accepted the quantity %q", value)
		}
	}
}
