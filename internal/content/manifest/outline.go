package manifest

import (
	"encoding/binary"

	"go.yaml.in/yaml/v3"
)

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
		if node.Alias != nil {
			node = node.Alias
		}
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
