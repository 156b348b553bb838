package store

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestALaneDoesNotWaitBehindAnothersBurst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &limiter{limit: 1, slowAfter: time.Hour}
		release, _ := l.acquire(t.Context(), "dev")
		var order []string
		for _, lane := range []string{"dev", "dev", "dev", "prod"} {
			go func() {
				leave, _ := l.acquire(t.Context(), lane)
				order = append(order, lane)
				leave()
			}()
			synctest.Wait()
		}
		release()
		synctest.Wait()
		if want := []string{"dev", "prod", "dev", "dev"}; !slices.Equal(order, want) {
			t.Errorf("the writes went in the order %v, want %v", order, want)
		}
	})
}

func TestNeitherAHungNorACancelledWriteKeepsItsPlace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := &limiter{limit: 1, slowAfter: time.Second}
		start := time.Now()
		hung, _ := l.acquire(t.Context(), "dev")
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := l.acquire(cancelled, "dev"); err == nil {
			t.Error("a cancelled write got past a full limiter")
		}
		leave, _ := l.acquire(t.Context(), "dev")
		if waited := time.Since(start); waited != l.slowAfter {
			t.Errorf("the next write waited %s, want %s", waited, l.slowAfter)
		}
		leave()
		hung()
		if l.inFlight != 0 {
			t.Errorf("%d places are taken with no write under way", l.inFlight)
		}
	})
}
