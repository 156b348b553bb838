package fair

import (
	"sync/atomic"
	"time"
)

// Coalesce returns a function that has enqueue called after the delay, once for all the calls made
// meanwhile. It is for frequent events that each cause much work.
func Coalesce(delay time.Duration, enqueue func()) func() {
	var pending atomic.Bool
	return func() {
		if pending.CompareAndSwap(false, true) {
			time.AfterFunc(delay, func() {
				pending.Store(false)
				enqueue()
			})
		}
	}
}
