// Package waiters remembers which reconciled resource (the waiter) read which other (the topic), so that a
// change queues only those that it concerns. A cache index cannot, as only the reconcile finds out what it reads.
package waiters

import "sync"

// Set links waiters to topics. Its zero value is empty and ready. A waiter registers before it
// reads, so that it cannot miss a change, and again each time it reads: waking removes the link.
type Set[Waiter, Topic comparable] struct {
	mu      sync.Mutex
	waiters map[Topic]map[Waiter]struct{}
	topics  map[Waiter]map[Topic]struct{}
}

// Add makes w wait for the next change of topic.
func (s *Set[Waiter, Topic]) Add(w Waiter, topic Topic) {
	s.mu.Lock()
	defer s.mu.Unlock()
	link(&s.waiters, topic, w)
	link(&s.topics, w, topic)
}

// Forget ends all of w's waits.
func (s *Set[Waiter, Topic]) Forget(w Waiter) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for topic := range s.topics[w] {
		unlink(s.waiters, topic, w)
	}
	delete(s.topics, w)
}

// Wake calls wake for each waiter on topic, and ends that wait.
func (s *Set[Waiter, Topic]) Wake(topic Topic, wake func(Waiter)) {
	s.mu.Lock()
	woken := s.waiters[topic]
	delete(s.waiters, topic)
	for w := range woken {
		unlink(s.topics, w, topic)
	}
	s.mu.Unlock()
	for w := range woken {
		wake(w)
	}
}

func link[A, B comparable](links *map[A]map[B]struct{}, from A, to B) {
	if *links == nil {
		*links = map[A]map[B]struct{}{}
	}
	if (*links)[from] == nil {
		(*links)[from] = map[B]struct{}{}
	}
	(*links)[from][to] = struct{}{}
}

func unlink[A, B comparable](links map[A]map[B]struct{}, from A, to B) {
	if delete(links[from], to); len(links[from]) == 0 {
		delete(links, from)
	}
}
