package spoke_test

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestNoReplicaTakesAFieldFromACRD(t *testing.T) {
	const (
		fields = "spec.versions[0].schema.openAPIV3Schema.properties.spec.properties."
		path   = "/spec/versions/0/schema/openAPIV3Schema/properties/spec/properties/"
	)
	crds := testenv.KindOf("apiextensions.k8s.io/v1", "CustomResourceDefinition")
	sources, environments := crds.Named("sources.fleet.axle.dev"), crds.Named("environments.fleet.axle.dev")
	edit := func(crd testenv.Ref, operations string) {
		env.Hub.Kubectl(t, "patch", "crd", crd.Name, "--type=json", "--patch=["+operations+"]").OK(t)
	}
	// These are the writes of a newer release, and of one that knows of no revisions.
	edit(sources, `{"op": "add", "path": "`+path+`newer", "value": {"type": "string"}},
		{"op": "add", "path": "/metadata/annotations", "value": {"axle.dev/crd-revision": "1000000"}}`)
	edit(environments, `{"op": "remove", "path": "`+path+`dataPolicy"}`)
	env.Hub.WaitField(t, environments, fields+"dataPolicy.type", "string")

	before := env.Hub.Requests(t)
	env.Axle.Restart(t)
	testenv.Eventually(t, func() error {
		m, queue := env.Axle.Metrics(t), "kind=CustomResourceDefinition"
		return testenv.Expect(m.Sum("axle_reconciles_total", queue) > 0 && m.Sum("axle_queue_depth", queue) == 0, "the leader has not looked at each CRD")
	})
	if env.Hub.Get(t, sources).Field(fields+"newer") == nil {
		t.Error("the newer release's field is gone")
	}
	if writes := env.Hub.Requests(t).Since(before).Writes().Of("customresourcedefinitions"); writes.Total() > 0 {
		t.Errorf("the restart wrote CRDs: %v", writes)
	}
}
