package safetemplate

import (
	"context"
	"fmt"
	"reflect"
)

// ErrTooLarge is the error for a value past the limits.
var ErrTooLarge = fmt.Errorf("a value exceeds the limit of %d MiB or %d levels", MaxValueBytes>>20, maxValueDepth)

// itemBytes is what an item of a list or map costs besides its text.
const itemBytes = 16

// A meter counts the work of one run. Once a limit is exceeded, everything it is asked fails.
type meter struct {
	stop                         <-chan struct{}
	allocated, iterations, stack int
	exceeded                     error
}

func (m *meter) fail(err error) error {
	if m.exceeded == nil {
		m.exceeded = err
	}
	return m.exceeded
}

func (m *meter) allocate(bytes int) error {
	if m.allocated += bytes; m.allocated > maxAllocatedBytes {
		return m.fail(fmt.Errorf("the template allocates more than the limit of %d MiB", maxAllocatedBytes>>20))
	}
	select {
	case <-m.stop:
		return m.fail(context.Canceled)
	default:
		return m.exceeded
	}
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

func (m *meter) check(v any) (any, error) {
	if sizeOf(v) > MaxValueBytes {
		return nil, m.fail(ErrTooLarge)
	}
	return v, m.allocate(0)
}

type output struct {
	*meter
	text []byte
}

func (o *output) Write(p []byte) (n int, err error) {
	switch {
	case len(p) == 0:
	case &p[0] == &loopMark[0]:
		err = o.iterate(0)
	case &p[0] == &enterMark[0]:
		err = o.iterate(len(p))
	case &p[0] == &leaveMark[0]:
		o.stack -= len(p)
	case len(o.text)+len(p) > MaxValueBytes:
		err = o.fail(fmt.Errorf("the template prints more than the limit of %d MiB", MaxValueBytes>>20))
	default:
		o.text = append(o.text, p...)
		err = o.allocate(len(p))
	}
	return len(p), err
}

// sizeOf measures v as if nothing in it were shared, which is what printing it costs. It stops
// past MaxValueBytes, and a value that is too deep or holds itself counts as past it.
func sizeOf(v any) int { return measure(v, 0, 0) }

func measure(v any, total, depth int) int {
	if depth > maxValueDepth {
		return total + MaxValueBytes + 1
	}
	total += itemBytes + depth
	switch v := v.(type) {
	case nil, bool, int, int64, float64:
	case string:
		total += len(v)
	case []byte:
		total += len(v)
	case map[string]any:
		for key, field := range v {
			if total = measure(field, total+len(key), depth+1); total > MaxValueBytes {
				break
			}
		}
	default:
		total = measureOther(reflect.ValueOf(v), total, depth+1)
	}
	return total
}

func measureOther(v reflect.Value, total, depth int) int {
	switch v.Kind() {
	case reflect.Slice:
		for i := 0; i < v.Len() && total <= MaxValueBytes; i++ {
			total = measure(v.Index(i).Interface(), total, depth)
		}
	case reflect.Map:
		for it := v.MapRange(); total <= MaxValueBytes && it.Next(); {
			total = measure(it.Value().Interface(), measure(it.Key().Interface(), total, depth), depth)
		}
	case reflect.Struct:
		for _, field := range v.Fields() {
			if field.CanInterface() {
				total = measure(field.Interface(), total, depth)
			}
		}
	case reflect.String:
		total += v.Len()
	case reflect.Pointer:
		if s, ok := reflect.TypeAssert[fmt.Stringer](v); ok && !v.IsNil() {
			total += len(s.String())
		}
	default:
	}
	return total
}
