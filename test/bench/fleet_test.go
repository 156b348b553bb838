package bench_test

import (
	"cmp"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

type deliveryMode string

const (
	pushAlone     deliveryMode = "Push"
	pushWithAgent deliveryMode = "Agent"
	pull          deliveryMode = "Pull"
)

// deliveryModes has as many modes as there are spokes.
var deliveryModes = []deliveryMode{pushAlone, pushWithAgent, pull}

// workers is how many requests the driver has in flight.
const workers = 16

// A fleet is the three spokes, registered anew, with a namespace and a Composition of their own.
type fleet struct {
	tb        testing.TB
	namespace string
	clients   map[string]dynamic.Interface
	agents    []*testenv.Process
	seen      *tracker
}

// newFleet deals the delivery modes out over the spokes.
func newFleet(tb testing.TB, composing compositionMode, delivering ...deliveryMode) *fleet {
	tb.Helper()
	f := &fleet{tb: tb, clients: map[string]dynamic.Interface{}, seen: newTracker()}
	f.namespace = env.Hub.NewNamespace(tb, env.Spoke("dev"), env.Spoke("stage"), env.Spoke("prod"))
	for i, spoke := range spokes {
		f.join(spoke, delivering[i%len(delivering)])
	}
	text, err := composition(composing, f.namespace)
	f.check(err)
	env.Hub.WaitCondition(tb, env.Hub.ApplyFile(tb, "testdata/xrd.yaml")[0], "Offered", "True")
	env.Hub.Apply(tb, text)
	f.connect(hub, env.Hub)
	f.seen.watch(tb, hub, f.clients[hub], claimResource, f.namespace)

	return f
}

// inhabit runs do with one claim on each spoke, which keeps discovery and the first lists out of every figure.
func (f *fleet) inhabit(do func()) {
	residents := apps("resident", len(spokes))
	f.create(residents)
	do()
	f.remove(residents)
	testenv.Eventually(f.tb, func() error {
		left := env.Hub.List(f.tb, testenv.Object, keys.LabelClaimNamespace+"="+f.namespace)
		return testenv.Expect(len(left) == 0, "%d Objects are left", len(left))
	})
}

func (f *fleet) join(spoke string, delivering deliveryMode) {
	name, cluster := f.namespace+"-"+spoke, env.Spoke(spoke)
	if delivering == pull {
		env.Hub.Applyf(f.tb, `{apiVersion: %s, kind: ProviderConfig, metadata: {name: %s}, spec: {credentials: {source: Agent}}}`,
			testenv.ProviderConfig.APIVersion, name)
	} else {
		env.Register(f.tb, name, cluster)
	}
	f.tb.Cleanup(func() {
		env.Hub.Delete(f.tb, testenv.ProviderConfig.Named(name))
		env.Hub.WaitGone(f.tb, testenv.ProviderConfig.Named(name))
	})
	if delivering != pushAlone {
		f.agents = append(f.agents, env.StartAgent(f.tb, name, cluster))
	}
	f.connect(spoke, cluster)
	for _, p := range parts {
		f.seen.watch(f.tb, spoke, f.clients[spoke], p.resource(), f.namespace)
	}
}

func (f *fleet) connect(name string, c *testenv.Cluster) {
	cfg := c.Config()
	cfg.QPS = -1
	client, err := dynamic.NewForConfig(cfg)
	f.check(err)
	f.clients[name] = client
}

func (f *fleet) check(err error) {
	f.tb.Helper()
	if err != nil {
		f.tb.Fatal(err)
	}
}

func (f *fleet) claims(a app) dynamic.ResourceInterface {
	return f.clients[hub].Resource(claimResource).Namespace(cmp.Or(a.home, f.namespace))
}

func (f *fleet) on(cluster string, resource schema.GroupVersionResource) dynamic.ResourceInterface {
	return f.clients[cluster].Resource(resource).Namespace(f.namespace)
}

// each runs do for 0 to n-1 on the workers, and returns when it began.
func (f *fleet) each(n int, do func(i int) error) (start time.Time) {
	start = time.Now()
	var g errgroup.Group
	g.SetLimit(workers)
	for i := range n {
		g.Go(func() error { return do(i) })
	}
	f.check(g.Wait())
	return start
}

func (f *fleet) submit(all []app) time.Time {
	return f.each(len(all), func(i int) error {
		_, err := f.claims(all[i]).Create(f.tb.Context(), all[i].claim(f.namespace), metav1.CreateOptions{})
		return err
	})
}

func (f *fleet) create(all []app) (onSpokes, allReady time.Duration) {
	start := f.submit(all)
	return f.seen.await(f.tb, start, exists, partKeys(all)...), f.seen.await(f.tb, start, ready, claimKeys(all)...)
}

// remove deletes the claims, and returns how long the spokes and the hub took to be rid of them.
func (f *fleet) remove(all []app) (offSpokes, allGone time.Duration) {
	start := f.each(len(all), func(i int) error {
		return f.claims(all[i]).Delete(f.tb.Context(), all[i].name, metav1.DeleteOptions{})
	})
	return f.seen.await(f.tb, start, gone, partKeys(all)...), f.seen.await(f.tb, start, gone, claimKeys(all)...)
}

func (f *fleet) patch(c dynamic.ResourceInterface, name, under, value string) time.Time {
	start, body := time.Now(), fmt.Appendf(nil, `{%q:{"value":%q}}`, under, value)
	_, err := c.Patch(f.tb.Context(), name, types.MergePatchType, body, metav1.PatchOptions{})
	f.check(err)
	return start
}

// update changes a claim, and returns how long the change took to reach its spoke.
func (f *fleet) update(a app, value string) time.Duration {
	return f.seen.await(f.tb, f.patch(f.claims(a), a.name, "spec", value), holds(value), a.configMapKey())
}

// drift edits a ConfigMap on its spoke, and returns how long the repair took.
func (f *fleet) drift(a app) time.Duration {
	return f.seen.await(f.tb, f.patch(f.on(a.spoke, parts[0].resource()), a.name, "data", "drifted"), holds(firstValue), a.configMapKey())
}

// floor applies and then deletes the manifests of n claims straight on the spokes, with no hub.
func (f *fleet) floor(prefix string, n int) (apply, remove time.Duration) {
	all := apps(prefix, n)
	timed := func(want func(state) bool, do func(dynamic.ResourceInterface, app, part) error) time.Duration {
		start := f.each(n*len(parts), func(i int) error {
			a, p := all[i/len(parts)], parts[i%len(parts)]
			return do(f.on(a.spoke, p.resource()), a, p)
		})
		return f.seen.await(f.tb, start, want, partKeys(all)...)
	}
	apply = timed(exists, func(c dynamic.ResourceInterface, a app, p part) error {
		manifest := &unstructured.Unstructured{Object: p.manifest(f.namespace, a.name)}
		_, err := c.Apply(f.tb.Context(), a.name, manifest, metav1.ApplyOptions{FieldManager: testenv.FieldManager, Force: true})
		return err
	})
	return apply, timed(gone, func(c dynamic.ResourceInterface, a app, _ part) error {
		return c.Delete(f.tb.Context(), a.name, metav1.DeleteOptions{})
	})
}
