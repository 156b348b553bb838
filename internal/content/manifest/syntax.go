package manifest

import (
	"bytes"
	"sync"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"go.yaml.in/yaml/v3"
)

// yamlRoots returns a function that gives the syntax tree of each document of a file. A tree takes twenty times the
// size of its text, so only the latest is held for as long as they are asked for in order.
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

// syntaxOf returns the root of each document, up to the first that does not parse.
func syntaxOf(text []byte) []*yaml.Node {
	var roots []*yaml.Node
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		if decoder.Decode(&doc) != nil {
			return roots
		}
		roots = append(roots, nth(doc.Content, 0))
	}
}

func nth(nodes []*yaml.Node, i int) *yaml.Node {
	if i >= len(nodes) {
		return nil
	}
	return nodes[i]
}

// walk visits each node with the key whose value it is or is in. It follows no alias.
func walk(node, key *yaml.Node, visit func(node, key *yaml.Node) error) error {
	if err := visit(node, key); err != nil {
		return err
	}
	for i, item := range node.Content {
		itsKey := key
		// In {a: {b}} the b is no key of the author's.
		if node.Kind == yaml.MappingNode && i%2 == 1 && !isBare(item) {
			itsKey = node.Content[i-1]
		}
		if err := walk(item, itsKey, visit); err != nil {
			return err
		}
	}
	return nil
}

// isBare reports whether nothing at all is written for a value.
func isBare(node *yaml.Node) bool { return isEmpty(node) && node.Style == 0 && node.Anchor == "" }

func isEmpty(node *yaml.Node) bool { return node.Kind == yaml.ScalarNode && node.Value == "" }

// child returns a node's field or item, and the line that introduces it.
func child(node *yaml.Node, s fieldpath.Segment) (line int, value *yaml.Node) {
	if node != nil && node.Alias != nil {
		node = node.Alias
	}
	switch {
	case node == nil:
	case node.Kind == yaml.SequenceNode && s.Type == fieldpath.SegmentIndex && s.Index < uint(len(node.Content)):
		return node.Content[s.Index].Line, node.Content[s.Index]
	case node.Kind == yaml.MappingNode && s.Type == fieldpath.SegmentField:
		for i := len(node.Content) - 2; i >= 0; i -= 2 {
			if node.Content[i].Value == s.Field {
				return node.Content[i].Line, node.Content[i+1]
			}
		}
	}
	return 0, nil
}
