package source

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

type annotations = map[string]string

func itemWith(a annotations) *store.Item {
	item := &store.Item{}
	item.UID, item.Annotations = "live", a
	return item
}

func TestTheFateOfALeaverThatHoldsData(t *testing.T) {
	claimKind := schema.GroupKind{Group: "example.com", Kind: "Database"}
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
		p := &pass{reconciler: &reconciler{Host: &host.Host{Namespace: "hub"}}, src: &fleet.Source{}}
		p.src.Annotations, p.claimKinds = c.source, sets.New(claimKind)
		l := &leaver{facts: p.factsOf(c.id, itemWith(c.live), c.cause)}
		if got := l.fate(false, true); got != c.want {
			t.Errorf("%s is %s, want %s", name, got, c.want)
		}
	}
}

func TestWhatASourceAdopts(t *testing.T) {
	for name, c := range map[string]struct {
		live *store.Item
		made types.UID
		want bool
	}{
		"what does not exist":           {},
		"what no Source has applied":    {live: itemWith(nil), want: true},
		"what a Source made":            {live: itemWith(annotations{fleet.AnnotationSource: "other"})},
		"what a Source adopted":         {live: itemWith(annotations{fleet.AnnotationSource: "other", keys.AnnotationAdopted: "true"}), want: true},
		"what was made and retained":    {live: itemWith(annotations{removal.AnnotationRetained: "record"})},
		"what it made, with no marks":   {live: itemWith(nil), made: "live"},
		"what has replaced one it made": {live: itemWith(nil), made: "earlier", want: true},
	} {
		if got := adopts(c.live, c.made); got != c.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}
