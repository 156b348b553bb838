// Package subprocess runs work that users' input can make costly, and that cannot be interrupted, in a second
// process of this program. The process has limits of memory and time, an empty environment, and files only as its
// parent hands them over. It bounds cost, and is no sandbox for foreign code.
//
// Start at Job in job.go. run.go is the parent's side of a process, serve.go the child's, and scheduler.go decides
// when a job may start.
package subprocess

import (
	"context"
	"errors"
	"io/fs"
	"time"
)

// Limits on one run.
const (
	// maxMemoryBytes leaves out the program's file, which all of its processes share.
	maxMemoryBytes = 160 << 20
	// maxCPUTime is processor time, so that a busy machine does not change the answer.
	maxCPUTime = 30 * time.Second
	// maxAnswerBytes bounds all that a job sends back.
	maxAnswerBytes = 64 << 20

	maxStackBytes = 32 << 20
	// wallClockFactor times the limit on processor time is the limit on a run's elapsed time.
	wallClockFactor = 4
)

// The errors of a run. Each message continues a sentence that starts with the job, as in "the build was cut short".
var (
	// ErrLimit is wrapped by the error for a run that passed a limit. The same input would pass it again.
	ErrLimit = errors.New("more than the limit")
	// ErrCutShort is wrapped by the error for a run that was starved, was killed from outside, or
	// crashed. The input may or may not be the cause.
	ErrCutShort = errors.New("was cut short")
	// ErrNotStarted is wrapped by the error for a process that the system refused.
	ErrNotStarted = errors.New("could not be started")
)

// limits are sent to the child, so their fields are exported for encoding/gob.
type limits struct {
	Memory int64
	Time   time.Duration
}

// A Job is one kind of work. In and Out must suit encoding/gob.
type Job[In, Out any] struct {
	// Name tells the program's jobs apart.
	Name string
	// Do runs in the child. It answers in parts, so that neither side holds a second copy of the whole.
	// Its files are an fs.ReadLinkFS.
	Do func(files fs.FS, in In, answer func(Out))
}

// Run runs the job in a child process, after the tenant's earlier jobs. With an error, it also returns the parts
// that the child had sent until then.
func (j Job[In, Out]) Run(ctx context.Context, tenant string, files fs.FS, in In) (parts []Out, err error) {
	err = processes.schedule(ctx, tenant, func(l limits) error {
		parts, err = j.run(ctx, l, files, in)
		return err
	})
	return parts, err
}

// A message goes from a child to its parent.
type message[Out any] struct {
	// Ask is a request for a file, after which the child waits for a reply.
	Ask  *request
	Part Out
	Done bool
}
