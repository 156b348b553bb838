package status

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/output"
	"github.com/axle-hub/axle/internal/composition/claimtree"
)

func TestTreeFoldsOnlyWhatIsKnownToBeWell(t *testing.T) {
	composite := func(spoke string) fleetv1.ReportedResource {
		return fleetv1.ReportedResource{Kind: "XApp", Name: spoke, Spoke: spoke}
	}
	object := func(name string, state *fleetv1.ReportedState) fleetv1.ReportedResource {
		return fleetv1.ReportedResource{Depth: 1, Name: "o-" + name, Target: &fleetv1.ReportedTarget{Kind: "Pod", Name: name}, State: state}
	}
	tree := &Tree{Node: &Node{Kind: "App", Name: "shop", Children: claimtree.Outline{
		composite("eu"), object("a", nil),
		composite("us"), object("a", nil), object("b", nil),
		object("broken", &fleetv1.ReportedState{Synced: "True", Healthy: "False", Message: "it crashes", Gravity: 4}),
		object("drifted", &fleetv1.ReportedState{Synced: "True", Healthy: "True", Drifted: "True"}),
		object("unanswered", &fleetv1.ReportedState{}),
		composite("asia"), object("a", nil),
	}.Trees()}}
	tree.MarkCauses()
	printed := func(write func(output.Printer)) []string {
		var out strings.Builder
		write(output.Printer{Out: &out})
		return strings.Split(strings.ReplaceAll(strings.TrimSpace(out.String()), "\t", " "), "\n")[1:]
	}
	if diff := cmp.Diff([]string{
		"App shop - - - - - -",
		"├─ XApp us us True True True False -",
		"│  ├─ Pod broken (Object o-broken) us True - False - ROOT CAUSE: it crashes",
		"│  ├─ Pod drifted (Object o-drifted) us True - True True -",
		"│  ├─ Pod unanswered (Object o-unanswered) us - - - - -",
		"│  └─ 2 more resources us - - - - all well; --all lists them",
		"└─ 4 more resources 2 spokes - - - - all well; --all lists them",
	}, printed(tree.Print)); diff != "" {
		t.Error(diff)
	}
	if all := printed(tree.PrintAll); len(all) != 11 {
		t.Errorf("with --all:\n%s", strings.Join(all, "\n"))
	}
}
