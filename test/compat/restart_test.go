package compat_test

import (
	"context"
	"errors"
	"maps"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// identities returns the UID of each composite of a kind, and of each of their Objects.
func identities(t *testing.T, composites testenv.Kind) map[testenv.Ref]types.UID {
	found := map[testenv.Ref]types.UID{}
	for _, r := range env.Hub.List(t, composites, "") {
		found[r.Ref()] = r.GetUID()
	}
	for _, r := range env.Hub.List(t, testenv.Object, "") {
		if r.Str("metadata.ownerReferences[0].kind") == composites.Kind {
			found[r.Ref()] = r.GetUID()
		}
	}
	return found
}

// killAndRestart shows that a converged hub comes back from kill -9 and changes nothing.
func killAndRestart(t *testing.T, spoke *testenv.Cluster, composites testenv.Kind, objectsEach int) {
	t.Helper()
	before, claims := identities(t, composites), len(env.Hub.List(t, composites, ""))
	if want := claims * (1 + objectsEach); len(before) != want {
		t.Fatalf("%d composites and Objects, want %d: %v", len(before), want, before)
	}
	env.Axle.Kill()
	requests := spoke.Requests(t)
	env.Axle.Start(t)
	waitUntilCaughtUp(t, spoke)

	if after := identities(t, composites); !maps.Equal(before, after) {
		t.Errorf("the restart changed the composites and Objects from\n%v\nto\n%v", before, after)
	}
	if writes := spoke.Requests(t).Since(requests).Writes().Where(notMarker); writes.Total() > 0 {
		t.Errorf("the restart wrote to the spoke: %v", writes)
	}
}

func notMarker(r testenv.Request) bool { return r.Resource != "serviceaccounts" }

// waitUntilCaughtUp sends a marker through the hub, lets its queues run dry, and sends another.
func waitUntilCaughtUp(t *testing.T, spoke *testenv.Cluster) {
	t.Helper()
	env.Register(t, "markers", spoke)
	for range 2 {
		marker := env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {name: %s}
spec:
  providerConfigRef: {name: markers}
  forProvider: {manifest: {apiVersion: v1, kind: ServiceAccount, metadata: {namespace: default}}}
`, testenv.Name(t))
		env.Hub.WaitCondition(t, marker, "Ready", "True")
		testenv.Eventually(t, func() error {
			m := env.Axle.Metrics(t)
			// Claims, composites and Objects wait in the hub's own queues, and the rest in controller-runtime's.
			if !m.Has("axle_queue_depth", "kind=Object") {
				return errors.New("the queue of Objects does not run")
			}
			depth := m.Sum("axle_queue_depth") + m.Sum("workqueue_depth")
			return testenv.Expect(depth == 0, "%v items are queued", depth)
		})
	}
}

func TestKillsInMidDeliveryMakeNothingTwice(t *testing.T) {
	const claimsEach, objectsEach = 5, 2
	spoke, composites := env.Spoke("dev"), testenv.KindOf("example.com/v1", "XPair")
	namespace := env.Hub.NewNamespace(t, spoke)
	env.Register(t, "pairs", spoke)
	env.Hub.ApplyFile(t, "testdata/pair.yaml")

	var claims []testenv.Ref
	env.Hub.WaitCondition(t, testenv.XRD.Named("xpairs.example.com"), "Offered", "True")
	for round, stage := range []struct {
		kind    testenv.Kind
		cluster *testenv.Cluster
	}{{composites, env.Hub}, {testenv.Object, env.Hub}, {testenv.ConfigMap, spoke}} {
		env.Axle.Kill()
		for i := range claimsEach {
			claims = append(claims, env.Hub.Applyf(t, "{apiVersion: example.com/v1, kind: Pair, metadata: {name: pair-%d-%d, namespace: %s}, spec: {}}", round, i, namespace))
		}
		killAtFirstNew(t, stage.kind, stage.cluster)
	}
	env.Axle.Start(t)
	for _, claim := range claims {
		env.Hub.WaitCondition(t, claim, "Ready", "True")
	}
	if got := len(env.Hub.List(t, composites, "")); got != len(claims) {
		t.Errorf("%d composites for %d claims", got, len(claims))
	}
	if got := len(spoke.List(t, testenv.ConfigMap, "pair")); got != len(claims)*objectsEach {
		t.Errorf("%d ConfigMaps on the spoke, want %d", got, len(claims)*objectsEach)
	}
	killAndRestart(t, spoke, composites, objectsEach)
}

// killAtFirstNew starts the hub, and kills it as soon as it has made one more resource of the kind.
func killAtFirstNew(t *testing.T, kind testenv.Kind, c *testenv.Cluster) {
	t.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(kind.APIVersion)
	list.SetKind(kind.Kind + "List")
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Timeout())
	defer cancel()
	events, err := c.Client.Watch(ctx, list)
	if err != nil {
		t.Fatal(err)
	}
	defer events.Stop()
	known := map[types.UID]bool{}
	for _, r := range c.List(t, kind, "") {
		known[r.GetUID()] = true
	}
	env.Axle.Launch(t)
	for event := range events.ResultChan() {
		if made, ok := event.Object.(*unstructured.Unstructured); ok && !known[made.GetUID()] {
			env.Axle.Kill()
			return
		}
	}
	t.Fatalf("the hub made no %s", kind.Kind)
}
