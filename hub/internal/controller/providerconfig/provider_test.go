package providerconfig

import (
	"context"
	"errors"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/multicluster-runtime/pkg/multicluster"
)

type engageFunc func(context.Context) error

func (f engageFunc) Engage(ctx context.Context, _ multicluster.ClusterName, _ cluster.Cluster) error {
	return f(ctx)
}

func TestASpokeHasOneEngagedClusterAndNoGapBetweenTwo(t *testing.T) {
	var engagements []context.Context
	var refusal error
	p := &Provider{ctx: t.Context(), engaged: newRegistry(), manager: engageFunc(func(ctx context.Context) error {
		if len(engagements) == 1 && engagements[0].Err() != nil {
			t.Error("the first cluster was disengaged before its replacement was engaged")
		}
		engagements = append(engagements, ctx)
		return refusal
	})}
	first, second := &connection{ctx: t.Context()}, &connection{ctx: t.Context()}
	for _, step := range []struct {
		name         string
		engage, want *connection
		refusal      error
		stillEngaged []bool
	}{
		{"the first", first, first, nil, []bool{true}},
		{"the same again", first, first, nil, []bool{true}},
		{"new credentials", second, second, nil, []bool{false, true}},
		{"none", nil, nil, nil, []bool{false, false}},
		{"the cluster is back", second, second, nil, []bool{false, false, true}},
		{"one that the manager refuses", first, nil, errors.New("refused"), []bool{false, false, false, false}},
	} {
		refusal = step.refusal
		if err := p.engage("edge", step.engage); !errors.Is(err, step.refusal) {
			t.Errorf("%s: %v", step.name, err)
		}
		var live []bool
		for _, ctx := range engagements {
			live = append(live, ctx.Err() == nil)
		}
		if !slices.Equal(live, step.stillEngaged) {
			t.Errorf("%s: the engagements are %v", step.name, live)
		}
		if got, err := p.Get(t.Context(), "edge"); step.want == nil && !errors.Is(err, multicluster.ErrClusterNotFound) || step.want != nil && got != step.want {
			t.Errorf("%s: Get returns %p, %v", step.name, got, err)
		}
	}
}

func TestASpokeIsInUseFromItsFirstObjectToItsLast(t *testing.T) {
	x, a, b := newObjectIndex(), types.NamespacedName{Name: "a"}, types.NamespacedName{Namespace: "n", Name: "a"}
	for _, step := range []struct {
		name              string
		object            types.NamespacedName
		from, to, changed []string
	}{
		{"the first Object", a, nil, []string{"eu"}, []string{"eu"}},
		{"a namesake", b, nil, []string{"eu"}, nil},
		{"a move that leaves a resource", a, []string{"eu"}, []string{"us", "eu"}, []string{"us"}},
		{"the resource is removed", a, []string{"us", "eu"}, []string{"us"}, nil},
		{"the last Object goes", b, []string{"eu"}, nil, []string{"eu"}},
	} {
		if got := x.move(step.object, step.from, step.to); !slices.Equal(got, step.changed) {
			t.Errorf("%s: %v changed, want %v", step.name, got, step.changed)
		}
	}
	if x.inUse("eu") || !x.inUse("us") || !slices.Equal(x.on("us"), []types.NamespacedName{a}) {
		t.Errorf("the index holds %v", x.bySpoke)
	}
}

func TestAVersionThatWasWrittenOverIsNotReconciled(t *testing.T) {
	var writes ownWrites
	config := configWith(t, pushSpec)
	config.ResourceVersion = "1"
	cached := config.DeepCopy()
	if _ = writes.track(config, func() error { return nil }); writes.cacheIsBehind(cached) {
		t.Error("a write that changed nothing holds up the reconciler")
	}
	_ = writes.track(config, func() error { config.ResourceVersion = "2"; return nil })
	first, again := writes.cacheIsBehind(cached), writes.cacheIsBehind(cached)
	if !first || !again || writes.cacheIsBehind(config) {
		t.Error("the cache must count as behind until it has the new version")
	}
}
