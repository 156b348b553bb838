package safetemplate

import (
	"context"
	"fmt"
	"reflect"
	"runtime/debug"
	"sync/atomic"
)

var errTooLarge = fmt.Errorf("a value exceeds the limit of %d MiB or %d levels", maxValueBytes>>20, maxValueDepth)

// mapItemBytes is what an item takes in a map that is being made or sorted.
const mapItemBytes = 96

// largeRun is a lock, held by the one run in the process that may allocate more than smallRunBytes. Each run has
// its own limit, and a burst of claims would otherwise multiply that by the number of the hub's workers.
var largeRun = make(chan struct{}, 1)

// A meter counts the work of one run. Once a limit has been exceeded, all its methods fail.
type meter struct {
	stop                         <-chan struct{}
	allocated, iterations, stack int
	exceeded                     error
	// large is true while it holds largeRun.
	large bool
	// queued, unless nil, is set once it has had to wait for largeRun.
	queued *atomic.Bool
}

func (m *meter) fail(err error) error {
	if m.exceeded == nil {
		m.exceeded = err
	}
	return m.exceeded
}

func (m *meter) allocate(bytes int) error {
	if m.allocated += bytes; m.allocated > maxAllocatedBytes {
		return m.fail(fmt.Errorf("what the template allocates exceeds the limit of %d MiB", maxAllocatedBytes>>20))
	}
	if m.allocated > smallRunBytes && !m.large {
		m.large = m.acquireLargeRun()
	}
	select {
	case <-m.stop:
		return m.fail(context.Canceled)
	default:
		return m.exceeded
	}
}

// acquireLargeRun takes largeRun, and reports false if the run is stopped first.
func (m *meter) acquireLargeRun() bool {
	select {
	case largeRun <- struct{}{}:
		return true
	default:
	}
	if m.queued != nil {
		m.queued.Store(true)
	}
	select {
	case largeRun <- struct{}{}:
		return true
	case <-m.stop:
		return false
	}
}

// release unlocks largeRun. After a run that exceeded the memory limit it first returns the memory to the system,
// since the garbage collector would let the next such run add its own on top.
func (m *meter) release() {
	if !m.large {
		return
	}
	if m.allocated > maxAllocatedBytes {
		debug.FreeOSMemory()
	}
	<-largeRun
}

func (m *meter) iterate(stack int) error {
	if m.iterations++; m.iterations > maxIterations {
		return m.fail(fmt.Errorf("the template loops more than the limit of %d times", maxIterations))
	}
	if m.stack += stack; m.stack > maxStack {
		return m.fail(fmt.Errorf("templates call each other deeper than the limit of %d nested blocks", maxStack))
	}
	return m.allocate(0)
}

func (m *meter) checkValue(v any) (any, error) {
	if sizeOf(v) > maxValueBytes {
		return nil, m.fail(errTooLarge)
	}
	return v, m.allocate(0)
}

// chargeResult charges for what a method returned. Methods are not wrapped as functions are, but none allocates
// more than a few times the size of its arguments, so it is safe to charge after the call.
func (m *meter) chargeResult(v any) (any, error) {
	size := sizeOf(v)
	if size > maxValueBytes {
		return nil, m.fail(errTooLarge)
	}
	return v, m.allocate(4 * size)
}

// chargeRange charges for the sorted copy that a range loop makes of a map.
func (m *meter) chargeRange(v any) (any, error) {
	if value := reflect.ValueOf(v); value.Kind() == reflect.Map {
		return v, m.allocate(mapItemBytes * value.Len())
	}
	return v, nil
}

// An output collects what a template prints, and reports the marks of instrument.go to the meter.
type output struct {
	*meter
	text []byte
}

func (o *output) Write(p []byte) (n int, err error) {
	switch {
	case len(p) == 0:
	case &p[0] == &workMark[0]:
		err = o.allocate(len(p) * workUnit)
	case &p[0] == &loopMark[0]:
		err = o.iterate(0)
	case &p[0] == &enterMark[0]:
		err = o.iterate(len(p))
	case &p[0] == &leaveMark[0]:
		o.stack -= len(p)
	case len(o.text)+len(p) > maxValueBytes:
		err = o.fail(fmt.Errorf("the template prints more than the limit of %d MiB", maxValueBytes>>20))
	default:
		err = o.append(p)
	}
	return len(p), err
}

// append doubles the buffer when it is full. Go's append grows a large one in smaller steps, and would copy it five
// times over.
func (o *output) append(p []byte) error {
	room := 0
	if need := len(o.text) + len(p); need > cap(o.text) {
		room = min(max(need, 2*cap(o.text)), maxValueBytes)
	}
	if err := o.allocate(len(p) + room); err != nil {
		return err
	}
	if room > 0 {
		o.text = append(make([]byte, 0, room), o.text...)
	}
	o.text = append(o.text, p...)
	return nil
}
