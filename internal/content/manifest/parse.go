package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/internal/content/text"
)

// Limits on one file.
const (
	MaxFileBytes = 32 << 20
	// maxDocumentBytes bounds one YAML document, and what aliases may add to a file.
	maxDocumentBytes = 4 << 20
)

// ErrNotResource is wrapped by the error for a document that is not a mapping with apiVersion and kind.
var ErrNotResource = errors.New("not a Kubernetes resource")

var errFileTooLarge = fmt.Errorf("larger than the limit of %d MiB", MaxFileBytes>>20)

// Parse returns the resources in a file's content, with empty documents left out and Lists
// replaced by their items. The file's name is used only in positions. Its error is an *Error.
func Parse(file string, data []byte) ([]Document, error) { return lenient.resources(file, data) }

// ParseStrict is Parse, but refuses a repeated key.
func ParseStrict(file string, data []byte) ([]Document, error) { return strict.resources(file, data) }

// ParseMappings is Parse for documents that need not be resources, such as a chart's values.
func ParseMappings(file string, data []byte) ([]Document, error) { return lenient.mappings(file, data) }

// ParseMappingsStrict is ParseMappings, but refuses a repeated key.
func ParseMappingsStrict(file string, data []byte) ([]Document, error) {
	return strict.mappings(file, data)
}

// ParseValue returns the first document that is not empty, whatever its type, or nil.
func ParseValue(file string, data []byte) (any, error) { return lenient.first(file, data) }

// ParseValueStrict is ParseValue, but refuses a repeated key in any document.
func ParseValueStrict(file string, data []byte) (any, error) { return strict.first(file, data) }

type parser struct {
	uniqueKeys bool
	warn       func(error) // as in Reader
	// onlyResources is true if the caller goes on to refuse every document that is not a resource.
	onlyResources bool
}

var lenient, strict = parser{}, parser{uniqueKeys: true}

func (p parser) resources(file string, data []byte) ([]Document, error) {
	p.onlyResources = true
	mappings, err := p.mappings(file, data)
	if err != nil {
		return nil, err
	}
	var docs []Document
	for _, d := range mappings {
		if docs, err = appendResources(docs, d); err != nil {
			return nil, err
		}
	}
	return docs, nil
}

func (p parser) mappings(file string, data []byte) ([]Document, error) {
	values, err := p.values(file, data)
	if err != nil {
		return nil, err
	}
	docs := make([]Document, len(values))
	for i, v := range values {
		if docs[i], err = v.document(file); err != nil {
			return nil, err
		}
	}
	return docs, nil
}

func (p parser) first(file string, data []byte) (any, error) {
	values, err := p.values(file, data)
	if len(values) == 0 {
		return nil, err
	}
	return values[0].content, nil
}

// A value is a document that is not empty.
type value struct {
	content any
	syntax  func() *yaml.Node
	text    []byte
}

func (v value) document(file string) (Document, error) {
	object, ok := v.content.(map[string]any)
	d := Document{Unstructured: &unstructured.Unstructured{Object: object}, File: file, syntax: v.syntax, text: v.text}
	if !ok {
		return d, d.Errorf("", "%w: expected a mapping of keys to values", ErrNotResource)
	}
	return d, nil
}

func (p parser) values(file string, data []byte) ([]value, error) {
	if len(data) > MaxFileBytes {
		return nil, &Error{Position{File: file}, errFileTooLarge}
	}
	decoded, err := text.Decode(data)
	if err != nil {
		return nil, &Error{Position{File: file}, err}
	}
	values, isJSON := parseJSON(decoded)
	if !isJSON {
		if values, err = parseYAML(file, decoded); err == nil {
			err = p.checkYAML(file, decoded)
		}
	} else if p.uniqueKeys {
		err = checkJSONKeys(file, decoded)
	}
	if err != nil {
		return nil, err
	}
	return values, nil
}

// checkYAML finds the faults that the parser of Kubernetes ignores: repeated keys, and values that need quotes. It
// holds the syntax tree of one document at a time.
func (p parser) checkYAML(file string, text []byte) error {
	if !p.uniqueKeys && !mayNeedQuotes(text) {
		return nil
	}
	written, upTo := newSourceText(file, text), valueLost
	if p.uniqueKeys {
		upTo = valueTruncated
	}
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var doc yaml.Node
		err := decoder.Decode(&doc)
		// The two YAML libraries differ a little. Only a file that a user can correct must satisfy both.
		if errors.Is(err, io.EOF) || err != nil && !p.uniqueKeys {
			return nil
		} else if err != nil {
			return syntaxError(file, text, err)
		}
		// Other tools have tags of their own, and their files are told apart by ErrNotResource.
		if _, kind := child(nth(doc.Content, 0), fieldpath.Field("kind")); kind != nil || !p.onlyResources {
			err = written.checkValues(&doc, upTo)
		}
		if err == nil && p.uniqueKeys {
			err = p.checkKeys(file, text, &doc, nil, composedResources(&doc))
		}
		if err != nil {
			return err
		}
	}
}

func appendResources(docs []Document, d Document) ([]Document, error) {
	for _, field := range []string{"apiVersion", "kind"} {
		if s, _ := d.Object[field].(string); s == "" {
			return nil, d.Errorf(field, "%w: it has no %s", ErrNotResource, field)
		}
	}
	itemKind, isList := strings.CutSuffix(d.GetKind(), "List")
	field, hasItems := d.Object["items"]
	if !isList || !hasItems && itemKind != "" {
		return append(docs, d), nil
	}
	items, ok := field.([]any)
	if !ok && field != nil {
		return nil, d.Errorf("items", "the items of a %s must be a list", d.GetKind())
	}
	for i, content := range items {
		item, err := value{content: content, text: d.text, syntax: func() *yaml.Node {
			_, list := child(d.root(), fieldpath.Field("items"))
			_, node := child(list, fieldpath.Segment{Type: fieldpath.SegmentIndex, Index: uint(i)})
			return node
		}}.document(d.File)
		if err != nil {
			return nil, err
		}
		// The API server leaves the type off the items of a typed list.
		if itemKind != "" && item.GetKind() == "" {
			item.SetAPIVersion(d.GetAPIVersion())
			item.SetKind(itemKind)
		}
		if docs, err = appendResources(docs, item); err != nil {
			return nil, err
		}
	}
	return docs, nil
}
