package manifest

import (
	"bytes"
	"cmp"
	"encoding/binary"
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

// An Outline records the line of each field of a document, and none of its values. With it a document keeps its
// positions without its file, which may be costly to parse again.
//
// For each node it holds the line, the kind, a key's text, and the number of nodes directly below.
type Outline []byte

// Outline returns the lines of about the first limit values. Later ones get their parent's line.
func (d Document) Outline(limit int) Outline {
	var out Outline
	var add func(node *yaml.Node, isKey bool)
	add = func(node *yaml.Node, isKey bool) {
		out = binary.AppendUvarint(out, uint64(node.Line))
		if isKey {
			out = append(binary.AppendUvarint(out, uint64(len(node.Value))), node.Value...)
			return
		}
		node = cmp.Or(node.Alias, node)
		below := node.Content
		if limit -= len(below) / 2; limit < 0 {
			below = nil
		}
		out = binary.AppendUvarint(append(out, byte(node.Kind)), uint64(len(below)))
		for i, next := range below {
			add(next, node.Kind == yaml.MappingNode && i%2 == 0)
		}
	}
	if root := d.root(); root != nil {
		add(root, false)
	}
	return out
}

// WithOutline returns the document with the positions of the one that the outline was made of.
func (d Document) WithOutline(o Outline) Document {
	if d.syntax = nil; len(o) > 0 {
		d.syntax = func() *yaml.Node {
			rest := o
			return rest.node(false)
		}
	}
	return d
}

// node takes one node, with all below it, off the front.
func (o *Outline) node(isKey bool) *yaml.Node {
	node := &yaml.Node{Line: o.number()}
	if isKey {
		length := o.number()
		node.Value, *o = string((*o)[:length]), (*o)[length:]
		return node
	}
	node.Kind = yaml.Kind(o.number())
	node.Content = make([]*yaml.Node, o.number())
	for i := range node.Content {
		node.Content[i] = o.node(node.Kind == yaml.MappingNode && i%2 == 0)
	}
	return node
}

func (o *Outline) number() int {
	n, length := binary.Uvarint(*o)
	*o = (*o)[length:]
	return int(n)
}
