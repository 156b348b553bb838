package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/axle-hub/axle/internal/trust/redact"
)

// maxProbedBytes is the largest file that is parsed again and again to find the value at fault.
const maxProbedBytes = 256 << 10

var (
	yamlMessage   = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)`)
	unknownAnchor = regexp.MustCompile(`^unknown anchor '([\w-]+)' referenced`)
	keyAndValue   = regexp.MustCompile(`^[ -]*["']?([\w.-]{1,253})["']?:[ \t]+`)
)

// syntaxError gives a parser's error a position and a hint. It leaves out what the parser quoted, since the file
// may hold a Secret. It parses the message, because both YAML libraries report syntax errors only as text.
func syntaxError(file string, text []byte, err error) error {
	match := yamlMessage.FindStringSubmatch(err.Error())
	line, _ := strconv.Atoi(match[1]) // It is 0 if the parser gave none.
	problem := match[2]
	if anchor := unknownAnchor.FindStringSubmatch(problem); anchor != nil {
		return aliasError(file, text, anchor[1])
	}
	if line == 0 {
		if err := valueError(file, text); err != nil {
			return err
		}
	}
	hint := cmp.Or(invisibleCharacterHint(text, line), quotingHint(text, line))
	return &Error{Position{file, line}, fmt.Errorf("invalid YAML: %s%s", redact.YAMLProblem(problem), hint)}
}

// aliasError finds an alias that has no anchor, for which the parser gives no line.
func aliasError(file string, text []byte, name string) error {
	line, key := 0, &yaml.Node{}
	if at := regexp.MustCompile(`(?:([\w.-]+)["']?:[ \t]+|^|[\s\[{,])(\*` + name + `)(?:[^\w-]|$)`).FindSubmatchIndex(text); at != nil {
		line = 1 + bytes.Count(text[:at[4]], []byte("\n"))
		key.Value = string(text[max(at[2], 0):max(at[3], 0)])
	}
	return sourceText{file: file}.needsQuotes(line, key, `is a YAML alias with no anchor, as it starts with "*"`)
}

// valueError finds a value that parses but cannot be decoded, for which the parser gives no line either. It returns
// nil if it finds none.
func valueError(file string, text []byte) error {
	w := sourceText{file: file}
	for _, root := range syntaxOf(text) {
		err := walk(root, nil, func(node, key *yaml.Node) error {
			if node.Kind == yaml.ScalarNode && node.Style&yaml.TaggedStyle != 0 && node.Decode(new(any)) != nil {
				return w.needsQuotes(node.Line, key, `does not fit its YAML tag, which is what follows a "!"`)
			}
			for i := 0; node.Kind == yaml.MappingNode && i < len(node.Content); i += 2 {
				if kind := node.Content[i].Kind; kind == yaml.MappingNode || kind == yaml.SequenceNode {
					return w.needsQuotes(node.Content[i].Line, key, `has a list or a mapping for a key, as "{{" gives`)
				}
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// invisibleCharacterHint names a tab, a non-breaking space or a Markdown fence on a faulty line or the one before
// it.
func invisibleCharacterHint(text []byte, line int) string {
	n := 0
	for content := range bytes.Lines(text) {
		switch n++; {
		case n < line-1:
		case n > max(line, 1):
			return ""
		case bytes.HasPrefix(bytes.TrimLeft(content, " "), []byte("\t")):
			return fmt.Sprintf(" (line %d is indented with a tab)", n)
		case bytes.ContainsRune(content, '\u00a0'):
			return fmt.Sprintf(" (line %d has a non-breaking space)", n)
		case bytes.HasPrefix(content, []byte("```")):
			return fmt.Sprintf(" (line %d is a Markdown fence)", n)
		}
	}
	return ""
}

// quotingHint names the key whose value breaks the file, which parses once that value is left out.
// The parser's line may be off by one.
func quotingHint(text []byte, line int) string {
	if len(text) > maxProbedBytes {
		return ""
	}
	lines := slices.Collect(bytes.Lines(text))
	for n := max(line-1, 1); n <= min(line+1, len(lines)); n++ {
		m := keyAndValue.FindSubmatch(lines[n-1])
		if m == nil {
			continue
		}
		before := bytes.Join(lines[:n-1], nil)
		if parses(slices.Concat(before, m[0])) && !parses(slices.Concat(before, lines[n-1])) {
			return fmt.Sprintf(" (does the value of %s on line %d need quotes?)", m[1], n)
		}
	}
	return ""
}

func parses(text []byte) bool {
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		if err := decoder.Decode(&yaml.Node{}); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}
