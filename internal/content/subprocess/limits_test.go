//go:build integration

package subprocess

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

func TestARunEndsAtItsLimitAndNamesIt(t *testing.T) {
	brief := limits{smallLimits.Memory, 300 * time.Millisecond * raceFactor}
	ample := limits{smallLimits.Memory, fullLimits.Time}
	for task, c := range map[string]struct {
		limits limits
		kind   error
		want   string
	}{
		"garbage":        {ample, nil, "<nil>"},
		"grow":           {ample, ErrLimit, "MiB of memory"},
		"one allocation": {ample, ErrLimit, "MiB of memory"},
		"recurse":        {fullLimits, ErrLimit, "limit of 32 MiB of stack"},
		"flood":          {ample, ErrLimit, "limit of 64 MiB"},
		"panic":          {ample, ErrCutShort, "was cut short"},
		"sleep":          {brief, ErrCutShort, "by the clock"},
	} {
		t.Run(task, func(t *testing.T) {
			t.Parallel()
			_, err := job.run(t.Context(), c.limits, fstest.MapFS{}, task)
			if text := fmt.Sprint(err); !errors.Is(err, c.kind) || !strings.Contains(text, c.want) || strings.Contains(text, "hunter2") {
				t.Errorf("got %v, want %q", err, c.want)
			}
		})
	}
}

func TestProcessorTimeIsLimited(t *testing.T) {
	cmd, to, from, err := start(t.Context(), job.Name, fullLimits, io.Discard)
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = exchange[string](gob.NewEncoder(to), gob.NewDecoder(from), fstest.MapFS{}, fullLimits, "spin")
	}()
	ctx, stop := context.WithCancelCause(t.Context())
	supervise(ctx, cmd.Process.Pid, limits{fullLimits.Memory, 100 * time.Millisecond}, stop)
	_, _ = cmd.Process.Kill(), cmd.Wait()
	if err := context.Cause(ctx); !errors.Is(err, ErrLimit) || !strings.Contains(err.Error(), "100ms of processor time") {
		t.Errorf("got %v", err)
	}
}
