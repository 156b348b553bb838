package source

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge"
)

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

func TestWhatIsRecordedOnAnAppliedResource(t *testing.T) {
	const note, configMap = "{apiVersion: example.com/v1, kind: Note, metadata: {name: a}}", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	earlier := func(digest string) *store.Item {
		return itemWith(annotations{
			fleet.AnnotationSource: "own", keys.AnnotationApplied: digest, annotationChanged: "then", keys.AnnotationCommit: "old", keys.AnnotationAuthor: "Bob",
		})
	}
	// want is the time of the change, the commit, the author, and whether it is adopted.
	for name, c := range map[string]struct {
		manifest string
		live     *store.Item
		want     string
	}{
		"a new claim":         {note, nil, "2030-01-01T00:00:00Z|abcdef123|Ada|"},
		"a changed claim":     {note, earlier("other"), "2030-01-01T00:00:00Z|abcdef123|Ada|"},
		"a claim put back":    {note, earlier(desiredOf(t, note).digest), "then|old|Bob|"},
		"a new ConfigMap":     {configMap, nil, "|||"},
		"a ConfigMap by hand": {configMap, itemWith(nil), "|||true"},
	} {
		d := desiredOf(t, c.manifest)
		d.live = c.live
		u := markedManifest(snapshotOf(), d, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC))
		a := u.GetAnnotations()
		if got := strings.Join([]string{a[annotationChanged], a[keys.AnnotationCommit], a[keys.AnnotationAuthor], a[keys.AnnotationAdopted]}, "|"); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
		if c.live == nil && u.GetResourceVersion() != converge.OnlyCreate || c.live != nil && u.GetUID() != c.live.UID {
			t.Errorf("%s: the write would also hold for another resource than the cache shows", name)
		}
	}
}
