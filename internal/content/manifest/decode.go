package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"

	yaml11 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

// parseYAML decodes values with the library that Kubernetes uses, yaml.v2. Lines come from yaml.v3, and only on
// demand.
func parseYAML(file string, text []byte) ([]value, error) {
	// Kubernetes reads by lines, so a block of text that ends the file still ends in a newline.
	if !bytes.HasSuffix(text, []byte("\n")) {
		text = append(slices.Clip(text), '\n')
	}
	syntax := yamlRoots(text)
	source := &io.LimitedReader{R: bytes.NewReader(text)}
	decoder := yaml11.NewDecoder(source)
	// Without aliases, no text decodes to more than twice its length, or to more values than it has bytes. So only
	// aliases can exhaust this budget.
	budget := expansion{bytes: 2*len(text) + maxDocumentBytes, values: len(text) + maxAliasedValues}
	var values []value
	for i := 0; ; i++ {
		source.N = maxDocumentBytes
		var raw any
		err := decoder.Decode(&raw)
		switch {
		case source.N == 0:
			return nil, &Error{Position{File: file}, fmt.Errorf("document %d is larger than the limit of %d MiB", i+1, maxDocumentBytes>>20)}
		case errors.Is(err, io.EOF):
			return values, nil
		case err != nil:
			return nil, syntaxError(file, text, err)
		case raw == nil:
			continue
		}
		v := value{text: text, syntax: func() *yaml.Node { return syntax(i) }}
		if v.content, err = budget.toJSON(raw); err != nil {
			return nil, Document{File: file, syntax: v.syntax}.conversionError(err)
		}
		values = append(values, v)
	}
}

var errNoNumber = errors.New("JSON has no number for it")

// conversionError adds a position to an error of toJSON, which sees only values.
func (d Document) conversionError(err error) error {
	if root := d.root(); root != nil && errors.Is(err, errNoNumber) {
		placed := walk(root, nil, func(node, key *yaml.Node) error {
			var number float64
			if node.Tag == "!!float" && node.Decode(&number) == nil && (math.IsNaN(number) || math.IsInf(number, 0)) {
				return sourceText{file: d.File}.needsQuotes(node.Line, key, "is read as infinite or undefined, and "+err.Error())
			}
			return nil
		})
		if placed != nil {
			return placed
		}
	}
	return &Error{d.Position(), err}
}

// maxAliasedValues is lower than the bytes that aliases may add, since an empty mapping takes 64 in memory.
const maxAliasedValues = 250_000

// An expansion is how many bytes and values a file may still decode to.
type expansion struct{ bytes, values int }

// toJSON gives a YAML value the types that it would have after a trip through JSON.
func (e *expansion) toJSON(raw any) (any, error) {
	if e.values--; e.values < 0 {
		return nil, fmt.Errorf("aliases expand the file by more than the limit of %d values", maxAliasedValues)
	}
	if e.bytes--; e.bytes < 0 {
		return nil, fmt.Errorf("aliases expand the file by more than the limit of %d MiB", maxDocumentBytes>>20)
	}
	var err error
	switch v := raw.(type) {
	case map[any]any:
		object := make(map[string]any, len(v))
		for k, field := range v {
			key, ok := k.(string)
			if !ok {
				key = fmt.Sprint(k)
				if _, twice := v[key]; twice || k == nil {
					return nil, errors.New("a key that is not text is ambiguous: quote it")
				}
			}
			e.bytes -= len(key)
			if object[key], err = e.toJSON(field); err != nil {
				return nil, err
			}
		}
		return object, nil
	case []any:
		for i := range v {
			if v[i], err = e.toJSON(v[i]); err != nil {
				return nil, err
			}
		}
		return v, nil
	case string:
		e.bytes -= len(v)
		return raw, nil
	case int:
		return int64(v), nil
	case uint64:
		return float64(v), nil
	case float64:
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return nil, errNoNumber
		}
		if v == math.Trunc(v) && math.Abs(v) < math.MaxInt64 {
			return int64(v), nil
		}
		return raw, nil
	case nil, bool, int64:
		return raw, nil
	default:
		return nil, fmt.Errorf("JSON has no value of type %T", raw)
	}
}

// parseJSON reads one JSON object or several in a row. YAML is not quite a superset of JSON: it
// lacks some of its escapes.
func parseJSON(text []byte) ([]value, bool) {
	if !bytes.HasPrefix(bytes.TrimSpace(text), []byte("{")) {
		return nil, false
	}
	var values []value
	roots, counted, lines := &jsonRoots{}, 0, 0
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var raw json.RawMessage
		var object map[string]any
		if err := decoder.Decode(&raw); err != nil {
			return values, errors.Is(err, io.EOF)
		}
		if kjson.Unmarshal(raw, &object) != nil || object == nil {
			return nil, false
		}
		start := int(decoder.InputOffset()) - len(raw)
		counted, lines = start, lines+bytes.Count(text[counted:start], []byte("\n"))
		index, written, before := len(values), text[start:start+len(raw)], lines
		values = append(values, value{content: object, syntax: func() *yaml.Node { return roots.root(index, written, before) }})
	}
}
