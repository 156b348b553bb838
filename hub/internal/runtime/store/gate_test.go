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
		g := &gate{limit: 1, patience: time.Hour}
		release, _ := g.enter(t.Context(), "dev")
		var order []string
		for _, lane := range []string{"dev", "dev", "dev", "prod"} {
			go func() {
				leave, _ := g.enter(t.Context(), lane)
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
		g := &gate{limit: 1, patience: time.Second}
		start := time.Now()
		hung, _ := g.enter(t.Context(), "dev")
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := g.enter(cancelled, "dev"); err == nil {
			t.Error("a cancelled write got past a full gate")
		}
		leave, _ := g.enter(t.Context(), "dev")
		if waited := time.Since(start); waited != g.patience {
			t.Errorf("the next write waited %s, want %s", waited, g.patience)
		}
		leave()
		hung()
		if g.inside != 0 {
			t.Errorf("%d places are taken with no write under way", g.inside)
		}
	})
}
