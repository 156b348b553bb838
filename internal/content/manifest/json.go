package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"

	"go.yaml.in/yaml/v3"
	kjson "k8s.io/apimachinery/pkg/util/json"
)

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
