package deletion_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAClaimCannotChangeOrInheritWhatIsAnotherNamespaces(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		team := env.Hub.NewNamespace(r)
		r.applyEnvironment("namespaces: [$NS, "+team+"]", r.spoke)
		theirs := func(name string, items ...string) testenv.Ref {
			return r.onHub(`{apiVersion: $GROUP/v1, kind: Box, metadata: {namespace: ` + team + `, name: ` + name + `}, spec: {items: [` + strings.Join(items, ", ") + `]}}`)
		}
		refused := func(claim testenv.Ref) {
			r.Helper()
			env.Hub.WaitCondition(r, claim, "Healthy", "False", "belongs to a claim in another namespace")
		}
		own := r.deliverBox(item("settings", configMap("settings", "a: mine")), item("data", volume("data", "")))
		same, before := recordUIDs(r, r.volume("data")), cluster.Get(r, r.configMap("settings"))

		// A manifest that asks for no change is met, and one that only adds a field is not.
		matching := theirs("equal", item("settings", configMap("settings", "a: mine")))
		adding := theirs("adding", item("settings", configMap("settings", "b: theirs")))
		guest := theirs("guest", item("settings", configMap("settings", "c: theirs"), "managementPolicies: [Observe, Update]"))
		taking := theirs("taking", item("data", volume("data", "team: theirs")))
		deleting := theirs("deleting", item("data", volume("data", ""), "managementPolicies: [Observe, Delete]"))
		waitHealthy(r, matching)
		waitHealthy(r, deleting)
		for _, claim := range []testenv.Ref{adding, guest, taking} {
			refused(claim)
		}
		remove(r, adding)
		remove(r, guest)
		equal(r, "the ConfigMap's version", cluster.Get(r, r.configMap("settings")).GetResourceVersion(), before.GetResourceVersion())

		// Its owner's deletion hands nothing over, and loses no data that the other may have been meant to get.
		remove(r, own)
		record := r.waitRetained("PersistentVolumeClaim WantedElsewhere")[0]
		cluster.Wait(r, r.configMap("settings"), func(got testenv.Resource) error {
			return testenv.Expect(got.GetUID() != before.GetUID(), "it has not been made anew")
		})
		remove(r, deleting)
		refused(taking)
		same()
		equal(r, "the volume's label", cluster.Get(r, r.volume("data")).GetLabels()["team"], "")

		env.Hub.Patch(r, record, "spec: {action: Release}")
		waitHealthy(r, taking)
		same()
		equal(r, "the volume's label", cluster.Get(r, r.volume("data")).GetLabels()["team"], "theirs")
	})
}
