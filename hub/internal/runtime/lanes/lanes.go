// Package lanes holds a queue in which a burst in one lane does not hold up the others. A lane is
// usually a namespace. The controllers' queues and the store's writes both use it.
package lanes

// A Queue is first in, first out within each lane, and its lanes take turns. Its zero value is
// empty and ready. It is not safe for concurrent use.
type Queue[T any] struct {
	lanes map[string][]T
	// turns lists the lanes that hold something, next first.
	turns []string
	size  int
}

// Len returns how much waits in all lanes.
func (q *Queue[T]) Len() int { return q.size }

// Push adds to the end of a lane.
func (q *Queue[T]) Push(lane string, item T) {
	if q.lanes == nil {
		q.lanes = map[string][]T{}
	}
	if len(q.lanes[lane]) == 0 {
		q.turns = append(q.turns, lane)
	}
	q.lanes[lane] = append(q.lanes[lane], item)
	q.size++
}

// Pop takes the first item of the lane whose turn it is. The queue must not be empty.
func (q *Queue[T]) Pop() T {
	lane := q.turns[0]
	items := q.lanes[lane]
	q.turns = q.turns[1:]
	q.size--
	if len(items) == 1 {
		delete(q.lanes, lane)
	} else {
		q.lanes[lane] = items[1:]
		q.turns = append(q.turns, lane)
	}
	return items[0]
}
