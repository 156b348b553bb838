package fate

import (
	"testing"

	"github.com/axle-hub/axle/internal/converge/deletion"
)

func TestOutcomeGivesTheFateAndItsGrounds(t *testing.T) {
	volume, unknown := deletion.Data{What: "it is a volume"}, deletion.Data{Unknown: true}
	for _, tt := range []struct {
		facts Facts
		want  string
	}{
		{Facts{}, "deleted"},
		{Facts{Data: volume}, "retained: it is a volume"},
		{Facts{Data: volume, WantedBy: "Object b", KeptBy: "a policy"}, "handed over in place: Object b wants it"},
		{Facts{Data: volume, KeptBy: "a policy"}, "stays in place: a policy"},
		{Facts{Data: volume, Origin: deletion.Adopted}, "stays in place: it was there before Axle"},
		{Facts{Origin: deletion.Adopted, Owned: true}, "deleted"},
		{Facts{Origin: deletion.OtherHub, Owned: true}, "stays in place: another hub delivers it"},
		{Facts{Data: volume, Cause: deletion.ByName}, "deleted with its data: it is a volume, and is deleted by name"},
		{Facts{Data: volume, DeleteData: true}, "deleted with its data: it is a volume, and the Environment's dataPolicy is Delete"},
		{Facts{Data: unknown, Kind: deletion.NamespaceKind}, "retained if it has contents, and otherwise deleted"},
		{Facts{Data: unknown}, "retained if it owns a volume claim, and otherwise deleted"},
		{Facts{Data: unknown, Kind: deletion.NamespaceKind, Cause: deletion.ByName}, "deleted"},
	} {
		if got := tt.facts.Outcome().String(); got != tt.want {
			t.Errorf("%+v: got %q, want %q", tt.facts, got, tt.want)
		}
	}
}
