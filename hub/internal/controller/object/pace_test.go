package object

import (
	"testing"
	"time"
)

func TestAnObjectThatHasWrittenNothingOwesNothing(t *testing.T) {
	for w, want := range map[weight]time.Duration{answer: 0, verdict: 0, detail: lasting, passing: lasting} {
		var p pace
		if got := p.wait(w, time.Now()); got != want {
			t.Errorf("weight %d waits %s, want %s", w, got, want)
		}
	}
}

func TestChurnIsSpreadAfterABurst(t *testing.T) {
	var p pace
	start, writes := time.Now(), 0
	for now := start; now.Sub(start) < time.Minute; now = now.Add(10 * time.Millisecond) {
		if p.wait(verdict, now) == 0 {
			p.wrote(now)
			writes++
		}
	}
	if want := burst + int(time.Minute/interval) - 1; writes != want {
		t.Errorf("a minute of churn made %d writes, want %d", writes, want)
	}
}
