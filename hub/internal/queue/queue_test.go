package queue

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil"
)

// drain fills a queue whose lane is a key's first letter, and returns the first n keys it hands out.
func drain(t *testing.T, n int, fill func(*Queue[string]), work func(string) error) []string {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var got []string
	q := New(Options[string]{
		Kind: t.Name(),
		Lane: func(key string) string { return key[:1] },
		Reconcile: func(_ context.Context, key string) (time.Duration, error) {
			if got = append(got, key); len(got) == n {
				cancel()
			}
			return 0, work(key)
		},
	})
	fill(q)
	q.Run(ctx)
	return got
}

func TestLanesTakeTurnsAheadOfResyncs(t *testing.T) {
	got := drain(t, 7, func(q *Queue[string]) {
		q.Resync("r1")
		q.Resync("r2")
		for _, key := range []string{"a1", "a2", "a3", "a1", "b1", "r2", "b2"} {
			q.Add(key)
		}
		q.Resync("a3")
	}, func(string) error { return nil })
	if diff := cmp.Diff([]string{"a1", "b1", "r2", "a2", "b2", "a3", "r1"}, got); diff != "" {
		t.Error(diff)
	}
}

func TestErrorsAndPanicsAreRetriedAndNoSeriesRemains(t *testing.T) {
	calls := 0
	got := drain(t, 3, func(q *Queue[string]) { q.Add("a") }, func(string) error {
		if calls++; calls == 1 {
			panic("broken")
		}
		return errors.New("refused")
	})
	if diff := cmp.Diff([]string{"a", "a", "a"}, got); diff != "" {
		t.Error(diff)
	}
	if n := testutil.CollectAndCount(reconciles) + testutil.CollectAndCount(depth); n != 0 {
		t.Errorf("%d series outlived the queue", n)
	}
}
