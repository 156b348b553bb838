package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"go.yaml.in/yaml/v3"
)

// ErrNeedsQuotes is wrapped by the error for a value that YAML does not read as it is written, such as
// the password !Hunter2, which is a tag on an empty value. The error never shows the value.
var ErrNeedsQuotes = errors.New("put it in quotes")

// A strictness says which misreadings of a Secret's value are refused. Each level includes those before it.
type strictness int

const (
	// valueLost refuses a value of which YAML keeps nothing. It applies to every file.
	valueLost strictness = iota
	// valueTruncated also refuses a value that loses a part in a way that no author intends. It applies to files
	// that a user wrote.
	valueTruncated
	// valueAmbiguous also refuses valid YAML that could be a password pasted without quotes. It applies to a Secret
	// that is about to be sealed.
	valueAmbiguous
)

const lineBreaks = "\r\n\u0085\u2028\u2029"

var (
	standardTags = []string{"!!str", "!!int", "!!float", "!!bool", "!!null", "!!binary", "!!timestamp", "!!map", "!!seq", "!!set", "!!omap", "!!pairs", "!!merge", "!!value"}
	secretFields = []string{"data", "stringData"}

	// plainKey is a key that can be named in an error. Any other may be a value that YAML took for a key.
	plainKey = regexp.MustCompile(`^[\w.-]{1,253}$`)
)

// mayNeedQuotes is a quick test for tags, and for anchors and comments near a Secret. It saves the second parse for
// most of what templates print.
func mayNeedQuotes(text []byte) bool {
	startsAWord := func(sign byte) bool {
		for i := 0; ; i++ {
			next := bytes.IndexByte(text[i:], sign)
			if next < 0 {
				return false
			}
			if i += next; i == 0 || strings.IndexByte(" \t\r\n[{,:", text[i-1]) >= 0 {
				return true
			}
		}
	}
	return startsAWord('!') || bytes.Contains(text, []byte("Secret")) && (startsAWord('&') || startsAWord('#'))
}

// A sourceText is a file's text, for the checks that need more than its syntax tree keeps.
type sourceText struct {
	file string
	// lines gives the characters, by which the parser counts columns, and where each line starts and the last one ends.
	lines func() (text []rune, starts []int32)
}

func newSourceText(file string, text []byte) sourceText {
	return sourceText{file, sync.OnceValues(func() ([]rune, []int32) {
		runes, starts := bytes.Runes(bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))), []int32{0}
		for i, r := range runes {
			if strings.ContainsRune(lineBreaks, r) {
				starts = append(starts, int32(i+1)) // a file's size is limited
			}
		}
		return runes, append(starts, int32(len(runes)))
	})}
}

// lineFrom returns the rest of the line from a node's start, which is at its tag or anchor if it has one.
func (w sourceText) lineFrom(node *yaml.Node, atMost int) string {
	text, starts := w.lines()
	if node.Line < 1 || node.Line >= len(starts) {
		return ""
	}
	line := text[starts[node.Line-1]:starts[node.Line]]
	line = line[min(node.Column-1, len(line)):]
	return strings.Trim(string(line[:min(atMost, len(line))]), " \t"+lineBreaks)
}

// needsQuotes returns an error that wraps ErrNeedsQuotes. It names the key only if that cannot be part of a value.
func (w sourceText) needsQuotes(line int, key *yaml.Node, cause string) error {
	subject := "a value"
	if key != nil && plainKey.MatchString(key.Value) {
		subject = "the value of " + key.Value
	}
	return &Error{Position{w.file, line}, fmt.Errorf("%s %s: %w", subject, cause, ErrNeedsQuotes)}
}

// checkValues refuses unknown tags anywhere in a document, and values in its Secrets that YAML would misread.
func (w sourceText) checkValues(doc *yaml.Node, upTo strictness) error {
	aliased := map[*yaml.Node]bool{}
	var secrets []*yaml.Node
	err := walk(doc, nil, func(node, key *yaml.Node) error {
		if node.Alias != nil {
			aliased[node.Alias] = true
		}
		if _, kind := child(node, fieldpath.Field("kind")); node.Alias == nil && kind != nil && kind.Value == "Secret" {
			secrets = append(secrets, node)
		}
		if node.Style&yaml.TaggedStyle != 0 && !slices.Contains(standardTags, node.Tag) {
			return w.needsQuotes(node.Line, key, causeTag)
		}
		if key != nil && key.Value == "secretGenerator" {
			return w.checkLiterals(node, upTo)
		}
		return nil
	})
	for i := 0; err == nil && i < len(secrets); i++ {
		err = w.checkSecret(secrets[i], upTo, aliased)
	}
	return err
}

