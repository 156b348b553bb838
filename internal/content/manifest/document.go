// Package manifest is the one reader of users' YAML and JSON. It reads them as Kubernetes does (YAML 1.1 booleans),
// and remembers the line of each field.
//
// Kubernetes keeps the last of two equal keys, so a missing "---" silently drops a resource. What a user wrote is
// therefore read with the Read and Strict functions, which refuse a repeated key (keys.go). The others are for what
// a user cannot correct: a package, or the output of a chart or a template.
//
// Kubernetes also drops a tag that it does not know, so that the password !Hunter2 is empty. Every function here
// refuses that (quoting.go). No error quotes a value, since any file may hold a Secret.
//
// Start at Parse in parse.go, and Document in document.go.
package manifest

import (
	"encoding/json"
	"fmt"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// A Document is one resource of a file. Whole numbers in it are int64, others float64.
type Document struct {
	*unstructured.Unstructured
	File string

	// syntax parses the file again, so it is called only when a line is wanted. It may be nil, or return nil.
	syntax func() *yaml.Node
	// text is the whole file, if that is YAML.
	text []byte
}

// A Position is a place in a file. Line is 0 where it is not known.
type Position struct {
	File string
	Line int
}

func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// An Error is a fault at a place in a file.
type Error struct {
	Position
	Err error
}

func (e *Error) Error() string { return fmt.Sprintf("%s: %v", e.Position, e.Err) }
func (e *Error) Unwrap() error { return e.Err }

// Position is where the document starts.
func (d Document) Position() Position { return d.PositionOf("") }

// PositionOf is where the field at a path such as spec.versions[0].name stands or, if the
// document lacks it, where its nearest parent does.
func (d Document) PositionOf(path string) Position {
	node := d.root()
	if node == nil {
		return Position{File: d.File}
	}
	line := node.Line
	segments, _ := fieldpath.Parse(path) // a malformed path has no segments, and gives the document's line
	for _, s := range segments {
		at, value := child(node, s)
		if value == nil {
			break
		}
		line, node = at, value
	}
	return Position{File: d.File, Line: line}
}

// Errorf returns an Error at the field at path, or at the document's start if path is empty.
func (d Document) Errorf(path, format string, args ...any) error {
	return &Error{d.PositionOf(path), fmt.Errorf(format, args...)}
}

// Decode fills a typed object. Fields that it lacks are ignored.
func (d Document) Decode(into any) error {
	data, err := json.Marshal(d.Object)
	if err == nil {
		err = kjson.Unmarshal(data, into)
	}
	if err != nil {
		return d.Errorf("", "read %s %s: %w", d.GetKind(), d.GetName(), err)
	}
	return nil
}

func (d Document) root() *yaml.Node {
	if d.syntax == nil {
		return nil
	}
	return d.syntax()
}
