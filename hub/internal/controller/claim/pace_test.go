package claim

import (
	"testing"
	"time"
)

func TestDetailsThatKeepChangingAreWrittenEverMoreRarely(t *testing.T) {
	var p pace
	now := time.Now()
	write := func() time.Duration {
		started := now
		for wait := p.wait(now, holdStep); wait > 0; wait = p.wait(now, holdStep) {
			now = now.Add(wait)
		}
		p.wrote(now, true)
		return now.Sub(started)
	}
	for i, seconds := range []time.Duration{1, 1, 2, 4, 8, 16, 32, 60, 60} {
		if got := write(); got != seconds*time.Second {
			t.Errorf("write %d waited %s, want %ds", i, got, seconds)
		}
	}
	now = now.Add(3 * longestRest)
	if first, second := write(), write(); first != holdStep || second != shortestRest {
		t.Errorf("after a calm the writes waited %s and %s", first, second)
	}
}

func TestTheCountOfOmittedSpokesAloneIsNoChange(t *testing.T) {
	omitting := func(field string, n int64) map[string]any { return map[string]any{"omitted": map[string]any{field: n}} }
	if !sameDetails(omitting("spokes", 5), omitting("spokes", 6)) || sameDetails(map[string]any{}, omitting("spokes", 1)) ||
		sameDetails(omitting("drifted", 5), omitting("drifted", 6)) {
		t.Error("only a count of spokes that was there before may be overlooked")
	}
}
