package composite

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func pauseReachesAllBelowAClaim(s scene, outage outage) {
	t := s.T
	const (
		pausing = `metadata: {annotations: {crossplane.io/paused: "true"}}`
		paused  = "metadata.annotations[crossplane.io/paused]"
	)
	s.composition("NAME-part", xpart, pipeline(object("deep", "{text: one}"), resource("b", bucket, "{forProvider: {}}"), resource("own", bucket, "{forProvider: {}}")))
	s.composition("NAME", xapp, pipeline(object("own-object", "{text: one}"), resource("part", xpart, "{compositionRef: {name: NAME-part}}")))
	claim := s.claim("")
	s.provision(s.bucket("b"), "{}")
	s.provision(s.bucket("own"), "{}")
	s.settled(claim)

	env.Hub.Patch(t, s.bucket("own"), pausing)
	env.Hub.Patch(t, s.object("own-object"), pausing)
	env.Hub.Patch(t, claim, pausing)
	env.Hub.WaitCondition(t, xpart.Named(s.name+"-part"), "Synced", "False", "ReconcilePaused", "App "+s.name+"/app")
	env.Hub.WaitField(t, s.bucket("b"), paused, "true")
	for _, name := range []string{"deep", "own-object"} {
		env.Hub.WaitCondition(t, s.object(name), "Synced", "False", "ReconcilePaused")
		env.Hub.Patch(t, s.delivered(name), "data: {text: fix}")
	}

	outage.begin()
	outage.end()
	// Once the new hub has reported on this generation, it has decided what to do with the Object.
	waitPaused(t, env.Hub.Patch(t, s.object("deep"), "spec: {health: {celQuery: 'true'}}"))
	env.Hub.WaitField(t, s.delivered("deep"), "data.text", "fix")

	env.Hub.Patch(t, claim, "metadata: {annotations: {crossplane.io/paused: null}}")
	env.Hub.WaitField(t, s.delivered("deep"), "data.text", "one")
	env.Hub.WaitField(t, s.bucket("b"), paused, "")
	env.Hub.WaitCondition(t, xpart.Named(s.name+"-part"), "Synced", "True")
	env.Hub.WaitField(t, s.bucket("own"), paused, "true")
	waitPaused(t, env.Hub.Patch(t, s.object("own-object"), "spec: {health: {celQuery: 'true'}}"))
	env.Hub.WaitField(t, s.delivered("own-object"), "data.text", "fix")
}

func waitPaused(t *testing.T, edited testenv.Resource) {
	t.Helper()
	env.Hub.Wait(t, edited.Ref(), func(r testenv.Resource) error {
		c := r.Condition("Synced")
		return testenv.Expect(c.Reason == "ReconcilePaused" && c.ObservedGeneration >= edited.GetGeneration(), "it is not paused")
	})
}
