package composite

import (
	"sync"
	"testing"
)

// An outage lets scenarios that run side by side share one restart of the hub.
type outage struct {
	// begin returns once every scenario has called it and the hub is down, and end once it is up again.
	begin, end func()
}

// acrossOneOutage runs the scenarios as subtests. stop takes the hub down. The test must not be parallel.
func acrossOneOutage(t *testing.T, stop func(), scenarios map[string]func(scene, outage)) {
	var before, during, all sync.WaitGroup
	down, up := make(chan struct{}), make(chan struct{})
	before.Add(len(scenarios))
	during.Add(len(scenarios))
	// t.Parallel would run no more than -parallel of them at once, and those would wait for the rest.
	for name, scenario := range scenarios {
		all.Go(func() {
			ready, done := sync.OnceFunc(before.Done), sync.OnceFunc(during.Done)
			defer done() // A scenario that fails or is skipped must not hold up the others.
			defer ready()
			t.Run(name, func(t *testing.T) {
				scenario(newScene(t), outage{begin: func() { ready(); <-down }, end: func() { done(); <-up }})
			})
		})
	}
	defer all.Wait()
	defer close(up)
	before.Wait()
	func() {
		defer close(down)
		stop()
	}()
	during.Wait()
	env.Axle.Start(t)
}

func TestAcrossAStop(t *testing.T) {
	acrossOneOutage(t, func() { env.Axle.Stop(t) }, map[string]func(scene, outage){
		"a restore in any order changes and deletes nothing":   restoreInAnyOrderChangesNothing,
		"the last resource awaited keeps values from a status": lastResourceAwaitedKeepsValues,
		"a collected composite is made again":                  collectedCompositeIsMadeAgain,
		"so is one whose deletion its parent missed":           collectedCompositeIsMadeAgainByANewController,
		"Crossplane's state is adopted in place":               crossplanesStateIsAdopted,
		"so are its anonymous templates":                       anonymousTemplatesAreAdopted,
	})
}

func TestAcrossAKill(t *testing.T) {
	acrossOneOutage(t, env.Axle.Kill, map[string]func(scene, outage){
		"a pause reaches all below a claim and lifts no other": pauseReachesAllBelowAClaim,

		"an XRD edit with fields in use is refused": refusedEditKeepsTheOldSchema(textAndDisk, "txet: {type: string}, dsik: {type: boolean}",
			"FieldInUse", "spec.disk is used by Note ", "/memo, XNote memo-", "spec.text"),
		"an XRD edit with an invalid schema is refused": refusedEditKeepsTheOldSchema(textAndDisk, "txet: {type: prose}",
			"InvalidDefinition", "prose"),
		"an XRD edit with no version is refused": refusedEditKeepsTheOldSchema("referenceable: true", "referenceable: false",
			"InvalidDefinition", "referenceable"),
		"an XRD edit with another scope is refused": refusedEditKeepsTheOldSchema("  group:", "  scope: Namespaced\n  group:",
			"UnsupportedScope", "Namespaced"),
	})
}
