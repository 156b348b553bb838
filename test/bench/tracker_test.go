package bench_test

import (
	"sync"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/dynamic/dynamicinformer"
	"k8s.io/client-go/tools/cache"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const hub = "hub"

// A key names a resource in the run's namespace.
type key struct{ cluster, resource, name string }

// A state is as much of a resource as the figures depend on.
type state struct {
	exists, ready bool
	value         string
}

func exists(s state) bool { return s.exists }
func gone(s state) bool   { return !s.exists }
func ready(s state) bool  { return s.ready }

func holds(value string) func(state) bool {
	return func(s state) bool { return s.value == value }
}

type sighting struct {
	state
	since time.Time
}

// A tracker notes from watches when each resource came into its state, so that timing costs no request.
type tracker struct {
	mu      sync.Mutex
	seen    map[key]sighting
	changed chan struct{}
}

func newTracker() *tracker {
	return &tracker{seen: map[key]sighting{}, changed: make(chan struct{})}
}

func (k *tracker) watch(tb testing.TB, cluster string, c dynamic.Interface, resource schema.GroupVersionResource, namespace string) {
	tb.Helper()
	informer := dynamicinformer.NewFilteredDynamicInformer(c, resource, namespace, 0, nil, nil).Informer()
	note := func(obj any, s state) {
		if name, err := cache.DeletionHandlingObjectToName(obj); err == nil {
			k.note(key{cluster, resource.Resource, name.Name}, s)
		}
	}
	handler, err := informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { note(obj, stateOf(obj)) },
		UpdateFunc: func(_, obj any) { note(obj, stateOf(obj)) },
		DeleteFunc: func(obj any) { note(obj, state{}) },
	})
	if err != nil {
		tb.Fatal(err)
	}
	go informer.RunWithContext(tb.Context())
	testenv.Eventually(tb, func() error {
		return testenv.Expect(handler.HasSynced(), "no list of %s on %s", resource.Resource, cluster)
	})
}

func stateOf(obj any) state {
	u, _ := obj.(*unstructured.Unstructured)
	value, _, _ := unstructured.NestedString(u.Object, "data", "value")
	return state{exists: true, value: value, ready: u.GetKind() == claimKind.Kind && testenv.Resource{Unstructured: u}.Condition("Ready").Status == "True"}
}

func (k *tracker) note(at key, s state) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.seen[at].state != s {
		k.seen[at] = sighting{s, time.Now()}
		close(k.changed)
		k.changed = make(chan struct{})
	}
}

// await returns how long after start the last of the resources came into a wanted state.
func (k *tracker) await(tb testing.TB, start time.Time, want func(state) bool, keys ...key) (took time.Duration) {
	tb.Helper()
	for _, at := range keys {
		for {
			k.mu.Lock()
			s, changed := k.seen[at], k.changed
			k.mu.Unlock()
			if want(s.state) && s.since.After(start) {
				took = max(took, s.since.Sub(start))
				break
			}
			select {
			case <-changed:
			case <-time.After(testenv.Timeout()):
				tb.Fatalf("nothing changes, and %v is still %+v", at, s.state)
			}
		}
	}
	return took
}