func (w sourceText) checkSecret(secret *yaml.Node, upTo strictness, aliased map[*yaml.Node]bool) error {
	for _, field := range secretFields {
		line, pairs := child(secret, fieldpath.Field(field))
		if pairs != nil && pairs.Alias != nil && upTo == valueAmbiguous {
			return &Error{Position{w.file, line}, fmt.Errorf("%s is a YAML alias: write its values out", field)}
		}
		if pairs == nil || pairs.Kind != yaml.MappingNode {
			continue
		}
		var previous *yaml.Node
		for pair := range slices.Chunk(pairs.Content, 2) {
			key, value := pair[0], pair[1]
			// What follows a comma in {a: b,c} becomes a key, so that key must not be named.
			if pairs.Style&yaml.FlowStyle != 0 && isBare(value) && upTo >= valueTruncated {
				return w.needsQuotes(key.Line, previous, `ends at a comma, or the key after it has no ": " and no value`)
			}
			if cause, doubt := w.misreading(value, field == "data", aliased[value]); cause != "" && doubt <= upTo {
				return w.needsQuotes(key.Line, key, cause)
			}
			previous = key
		}
	}
	return nil
}

// checkLiterals is checkSecret for one of Kustomize's generators, whose values are KEY=VALUE.
func (w sourceText) checkLiterals(generator *yaml.Node, upTo strictness) error {
	_, literals := child(generator, fieldpath.Field("literals"))
	for i := 0; literals != nil && i < len(literals.Content); i++ {
		if cause, doubt := w.misreading(literals.Content[i], false, true); cause != "" && doubt <= upTo {
			return w.needsQuotes(literals.Content[i].Line, nil, cause)
		}
	}
	return nil
}

const causeTag = `has a YAML tag, as it starts with "!"`

// misreading says how YAML's reading of a Secret's value may differ from what is written, and from which strictness
// on that is refused. cause is empty if it does not differ.
func (w sourceText) misreading(value *yaml.Node, isBase64, isAliased bool) (cause string, _ strictness) {
	// Enough to see past the blanks between a value and a comment.
	const slack = 256
	written := w.lineFrom(value, len(value.Value)+slack)
	rest, onOneLine := strings.CutPrefix(written, value.Value)
	comment, hasComment := strings.CutPrefix(strings.TrimLeft(rest, " \t"), "#")
	// People put a blank after the # of a comment.
	meantAsComment := comment == "" || comment[0] == ' '
	byLoss := func(intended bool) strictness {
		switch {
		case intended:
			return valueAmbiguous
		case isEmpty(value):
			return valueLost
		}
		return valueTruncated
	}
	switch {
	case value.Kind == yaml.AliasNode:
		return `is a YAML alias, as it starts with "*"`, valueAmbiguous
	case value.Anchor != "":
		return `has a YAML anchor, as it starts with "&"`, byLoss(isAliased)
	case strings.HasPrefix(written, "!"):
		return causeTag, byLoss(value.Style&yaml.TaggedStyle != 0)
	case value.Kind != yaml.ScalarNode:
		return "is a YAML list or mapping, and not text", valueAmbiguous
	case value.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 && value.Value == "":
		return `is an empty YAML block, as it starts with "|" or ">"`, valueAmbiguous
	case value.Style != 0:
		return "", 0
	case hasComment && isEmpty(value):
		return `is a YAML comment, as it starts with "#"`, byLoss(meantAsComment)
	case hasComment && onOneLine && !isBase64:
		return `ends at " #", which starts a YAML comment`, byLoss(meantAsComment)
	case !onOneLine:
		return "goes on in the next line, which YAML joins to it with a space", valueAmbiguous
	}
	return "", 0
}

// CheckSecretValues refuses a Secret unless each of its values is text that is read exactly as it is written. It is
// for a Secret that is about to be sealed, whose values nobody can inspect afterwards. It therefore also refuses
// valid YAML that could be a password without quotes.
func (d Document) CheckSecretValues() error {
	if root := d.root(); root != nil && d.text != nil {
		if err := newSourceText(d.File, d.text).checkSecret(root, valueAmbiguous, nil); err != nil {
			return err
		}
	}
	for _, field := range secretFields {
		pairs, _ := d.Object[field].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			cause := "is not text"
			switch pairs[key].(type) {
			case string:
				continue
			case nil:
				cause = `is missing, or is a word that YAML reads as null (write "" for an empty value)`
			case bool:
				cause = "is a word that YAML reads as true or false"
			case int64, float64:
				cause = "is read as a number"
			}
			return sourceText{file: d.File}.needsQuotes(d.PositionOf(field+"["+key+"]").Line, &yaml.Node{Value: key}, cause)
		}
	}
	return nil
}
