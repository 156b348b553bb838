package desired

import (
	"strings"

	"github.com/axle-hub/axle/internal/converge"
)

// partial ends the revision of an entry that was stored without some of its fields.
const partial = "-partial"

// migrate returns the store's entries. An agent of format 1 dropped the fields that it did not know,
// the hub's IDs among them. Such an entry gets a revision of its own, so that the hub sends it again.
func migrate(stored []converge.Desired) []converge.Desired {
	for i, d := range stored {
		if len(d.Hubs) == 0 && !strings.HasSuffix(d.Revision, partial) {
			stored[i].Revision += partial
		}
	}
	return stored
}
