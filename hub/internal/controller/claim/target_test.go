package claim

import (
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	apiextensionsv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/internal/composition/xr"
)

func TestAClaimStallsWithoutExactlyItsEnvironment(t *testing.T) {
	inProd := func(words ...string) *composite {
		c := copyOn("a", words...)
		c.environment = "prod"
		return c
	}
	for name, tt := range map[string]struct {
		all  fleetv1alpha1.Environments
		copy *composite
		want string
	}{
		"in one":                     {all: fleetv1alpha1.Environments{environment("prod", "shop")}, copy: inProd()},
		"never in any":               {copy: copyOn("a")},
		"in two":                     {all: fleetv1alpha1.Environments{environment("dev", "shop"), environment("prod", "shop")}, copy: inProd(), want: "Fenced: "},
		"no longer in any":           {copy: inProd(), want: "Fenced: namespace shop has left Environment prod"},
		"only a deleted copy was in": {copy: inProd("deleting")},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := findEnvironment(tt.all, snapshotOf(claimWith(t, "spec: {}"), tt.copy))
			checkError(t, err, tt.want)
		})
	}
}

func TestTheCompositionStaysUnlessOneIsNamed(t *testing.T) {
	running := &composite{composition: "running"}
	for name, tt := range map[string]struct {
		spec          string
		primary       *composite
		gated         bool
		want, wantErr string
	}{
		"the primary has one":         {primary: running, want: "running"},
		"the claim names another":     {spec: "compositionRef: {name: named}", primary: running, want: "named"},
		"none matches":                {},
		"none matches under a policy": {gated: true, wantErr: "Waiting: no Composition"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := chooseComposition(&apiextensionsv1.CompositeResourceDefinition{}, claimWith(t, "spec: {"+tt.spec+"}"), tt.primary, nil, tt.gated)
			if checkError(t, err, tt.wantErr); got != tt.want {
				t.Errorf("got %q, want %q", got, tt.want)
			}
		})
	}
}

func TestAGatedClaimGetsOnlyARevisionThatHasEntered(t *testing.T) {
	current := revisionOffer{known: true, current: "v2", best: "v2"}
	undone := revisionOffer{known: true, current: "v2", best: "v1", fallsBack: true}
	gold := labels.Set{"channel": "gold"}
	for name, tt := range map[string]struct {
		request       revisionRequest
		offer         revisionOffer
		want, wantErr string
		pinned        bool
	}{
		"automatic":                   {request: revisionRequest{running: "v1"}, offer: current, want: "v2"},
		"manual":                      {request: revisionRequest{manual: true, running: "v1"}, offer: current, want: "v1", pinned: true},
		"manual and new":              {request: revisionRequest{manual: true}, offer: current, want: "v2", pinned: true},
		"manual, made during a trial": {request: revisionRequest{manual: true, running: "v2"}, offer: undone, want: "v1", pinned: true},
		"with a selector":             {request: revisionRequest{selector: gold}, offer: current, want: "v2", pinned: true},
		"named":                       {request: revisionRequest{manual: true, named: "v0"}, offer: revisionOffer{known: true, namedExists: true, namedAdmitted: true}, want: "v0", pinned: true},
		"named, and behind a gate":    {request: revisionRequest{named: "v3"}, offer: revisionOffer{known: true, current: "v2", namedExists: true}, wantErr: "RevisionNotPromoted: CompositionRevision v3 has not entered Environment prod, which runs v2"},
		"named, and absent":           {request: revisionRequest{named: "v3"}, offer: current, wantErr: "Waiting: CompositionRevision v3 does not exist"},
		"the selector matches none":   {request: revisionRequest{selector: gold}, offer: revisionOffer{known: true}, wantErr: "Waiting: no revision of Composition app with the labels channel=gold"},
		"none has entered":            {wantErr: "Waiting: Environment prod has no revision of Composition app yet"},
	} {
		t.Run(name, func(t *testing.T) {
			tt.request.composition = "app"
			got, err := gatedTarget(xr.Template{Spec: map[string]any{}}, tt.request, tt.offer, "prod")
			if checkError(t, err, tt.wantErr); got.revision != tt.want || got.template.Revision() != tt.want || got.pinned != tt.pinned {
				t.Errorf("got %+v, want %q and pinned %t", got, tt.want, tt.pinned)
			}
		})
	}
}

func TestWithoutAPolicyANewRevisionIsNoChangeToTheCopies(t *testing.T) {
	on := func(revision string) target {
		return ungatedTarget(xr.Template{Spec: map[string]any{}}, revisionRequest{composition: "app", running: revision})
	}
	if before, after := on("v1"), on("v2"); before.id != after.id || after.revision != "v2" {
		t.Errorf("the target was %+v, and is %+v", before, after)
	}
}
