package pace

import (
	"testing"
	"time"
)

func TestAChangeIsHeldFromItsFirstSighting(t *testing.T) {
	var p Pacer
	now := time.Now()
	if wait := p.Throttle(now, 1); wait != 0 {
		t.Errorf("the first write waits %s", wait)
	}
	for _, after := range []time.Duration{0, 400 * time.Millisecond, time.Second} {
		if got := p.Hold(now.Add(after), time.Second); got != time.Second-after {
			t.Errorf("after %s the change is held for another %s", after, got)
		}
	}
	if p.Release(); p.Hold(now.Add(time.Minute), time.Second) != time.Second {
		t.Error("a change after a release is not held anew")
	}
}

func TestChurnIsSpreadAfterABurst(t *testing.T) {
	var p Pacer
	rate := Rate{Interval: 2 * time.Second, Burst: 5}
	start, writes := time.Now(), 0
	for now := start; now.Sub(start) < time.Minute; now = now.Add(10 * time.Millisecond) {
		if p.Throttle(now, rate.Burst) == 0 {
			p.Wrote(now, rate)
			writes++
		}
	}
	if want := rate.Burst + int(time.Minute/rate.Interval) - 1; writes != want {
		t.Errorf("a minute of churn made %d writes, want %d", writes, want)
	}
}

func TestChangesThatKeepComingAreWrittenEverMoreRarely(t *testing.T) {
	var p Pacer
	rate, now := Rate{Interval: time.Second, MaxInterval: time.Minute}, time.Now()
	write := func() time.Duration {
		wait := max(p.Hold(now, time.Second), p.Throttle(now, 1))
		now = now.Add(wait)
		p.Wrote(now, rate)
		return wait
	}
	for i, seconds := range []time.Duration{1, 1, 2, 4, 8, 16, 32, 60, 60} {
		if got := write(); got != seconds*time.Second {
			t.Errorf("write %d waited %s, want %ds", i, got, seconds)
		}
	}
	now = now.Add(3 * rate.MaxInterval)
	if first, second := write(), write(); first != time.Second || second != rate.Interval {
		t.Errorf("after a calm the writes waited %s and %s", first, second)
	}
}
