package manifest

import (
	"bytes"
	"sync"

	"go.yaml.in/yaml/v3"
)

// yamlRoots returns a function that gives the syntax of a file's documents. Syntax takes twenty
// times the size of its text, so only the latest is held while they are asked for in order.
func yamlRoots(text []byte) func(index int) *yaml.Node {
	var (
		mu      sync.Mutex
		decoder *yaml.Decoder
		latest  *yaml.Node
		read    int
		failed  bool
		all     []*yaml.Node
	)
	return func(index int) *yaml.Node {
		mu.Lock()
		defer mu.Unlock()
		if all == nil && index < read-1 {
			all = syntaxOf(text)
		}
		if all != nil {
			return nth(all, index)
		}
		if decoder == nil {
			decoder = yaml.NewDecoder(bytes.NewReader(text))
		}
		for ; read <= index; read++ {
			var doc yaml.Node
			failed = failed || decoder.Decode(&doc) != nil
			latest = nth(doc.Content, 0)
		}
		return latest
	}
}

// jsonRoots gives the syntax of a file's JSON objects, and holds the latest for the items of a List.
type jsonRoots struct {
	mu     sync.Mutex
	index  int
	latest *yaml.Node
}

// root returns nil for an object that is too large to parse a second time.
func (r *jsonRoots) root(index int, object []byte, linesBefore int) *yaml.Node {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(object) > maxDocumentBytes {
		return nil
	}
	if r.latest == nil || r.index != index {
		// A parser's failure is kept as well, as a node without lines.
		r.index, r.latest = index, &yaml.Node{}
		if root := nth(syntaxOf(object), 0); root != nil {
			r.latest = shiftLines(root, linesBefore)
		}
	}
	return r.latest
}

func shiftLines(node *yaml.Node, lines int) *yaml.Node {
	node.Line += lines
	for _, below := range node.Content {
		shiftLines(below, lines)
	}
	return node
}
