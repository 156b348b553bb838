package claim

import (
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/xr"
)

func TestAClaimTakesOnlyAFreeCompositeOnAHubWithoutAFence(t *testing.T) {
	const refused = "ForeignComposite: spec.resourceRef names XApp x, which "
	claim := claimWith(t, "spec: {resourceRef: {name: x}}")
	for name, tt := range map[string]struct {
		composite         string
		fenced, hasCopies bool
		want              string
	}{
		"free":                 {composite: "metadata: {name: x}"},
		"free, behind a fence": {composite: "metadata: {name: x}", fenced: true, want: refused + "an administrator made"},
		"a second one":         {composite: "metadata: {name: x}", hasCopies: true, want: refused + "is not the composite that this claim has"},
		"another namespace's":  {composite: "metadata: {name: x}, spec: {claimRef: {kind: App, namespace: other, name: web}}", want: refused + "belongs to another claim"},
		"once a copy":          {composite: "metadata: {name: x, annotations: {state.axle.dev/copy: '{}'}}", want: refused + "belongs to another claim"},
		"nested, with a claimRef": {
			composite: "metadata: {name: x, annotations: {state.axle.dev/parent: p}}, spec: {claimRef: {kind: App, namespace: shop, name: web}}",
			want:      refused + "is part of another composite",
		},
	} {
		t.Run(name, func(t *testing.T) {
			err := checkUnbound(claim, parse(t, "XApp", tt.composite), tt.fenced, tt.hasCopies)
			if checkError(t, err, tt.want); err != nil && blocked.As(err).RecheckAfter != foreignRecheck {
				t.Error("nothing would notice that the composite has become free")
			}
		})
	}
	bound := parse(t, "XApp", "metadata: {name: x}, spec: {claimRef: {kind: App, namespace: shop, name: web}}")
	if err := checkUnbound(claim, bound, true, false); !errors.Is(err, errStale) {
		t.Errorf("a composite that was bound during the reconcile gives %v", err)
	}
}

func TestARestoredClaimWaitsForItsComposites(t *testing.T) {
	for name, tt := range map[string]struct {
		binding, placement string
		copies             []*composite
		add                []string
		generation         int64
		age                time.Duration
		noFinalizer, waits bool
	}{
		"its primary is missing":             {binding: `{"uid": "old"}`, waits: true},
		"Crossplane had bound it":            {waits: true},
		"all are back":                       {binding: `{"uid": "old"}`, copies: []*composite{copyOn("a")}},
		"a chosen spoke has no copy":         {binding: `{"uid": "old", "spokes": ["a", "b"]}`, placement: "count: 2", copies: []*composite{copyOn("a")}, waits: true},
		"a matching spoke has no copy":       {binding: `{"uid": "old"}`, copies: []*composite{copyOn("a")}, add: []string{"b"}, waits: true},
		"it had too few spokes before, too":  {binding: `{"uid": "old", "spokes": ["a"]}`, placement: "count: 2", copies: []*composite{copyOn("a")}, add: []string{"b"}},
		"it was never restored":              {binding: `{"uid": "uid"}`},
		"it has been edited since":           {binding: `{"uid": "old"}`, generation: 2},
		"the time is up":                     {binding: `{"uid": "old"}`, age: restoreGrace},
		"its author named a composite first": {noFinalizer: true},
	} {
		t.Run(name, func(t *testing.T) {
			s := snapshotOf(claimWith(t, "spec: {resourceRef: {name: web-a}}"), tt.copies...)
			annotate(s.claim, xr.AnnotationBinding, tt.binding)
			s.claim.SetGeneration(max(tt.generation, 1))
			if s.now = noon.Add(tt.age); !tt.noFinalizer {
				s.claim.SetFinalizers([]string{keys.FinalizerClaim})
			}
			p := placedWith(t, "{"+tt.placement+"}")
			p.Add = tt.add
			if err := waitForRestore(s, &p); (err != nil) != tt.waits || tt.waits && blocked.As(err).RecheckAfter != restoreGrace {
				t.Errorf("got %v, want a wait: %t", err, tt.waits)
			}
		})
	}
}

func TestBindingStoresTheHubsChoicesOnTheClaimOnce(t *testing.T) {
	s := snapshotOf(claimWith(t, `metadata: {annotations: {state.axle.dev/binding: '{"uid": "copied"}'}}`))
	s.copies.primaryKey = compositeKey("web-b")
	p := &plan{target: target{composition: "app", revision: "app-1"}, placement: placedWith(t, "{count: 2}")}
	p.placement.Add = []string{"b", "a"}
	want := claimWith(t, `metadata: {finalizers: [finalizer.apiextensions.crossplane.io], annotations: {state.axle.dev/binding: '{"uid":"uid","spokes":["a","b"]}'}},
spec: {resourceRef: {apiVersion: example.org/v1, kind: XApp, name: web-b}, compositionRef: {name: app}, compositionRevisionRef: {name: app-1}}`)
	for range 2 {
		got, err := boundClaim(s, p)
		if diff := cmp.Diff(want, got); err != nil || diff != "" {
			t.Fatalf("error %v (-want +got):\n%s", err, diff)
		}
		s.claim = got
	}
}

func TestForegroundDeletionWaitsForEveryComposite(t *testing.T) {
	duplicate := copyOn("a", "deleting")
	duplicate.key.Name = "duplicate"
	for name, tt := range map[string]struct {
		spec, xrdDefault string
		copies           []*composite
		want             bool
	}{
		"by default":                 {copies: []*composite{copyOn("a", "deleting")}},
		"by the claim's policy":      {spec: "compositeDeletePolicy: Foreground", copies: []*composite{copyOn("a", "deleting")}, want: true},
		"by the XRD's":               {xrdDefault: "Foreground", copies: []*composite{copyOn("a", "deleting")}, want: true},
		"the claim's comes first":    {spec: "compositeDeletePolicy: Background", xrdDefault: "Foreground", copies: []*composite{copyOn("a", "deleting")}},
		"an orphan is not waited on": {xrdDefault: "Foreground", copies: []*composite{copyOn("a")}},
		"a second one on a spoke":    {xrdDefault: "Foreground", copies: []*composite{copyOn("a"), duplicate}, want: true},
	} {
		s := snapshotOf(claimWith(t, "spec: {"+tt.spec+"}"), tt.copies...)
		if got := waitsForComposites(s.claim, s.copies, apiextensionsv1.CompositeDeletePolicy(tt.xrdDefault)); got != tt.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
