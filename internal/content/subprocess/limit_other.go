//go:build !linux

package subprocess

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"runtime/metrics"
	"time"
)

func selfCommand(ctx context.Context) (*exec.Cmd, error) {
	program, err := os.Executable()
	return exec.CommandContext(ctx, program), err
}

// setResourceLimits has the child watch itself, since these systems enforce no limit on memory.
func setResourceLimits(l limits) error {
	parent := os.Getppid()
	go func() {
		memory := []metrics.Sample{{Name: "/memory/classes/total:bytes"}, {Name: "/memory/classes/heap/released:bytes"}}
		for range time.Tick(10 * time.Millisecond) {
			if metrics.Read(memory); int64(memory[0].Value.Uint64()-memory[1].Value.Uint64()) > l.Memory {
				fmt.Fprintln(os.Stderr, outOfMemory)
				os.Exit(1)
			}
			if os.Getppid() != parent {
				os.Exit(1)
			}
		}
	}()
	return nil
}

// supervise goes by the clock, which for a child with one thread is close to its processor time.
func supervise(ctx context.Context, _ int, l limits, stop func(error)) {
	select {
	case <-ctx.Done():
	case <-time.After(l.Time):
		stop(l.errTime())
	}
}
