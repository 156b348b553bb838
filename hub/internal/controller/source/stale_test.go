package source

import (
	"testing"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

func TestTheFateOfAStaleResourceThatHoldsData(t *testing.T) {
	claim, volume := folder.ID{GroupKind: claimKind}, folder.ID{GroupKind: deletion.VolumeClaimKind}
	own := annotations{keys.AnnotationOwn: "true"}
	for name, c := range map[string]struct {
		id           folder.ID
		live, source annotations
		cause        deletion.Cause
		want         deletion.Fate
	}{
		"a claim":                         {id: claim, want: deletion.Deleted},
		"a volume claim":                  {id: volume, want: deletion.Retained},
		"one of a Source deleted by name": {id: volume, cause: deletion.ByName, want: deletion.Retained},
		"a claim of an orphaning Source":  {id: claim, cause: deletion.Orphaned, want: deletion.Left},
		"a claim as Sources' CRD goes":    {id: claim, cause: deletion.CRDDeleted, want: deletion.Left},
		"a claim that opts out":           {id: claim, live: annotations{fleet.AnnotationPrune: "Disabled"}, want: deletion.Left},
		"what a composite has taken":      {id: volume, live: annotations{lineage.AnnotationParent: "X.v1.example.com/x"}, want: deletion.HandedOver},
		"an adopted claim":                {id: claim, live: annotations{keys.AnnotationAdopted: "true"}, want: deletion.Left},
		"one that its Source owns":        {id: claim, live: annotations{keys.AnnotationAdopted: "true"}, source: own, want: deletion.Deleted},
		"the hub's namespace":             {id: folder.ID{GroupKind: kindNamespace, Name: "hub"}, source: own, want: deletion.Left},
		"one of the hub's CRDs":           {id: folder.ID{GroupKind: kindCRD, Name: "sources.fleet.axle.dev"}, source: own, want: deletion.Left},
		"another CRD":                     {id: folder.ID{GroupKind: kindCRD, Name: "things.example.com"}, want: deletion.Retained},
	} {
		snap := snapshotOf()
		snap.source.Annotations = c.source
		if got := newStaleResource(snap, c.id, itemWith(c.live), c.cause).fate(false, true); got != c.want {
			t.Errorf("%s is %s, want %s", name, got, c.want)
		}
	}
}
