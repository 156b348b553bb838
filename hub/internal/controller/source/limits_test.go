package source

import (
	"fmt"
	"testing"

	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/subprocess"
)

func TestOnlyABuildThatMayEndOtherwiseIsTriedAgain(t *testing.T) {
	for cause, want := range map[error]string{
		subprocess.ErrLimit:      "kept",
		subprocess.ErrCutShort:   "kept for a while",
		subprocess.ErrNotStarted: "not kept",
	} {
		got, rev := "kept", buildFailed("id", "commit", fmt.Errorf("the build %w", cause))
		if rev.id == "" {
			got = "not kept"
		} else if !rev.expires.IsZero() {
			got = "kept for a while"
		}
		if got != want {
			t.Errorf("%v: the failure is %s, want %s", cause, got, want)
		}
	}
}

func TestLargeResourcesAreWrittenFewAtATime(t *testing.T) {
	small := &desiredResource{resource: &resource{values: 50, json: make([]byte, 1000)}}
	for want, other := range map[int]*resource{
		parallelWrites: small.resource,
		3:              {json: make([]byte, 1<<20)},
		1:              {values: folder.MaxResourceValues},
	} {
		if got := writersFor([]*desiredResource{small, {resource: other}}); got != want {
			t.Errorf("got %d writers, want %d", got, want)
		}
	}
}

func TestNoTenantTakesAllWorkersAndNoSourceIsForgotten(t *testing.T) {
	s := newTenantLimiter()
	var began []string
	for _, name := range []string{"a", "b", "c", "d", "c", "e"} {
		if s.take("dev", name) {
			began = append(began, name)
		}
	}
	prod := s.take("prod", "p")
	if got, want := fmt.Sprint(began, prod, s.release("dev"), s.release("dev")), "[a b] true [c] [d e]"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
