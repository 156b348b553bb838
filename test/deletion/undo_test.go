package deletion_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestWhatWasUndoneOnRequestOutlastsUnrelatedEdits(t *testing.T) {
	inEachMode(t, "rollout: {}", func(r rig) {
		config := func(data string) {
			r.onHub(`{apiVersion: apiextensions.crossplane.io/v1beta1, kind: EnvironmentConfig, metadata: {name: $NS}, data: {` + data + `}}`)
		}
		config("proxy: one")
		r.onHub(strings.NewReplacer("outer.$GROUP", "$NS", "  pipeline:\n", "  environment: {environmentConfigs: [{ref: {name: $NS}}]}\n  pipeline:\n",
			`toJson . |`, `toJson . | replace "$PROXY" (index $.context "apiextensions.crossplane.io/environment").proxy |`).Replace(strings.SplitN(platform, "\n---\n", 2)[1]))
		ask := func(version, note string) testenv.Ref {
			return r.onHub(`{apiVersion: $GROUP/v1, kind: Box, metadata: {namespace: $NS, name: box}, spec: {compositionRef: {name: $NS}, items: [` +
				item("web", configMap("web", "proxy: $PROXY, version: "+version+", note: "+note)) + `]}}`)
		}
		claim := ask("one", "a")
		runs := func(want string) {
			r.Helper()
			cluster.Wait(r, r.configMap("web"), func(got testenv.Resource) error {
				return testenv.Expect(got.Str("data.version")+" "+got.Str("data.proxy") == want, "the version and the proxy are not %q", want)
			})
		}
		undo := func(number int) {
			env.Hub.WaitField(r, claim, "status.rollout.number", number)
			waitPhase(r, claim, "Complete")
			env.Run(r, "rollout", "undo", "box."+group+"/box", "-n", r.ns).OK(r)
			waitPhase(r, claim, "Undone")
		}
		// held waits until the hub has seen an edit, and has held it back.
		held := func(place string) {
			r.Helper()
			env.Hub.Wait(r, claim, func(got testenv.Resource) error {
				return testenv.Expect(got.Str("status.rollout.held") != "" && got.Int("status.observedGeneration") == got.GetGeneration(), "nothing is held")
			})
			env.Hub.WaitCondition(r, claim, "Stalled", "True", "undone on request", place)
		}
		waitHealthy(r, claim)

		ask("two", "a")
		undo(2)
		r.applyEnvironment("rollout: {}, values: {unused: x}", r.spoke)
		held("spec.items")
		ask("two", "b")
		held("spec.items")
		runs("one one")
		ask("three", "b")
		runs("three one")
		waitPhase(r, claim, "Complete")

		config("proxy: two")
		undo(4)
		config("proxy: two, unused: x")
		ask("three", "c")
		held("EnvironmentConfig " + r.ns)
		runs("three one")
		env.Run(r, "rollout", "retry", "box."+group+"/box", "-n", r.ns).OK(r)
		runs("three two")
	})
}
