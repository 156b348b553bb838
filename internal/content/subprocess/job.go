// Package subprocess runs work that users' input can make costly, and that cannot be interrupted, in a second
// process of this program. The process has limits of memory and time, an empty environment, and files only as its
// parent hands them over. It bounds cost, and is no sandbox for foreign code.
//
// Start at Job. run.go is the parent's side of a process, Job.ServeIfChild the child's, and scheduler.go decides
// when a job may start.
package subprocess

import (
	"bufio"
	"context"
	"encoding/gob"
	"errors"
	"io/fs"
	"os"
	"runtime/debug"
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

const (
	jobVariable = "AXLE_CHILD"
	// outOfMemory is what Go's runtime prints when the system refuses it memory.
	outOfMemory = "out of memory"
)

// ServeIfChild does the job and exits, if this process was started for it. The job's package calls
// it in an init function, so that the job runs in every program that has it, a test's included.
func (j Job[In, Out]) ServeIfChild() {
	if os.Getenv(jobVariable) != j.Name {
		return
	}
	to, from := gob.NewEncoder(os.Stdout), gob.NewDecoder(bufio.NewReaderSize(os.Stdin, 64<<10))
	os.Stdout = os.Stderr // what a library prints must not mix with the answer
	must := func(err error) {
		if err != nil {
			os.Exit(1) // the parent has gone, or will say that the job was cut short
		}
	}
	var l limits
	must(from.Decode(&l))
	debug.SetMaxStack(maxStackBytes)
	must(setResourceLimits(l))

	var in In
	must(from.Decode(&in))
	files := &parentFS{known: map[string]entry{}, ask: func(r request) (got reply) {
		must(to.Encode(message[Out]{Ask: &r}))
		must(from.Decode(&got))
		return got
	}}
	j.Do(files, in, func(part Out) { must(to.Encode(message[Out]{Part: part})) })
	must(to.Encode(message[Out]{Done: true}))
	os.Exit(0)
}
