package status

import (
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
)

func TestNoticesCountWhatTheyDoNotList(t *testing.T) {
	shop := hubclient.Claim{Unstructured: &unstructured.Unstructured{Object: map[string]any{
		"kind": "App", "metadata": map[string]any{"namespace": "dev", "name": "shop"},
	}}}
	for name, tc := range map[string]struct {
		notices notices
		lines   int
		want    string
	}{
		"none":         {notices{}, 0, ""},
		"one held":     {notices{held: []hubclient.Claim{shop}}, 2, "App dev/shop is held: a render has turned empty. If that is meant, run `axle rollout confirm app/shop -n dev`."},
		"many held":    {notices{held: slices.Repeat([]hubclient.Claim{shop}, maxNotices+2)}, maxNotices + 2, "And 2 more are held."},
		"for a tenant": {notices{retained: Retained{list: make(retained.Records, 1), fromClaimStatus: true}}, 2, "An administrator can run"},
		"omitted too":  {notices{retained: Retained{list: make(retained.Records, maxNotices+1), omitted: 3}}, maxNotices + 2, "And 4 more are retained"},
	} {
		var out strings.Builder
		tc.notices.print(output.Printer{Out: &out})
		if got := out.String(); strings.Count(got, "\n") != tc.lines || !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %d lines with %q", name, got, tc.lines, tc.want)
		}
	}
}
