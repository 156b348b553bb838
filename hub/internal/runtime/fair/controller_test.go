package fair

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func doing[K comparable](work func(context.Context, K) error) reconcile.TypedReconciler[K] {
	return reconcile.TypedFunc[K](func(ctx context.Context, key K) (reconcile.Result, error) { return reconcile.Result{}, work(ctx, key) })
}

func start[K comparable](t *testing.T, c *Controller[K]) {
	stopped := make(chan error)
	go func() { stopped <- c.Start(t.Context()) }()
	t.Cleanup(func() {
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	})
}

// drain fills a controller whose lane is a key's first letter, and returns the first n keys it reconciles.
func drain(t *testing.T, n int, fill func(*Controller[string]), work func() error) []string {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []string
	c := NewController(Options[string]{
		Kind: t.Name(),
		Lane: func(key string) string { return key[:1] },
		Reconciler: doing(func(_ context.Context, key string) error {
			if got = append(got, key); len(got) == n {
				cancel()
			}
			return work()
		}),
	})
	fill(c)
	if err := c.Start(ctx); err != nil {
		t.Fatal(err)
	}
	return got
}

func TestLanesTakeTurnsAheadOfResyncs(t *testing.T) {
	got := drain(t, 7, func(c *Controller[string]) {
		c.Resync("r1")
		c.Resync("r2")
		for _, key := range []string{"a1", "a2", "a3", "a1", "b1", "r2", "b2"} {
			c.Add(key)
		}
		c.Resync("a3")
	}, func() error { return nil })
	if diff := cmp.Diff([]string{"a1", "b1", "r2", "a2", "b2", "a3", "r1"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestErrorsAndPanicsAreRetriedAndNoSeriesRemains(t *testing.T) {
	calls := 0
	got := drain(t, 3, func(c *Controller[string]) { c.Add("a") }, func() error {
		if calls++; calls == 1 {
			panic("broken")
		}
		return errors.New("refused")
	})
	if diff := cmp.Diff([]string{"a", "a", "a"}, got); diff != "" {
		t.Error(diff)
	}
	families, err := metrics.Registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if label.GetValue() == t.Name() {
					t.Errorf("a series of %s outlived the controller", family.GetName())
				}
			}
		}
	}
}

func TestDepthGrowsWhileTheWorkersAreStuck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := NewController(Options[int]{Kind: t.Name(), Reconciler: doing(func(ctx context.Context, _ int) error {
			<-ctx.Done()
			return nil
		})})
		start(t, c)
		for key := range 5 {
			c.Add(key)
			synctest.Wait()
			if got := testutil.ToFloat64(depth); got != float64(key) {
				t.Errorf("the depth is %v while %d keys wait", got, key)
			}
		}
	})
}

func TestNothingIsReconciledBeforeWatchReturns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		listed, reconciled := make(chan struct{}), make(chan int, 1)
		c := NewController(Options[int]{
			Kind:       t.Name(),
			Watch:      func(context.Context) error { <-listed; return nil },
			Reconciler: doing(func(_ context.Context, key int) error { reconciled <- key; return nil }),
		})
		c.Add(1)
		start(t, c)
		if time.Sleep(time.Hour); len(reconciled) > 0 {
			t.Error("a key was reconciled while Watch waited for its list")
		}
		close(listed)
		if synctest.Wait(); len(reconciled) == 0 {
			t.Error("the key was not reconciled after Watch returned")
		}
	})
}

func TestAConflictBacksOffAndCountsOnceItLasts(t *testing.T) {
	for name, lost := range map[string]error{
		"conflict": apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("it has changed")),
		"exists":   apierrors.NewAlreadyExists(schema.GroupResource{}, "a"),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				c := NewController(Options[int]{Kind: t.Name(), Reconciler: doing(func(context.Context, int) error { return lost })})
				start(t, c)
				c.Add(0)
				count := func(result string) float64 { return testutil.ToFloat64(reconciles.WithLabelValues(t.Name(), result)) }
				if time.Sleep(time.Second); count("error") != 0 {
					t.Errorf("%v of the first second's attempts count as errors", count("error"))
				}
				if time.Sleep(time.Minute); count("success") != ordinaryConflicts || count("error") != 4 {
					t.Errorf("after a minute %v attempts count as ordinary and %v as errors, want %d and 4", count("success"), count("error"), ordinaryConflicts)
				}
			})
		})
	}
}

func TestConflictsAndErrorsInTurnShareOneBackOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failures := []error{apierrors.NewConflict(schema.GroupResource{}, "a", errors.New("it has changed")), errors.New("refused")}
		var attempts atomic.Int32
		c := NewController(Options[int]{Kind: t.Name(), Reconciler: doing(func(context.Context, int) error { return failures[attempts.Add(1)%2] })})
		start(t, c)
		c.Add(0)
		if time.Sleep(time.Minute); attempts.Load() != 12 {
			t.Errorf("%d attempts in a minute, want 12", attempts.Load())
		}
	})
}
