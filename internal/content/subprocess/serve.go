package subprocess

import (
	"bufio"
	"encoding/gob"
	"os"
	"runtime/debug"
)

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
