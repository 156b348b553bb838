package desired

import (
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/axle-hub/axle/internal/converge"
)

func TestAnEntryOfFormatOneIsKeptAndAskedForAgain(t *testing.T) {
	manifest, hubs := []byte(`{"kind":"ConfigMap"}`), []string{"hub"}
	got := migrate(migrate([]converge.Desired{{Name: "old", Revision: "1", Manifest: manifest}, {Name: "new", Revision: "1", Hubs: hubs}}))
	want := []converge.Desired{{Name: "old", Revision: "1-partial", Manifest: manifest}, {Name: "new", Revision: "1", Hubs: hubs}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
