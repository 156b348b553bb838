package composite

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestCompositeKeepsToItsWriteBudget(t *testing.T) {
	s := newScene(t)
	var objects []string
	for _, name := range []string{"a", "b", "c", "d", "e"} {
		objects = append(objects, object(name, "{text: hello}"))
	}
	env.Hub.WaitCondition(t, s.composition("NAME", xapp, pipeline(objects...)), "Ready", "True")

	before := env.Hub.Requests(t)
	s.settled(s.claim(""))
	writes := env.Hub.Requests(t).Since(before).Writes().Of("apps", "xapps", "objects", "events")
	t.Logf("writes: %v", writes)
	applies := writes.Of("objects").Where(func(r testenv.Request) bool { return r.Subresource == "" })
	// Its creation, its references and its status; one passing status is allowed for a slow machine.
	if writes.Of("xapps").Total() > 4 || applies.Total() != len(objects) {
		t.Errorf("too many writes: %v", writes)
	}
}

func TestRestartWritesNothing(t *testing.T) {
	s := newScene(t)
	s.apply(strings.Replace(xrd("NAME.axle.dev", "XNote", "Note"), "status: {type: object, x-kubernetes-preserve-unknown-fields: true}",
		"status: {type: object, properties: {size: {type: integer}, mode: {type: string, default: plain}}}", 1))
	s.composition("NAME", testenv.KindOf(s.name+".axle.dev/v1", "XNote"), "writeConnectionSecretsToNamespace: NAME\n"+pipeline(
		object("a", "{text: hello}"),
		resource("b", bucket, "{forProvider: {size: 3, ratio: 0.5, empty: {}, tags: []}}"),
		`apiVersion: v1
kind: ResourceQuota
metadata: {name: quota, namespace: NAME, annotations: {gotemplating.fn.crossplane.io/composition-resource-name: quota, gotemplating.fn.crossplane.io/ready: "True"}}
spec: {hard: {cpu: 1000m, pods: 5}, scopes: []}`,
		"apiVersion: NAME.axle.dev/v1\nkind: XNote\nstatus: {size: 3, notInTheSchema: true}"))
	claim := s.apply("apiVersion: NAME.axle.dev/v1\nkind: Note\nmetadata: {name: memo, namespace: NAME}\nspec: {}")
	s.provision(s.bucket("b"), "{arn: b}")
	s.settled(claim)
	env.Hub.WaitField(t, claim, "status.size", 3)

	env.Axle.Stop(t)
	before := env.Hub.Requests(t)
	env.Axle.Start(t)
	testenv.Eventually(t, func() error {
		m := env.Axle.Metrics(t)
		for _, kind := range []string{"XNote." + s.name + ".axle.dev", "CompositeResourceDefinition", "Composition"} {
			if m.Sum("axle_reconciles_total", "kind="+kind) == 0 {
				return testenv.Expect(false, "no %s has been reconciled", kind)
			}
		}
		return testenv.Expect(m.Sum("axle_queue_depth") == 0, "work is queued")
	})
	marker := s.composition("NAME-marker", xpart, pipeline(object("marker", "{}")))
	env.Hub.WaitCondition(t, marker, "Ready", "True")

	writes := env.Hub.Requests(t).Since(before).Writes()
	if got := writes.Of("xnotes", "xapps", "xparts", "objects", "buckets", "resourcequotas", "secrets", "compositeresourcedefinitions", "customresourcedefinitions", "clusterroles"); got.Total() > 0 {
		t.Errorf("the restart wrote %v", got)
	}
	if got := writes.Of("compositions", "compositionrevisions"); got.Total() != 3 {
		t.Errorf("want only the marker, its revision and its status written, got %v", got)
	}
}
