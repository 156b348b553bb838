package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	yaml11 "go.yaml.in/yaml/v2"
	"go.yaml.in/yaml/v3"

	"github.com/axle-hub/axle/internal/trust/redact"
)

// ErrRepeatedKey is wrapped by the error for a mapping that has the same key twice.
var ErrRepeatedKey = errors.New("repeated key")

// wellKnownSecretKeys are the keys that a missing "---" or a pasted block repeats in a Secret. They are safe to
// show.
var wellKnownSecretKeys = []string{"apiVersion", "kind", "metadata", "name", "namespace", "type", "data", "stringData", "secretGenerator"}

// repeatedKey returns the error for a repeated key. In a file with a Secret it hides the key, which may be a line
// of a secret value that lost its indentation.
func repeatedKey(file string, text []byte, key string, first, again int, hint string) error {
	shown := fmt.Sprintf("%.253q", key)
	if key == "" || !slices.Contains(wellKnownSecretKeys, key) && redact.MentionsSecret(text) {
		shown = redact.Placeholder
	}
	return &Error{Position{file, again}, fmt.Errorf("%w %s, first on line %d%s", ErrRepeatedKey, shown, first, hint)}
}

// checkKeys finds the first repeated key. The parser that Kubernetes uses has a strict mode, but that also
// refuses a key which overrides a merged one. No alias is followed: what it stands for is checked where it is written.
func (p parser) checkKeys(file string, text []byte, node, parent, composed *yaml.Node) error {
	lines := map[string]int{}
	for i, item := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && item.ShortTag() != "!!merge" {
			key := keyOf(item)
			switch first, seen := lines[key]; {
			case !seen:
				lines[key] = item.Line
			case p.warn != nil && parent == composed && key == "patches":
				p.warn(repeatedKey(file, nil, key, first, item.Line, ": only the last counts, and a Source refuses the file"))
			case node.Style&yaml.FlowStyle != 0 && isBare(node.Content[i+1]): // as in the value {a,a}
				return repeatedKey(file, text, "", first, item.Line, "")
			default:
				return repeatedKey(file, text, key, first, item.Line, separatorHint(node, parent))
			}
		}
		if err := p.checkKeys(file, text, item, node, composed); err != nil {
			return err
		}
	}
	return nil
}

// composedResources returns a document's spec.resources if it is a Composition, and otherwise nil.
func composedResources(doc *yaml.Node) *yaml.Node {
	root := nth(doc.Content, 0)
	if _, kind := child(root, fieldpath.Field("kind")); kind == nil || kind.Value != "Composition" {
		return nil
	}
	_, spec := child(root, fieldpath.Field("spec"))
	_, resources := child(spec, fieldpath.Field("resources"))
	return resources
}

// booleanWords are strings in YAML 1.2, and booleans to Kubernetes.
var booleanWords = []string{"y", "n", "yes", "no", "on", "off"}

// keyOf returns a key as Kubernetes reads it, where yes and on are one key, as are 1 and 0x1.
func keyOf(node *yaml.Node) string {
	node = cmp.Or(node.Alias, node)
	isString := node.ShortTag() == "!!str" && !slices.Contains(booleanWords, strings.ToLower(node.Value))
	var resolved any
	if isString || node.Style != 0 || yaml11.Unmarshal([]byte(node.Value), &resolved) != nil {
		return node.Value
	}
	return fmt.Sprint(resolved)
}

// separatorHint names the usual cause where a mapping looks like two resources run together.
func separatorHint(mapping, parent *yaml.Node) string {
	count := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		count[mapping.Content[i].Value]++
	}
	switch {
	case count["apiVersion"] < 2 && count["kind"] < 2:
		return ""
	case parent.Kind == yaml.SequenceNode:
		return `: is the "-" of a list item missing, or a "---" between two resources?`
	}
	return `: is a "---" missing between two resources?`
}

// checkJSONKeys finds the first repeated key in text that is known to be JSON.
func checkJSONKeys(file string, text []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	line := func(offset int64) int { return 1 + bytes.Count(text[:offset], []byte("\n")) }
	var checkValue func() error
	checkValue = func() error {
		start, err := decoder.Token()
		if _, nests := start.(json.Delim); err != nil || !nests {
			return err
		}
		offsets := map[json.Token]int64{}
		for decoder.More() {
			if start == json.Delim('{') {
				key, err := decoder.Token()
				if err != nil {
					return err
				}
				if first, seen := offsets[key]; seen {
					return repeatedKey(file, text, fmt.Sprint(key), line(first), line(decoder.InputOffset()), "")
				}
				offsets[key] = decoder.InputOffset()
			}
			if err := checkValue(); err != nil {
				return err
			}
		}
		_, err = decoder.Token()
		return err
	}
	for decoder.More() {
		if err := checkValue(); err != nil {
			return err
		}
	}
	return nil
}
