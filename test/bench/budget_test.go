package bench_test

import "testing"

// What one claim of five Objects may cost, the user's own request included.
const (
	hubWritesToCreate = 18
	hubWritesToUpdate = 8
	hubWritesToDelete = 18
	// readsBesideAnAgent are the most for a deletion: one by a hub that has not seen the resource's
	// latest version, and one by an agent that sees it go before the hub has said so.
	readsBesideAnAgent = 2
)

// Each step ends in a window without a request, so this is also the test of an idle hub.
func TestAClaimsLifeStaysWithinItsBudget(t *testing.T) {
	f := newFleet(t, pipeline, deliveryModes...)
	f.inhabit(func() {
		each, before := apps("counted", len(spokes)), f.quiet()
		spend := func(step string, hubWrites, spokeWrites int) {
			t.Helper()
			after := f.quiet()
			checkBudget(t, step, after.since(before), hubWrites*len(each), spokeWrites)
			before = after
		}

		f.create(each)
		spend("create", hubWritesToCreate, len(parts))
		for _, a := range each {
			f.update(a, "second")
		}
		spend("update", hubWritesToUpdate, 1)
		if c := f.restart(); c.rewrites() != 0 {
			t.Errorf("a restart cost %v on the hub and %v on the spokes", c[hub].Writes(), c.onSpokes().Writes())
		}
		before = f.requests()
		f.remove(each)
		spend("delete", hubWritesToDelete, len(parts))
	})
}

func checkBudget(t *testing.T, step string, c cost, hubWrites, spokeWrites int) {
	t.Helper()
	if writes := c[hub].Writes().Total(); writes > hubWrites || c[hub].Total() > writes {
		t.Errorf("to %s, the hub got %v; want at most %d writes and no read", step, c[hub], hubWrites)
	}
	for i, spoke := range spokes {
		most, reads := spokeWrites, 0
		switch {
		// A pull agent stores each change, and a deletion is two. How many share a write depends on timing.
		case deliveryModes[i] == pull && step == "delete":
			most += 2 * spokeWrites
		case deliveryModes[i] == pull:
			most += spokeWrites
		case deliveryModes[i] == pushWithAgent && step == "delete":
			reads = readsBesideAnAgent * spokeWrites
		case deliveryModes[i] == pushWithAgent && step == "update":
			reads = spokeWrites
		}
		if writes := c[spoke].Writes().Total(); writes < spokeWrites || writes > most || c[spoke].Total()-writes > reads {
			t.Errorf("to %s in mode %s, the spoke got %v; want %d to %d writes and at most %d reads",
				step, deliveryModes[i], c[spoke], spokeWrites, most, reads)
		}
	}
}
