package delivery

// setCluster takes the cluster that the spoke's ProviderConfig has recorded.
func (l *link) setCluster(id string) {
	if l.cluster == id {
		return
	}
	s := l.session
	believed := s.believed()
	if l.cluster != "" { // What is known of the Objects is about another cluster.
		for _, e := range l.entries {
			e.report, e.held = nil, nil
		}
	}
	l.cluster = id
	switch {
	case believed && !s.believed():
		l.endSession()
	case s.believed():
		for name := range l.entries {
			s.mark(name)
		}
		l.delegate()
		l.review()
		l.fleet.SpokeChanged(l.name)
	}
}

// believed reports whether there is an agent that is sent Objects and whose reports count. One that
// states no cluster cannot be checked. In push mode nor can any, while the hub has recorded none.
func (s *Session) believed() bool {
	return s != nil && (s.clusterID == "" || s.clusterID == s.link.cluster || (!s.pull && s.link.cluster == ""))
}

// sees reports whether there is an agent that watches the spoke's cluster.
func (s *Session) sees() bool { return s.believed() && s.blindness() == "" }
