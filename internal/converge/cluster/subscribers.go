package cluster

// Subscribers returns those who have an interest.
func (fs *Feeds) Subscribers(in Interest) []string {
	fs.mu.Lock()
	f := fs.feeds[in.Scope]
	fs.mu.Unlock()
	if f == nil {
		return nil
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.subscribers[in.Key].UnsortedList()
}
