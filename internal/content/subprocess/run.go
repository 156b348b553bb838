package subprocess

import (
	"bufio"
	"bytes"
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"runtime"
	"time"
)

func (l limits) errMemory() error {
	return fmt.Errorf("needs %w of %d MiB of memory", ErrLimit, l.Memory>>20)
}

func (l limits) errTime() error {
	return fmt.Errorf("needs %w of %s of processor time", ErrLimit, l.Time)
}

// run is the parent's side of one process.
func (j Job[In, Out]) run(ctx context.Context, l limits, files fs.FS, in In) ([]Out, error) {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	starved := time.AfterFunc(wallClockFactor*l.Time, func() {
		stop(fmt.Errorf("%w at the limit of %s by the clock", ErrCutShort, wallClockFactor*l.Time))
	})
	defer starved.Stop()

	// Linux ends the child with the thread that started it.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	var dump stderrPrefix
	cmd, to, from, err := start(ctx, j.Name, l, &dump)
	if ctx.Err() != nil && err != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNotStarted, err)
	}
	go supervise(ctx, cmd.Process.Pid, l, stop)

	answer := &io.LimitedReader{R: from, N: maxAnswerBytes}
	parts, err := exchange[Out](gob.NewEncoder(to), gob.NewDecoder(bufio.NewReaderSize(answer, 64<<10)), files, l, in)
	cause := context.Cause(ctx)
	stop(nil)
	_ = cmd.Wait() // the answer says whether it succeeded
	switch {
	case err == nil:
		return parts, nil
	case cause != nil:
		return parts, cause
	case answer.N == 0:
		return parts, fmt.Errorf("gives %w of %d MiB", ErrLimit, maxAnswerBytes>>20)
	}
	return parts, dump.exitError(l, cmd.ProcessState)
}

func start(ctx context.Context, job string, l limits, stderr io.Writer) (cmd *exec.Cmd, to io.Writer, from io.Reader, err error) {
	if cmd, err = selfCommand(ctx); err != nil {
		return nil, nil, nil, err
	}
	cmd.Args, cmd.Stderr = []string{os.Args[0], "child", job}, stderr
	cmd.Env = []string{
		jobVariable + "=" + job,
		"GOMAXPROCS=1",
		// The collector works harder from here on, so that garbage alone does not reach the limit.
		fmt.Sprintf("GOMEMLIMIT=%d", l.Memory*4/5),
		"GOTRACEBACK=none",
		// Otherwise glibc reserves 64 MiB of addresses for each thread.
		"MALLOC_ARENA_MAX=1",
	}
	if to, err = cmd.StdinPipe(); err != nil {
		return nil, nil, nil, err
	}
	if from, err = cmd.StdoutPipe(); err != nil {
		return nil, nil, nil, err
	}
	return cmd, to, from, cmd.Start()
}

// exchange sends the limits and the input to the child. It then serves the child's requests for files, and collects
// the parts of its answer until the child is done.
func exchange[Out any](to *gob.Encoder, from *gob.Decoder, files fs.FS, l limits, in any) (parts []Out, err error) {
	err = errors.Join(to.Encode(l), to.Encode(in))
	for err == nil {
		var m message[Out]
		switch err = from.Decode(&m); {
		case err != nil, m.Done:
			return parts, err
		case m.Ask != nil:
			err = to.Encode(m.Ask.serve(files))
		default:
			parts = append(parts, m.Part)
		}
	}
	return parts, err
}

// stderrPrefix keeps the start of a child's standard error. That may quote the input, so it is searched and never shown.
type stderrPrefix []byte

func (h *stderrPrefix) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), 4<<10-len(*h))]...)
	return len(p), nil
}

// exitError says why a child ended without an answer. It searches the child's standard error, because Go's runtime
// reports running out of stack or memory in no other way.
func (h stderrPrefix) exitError(l limits, state *os.ProcessState) error {
	has := func(text string) bool { return bytes.Contains(h, []byte(text)) }
	switch {
	case has("goroutine stack exceeds"):
		return fmt.Errorf("nests too deep: it needs %w of %d MiB of stack", ErrLimit, maxStackBytes>>20)
	case has(outOfMemory), has("cannot allocate memory"):
		return l.errMemory()
	case state.UserTime()+state.SystemTime() >= l.Time:
		return l.errTime()
	}
	return fmt.Errorf("%w (%s)", ErrCutShort, state)
}
