package redact

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/axle-hub/axle/apis/field"
)

// maxExcerptBytes bounds the excerpt of a message that quotes a whole file.
const maxExcerptBytes = 1024

// An allowlist matches the fixed phrases in a program's error messages. Programs quote their input in more ways
// than can be listed, so a message is cut down to these phrases and the rest is redacted. It works on text because
// the text is what would be shown, and it never decides how an error is handled.
//
// A pattern may match a name or a path only next to the program's own words. What a pattern captures in a group is
// shown only if it is known to be public.
type allowlist func() *regexp.Regexp

// newAllowlist takes patterns, one on each line. They are compiled on first use, so the agent never pays for them.
func newAllowlist(patterns ...string) allowlist {
	return sync.OnceValue(func() *regexp.Regexp {
		lines := strings.FieldsFunc(strings.Join(patterns, "\n"), func(r rune) bool { return r == '\n' })
		known := regexp.MustCompile(strings.Join(lines, "|"))
		known.Longest()
		return known
	})
}

// excerpt returns the allowed phrases of a message on one line, with Placeholder for each stretch between them. A
// captured group must occur in one of the public texts.
func (p allowlist) excerpt(message string, public ...string) string {
	message = strings.Join(strings.Fields(message), " ")
	var out strings.Builder
	end := 0
	skipTo := func(next int) {
		gap := message[end:next]
		if len(gap) <= len(": - ") && strings.Trim(gap, ":;,.- ") == "" {
			out.WriteString(gap)
			return
		}
		if strings.HasPrefix(gap, ":") {
			out.WriteString(":")
		}
		out.WriteString(" " + Placeholder + " ")
	}
	for _, match := range p().FindAllStringSubmatchIndex(message, -1) {
		if out.Len()+match[1]-match[0] > maxExcerptBytes {
			break
		}
		if capturesArePublic(message, match[2:], public) {
			skipTo(match[0])
			out.WriteString(message[match[0]:match[1]])
			end = match[1]
		}
	}
	skipTo(len(message))
	return strings.Join(strings.Fields(out.String()), " ")
}

func capturesArePublic(message string, groups []int, public []string) bool {
	for i := 0; i < len(groups); i += 2 {
		hasCapture := func(text string) bool { return strings.Contains(text, message[groups[i]:groups[i+1]]) }
		if groups[i] >= 0 && !slices.ContainsFunc(public, hasCapture) {
			return false
		}
	}
	return true
}

// limitPhrases are Axle's own refusals of costly input, which reach the user inside a library's error.
const limitPhrases = `
(?:(?:more|larger|longer|deeper) than |exceeds |past )?the limit of \d+(?: MiB| numbers| levels| times|s\b)?
nests? deeper|holds itself`

// yamlPhrases are the messages of the YAML parsers that quote nothing.
const yamlPhrases = `
yaml: line \d+
(?:did not|could not) find (?:the )?expected (?:key|node content|':'|',' or '[\]}]'|'-' indicator|'!'|<document start>|<stream-start>)
(?:did not|could not) find (?:the )?expected (?:alphabetic or numeric character|whitespace(?: or line break)?|comment or line break)
(?:did not|could not) find (?:the )?expected (?:hexdecimal number|tag URI|'>'|directive name|version number|digit or '\.' character)
did not find URI escaped octet
(?:mapping (?:keys|values)|block sequence entries) are not allowed in this context
found (?:character that cannot start any token|unknown (?:escape character|directive name)|undefined tag handle|incompatible YAML document)
found unexpected (?:end of stream|document indicator|non-alphabetical character|':')
found a tab character (?:that violates indentation|where an indentation space is expected)
found (?:an indentation indicator equal to 0|invalid Unicode character escape code|duplicate %(?:YAML|TAG) directive)
found an incorrect (?:leading|trailing) UTF-8 octet
control characters are not allowed|document contains excessive aliasing|exceeded max depth of \d+
map merge requires map or sequence of maps as the value|!!binary value contains invalid base64 data
unknown anchor|value contains itself|invalid map key|cannot decode|already defined at line \d+
error converting YAML to JSON|error unmarshaling JSON|invalid character|unexpected end of JSON input
cannot unmarshal (?:!!)?(?:string|str|number|int|float|bool|array|seq|object|map)\b
into Go struct field [\w.]+ of type [\w.*\[\]]+|unknown field`

var yamlAllowlist = newAllowlist(yamlPhrases)

// YAMLProblem returns what a YAML parser says of a text, without its quotations from the text.
func YAMLProblem(message string) string { return yamlAllowlist.excerpt(message) }

// kustomizeID is how Kustomize spells a resource, as in Secret.v1.[noGrp]/db.[noNs].
const kustomizeID = `(?:\w+|\[noKind\])\.(?:v\d\w*|\[noVer\])\.(?:[a-z0-9.-]+|\[noGrp\])/(?:[\w.:-]+|\[noName\])\.(?:[a-z0-9-]+|\[noNs\])`

var kustomizeAllowlist = newAllowlist(yamlPhrases, limitPhrases, kustomizeID, `"`+kustomizeID+`"`, `
(?:accumulating resources from|merging resources from|recursed (?:accumulation of|merging from) path|couldn't make target for path) '[\w./@-]+'
accumulating (?:resources|components)|loading generator plugins|loading KV pairs|loading CRDs|merging (?:config|CRDs|vars|from generator)
trouble configuring builtin \w+|invalid Kustomization|kustomization\.yaml is empty|Failed to read kustomization file
unable to find one of 'kustomization\.yaml', 'kustomization\.yml' or 'Kustomization' in directory '[\w./@-]+'
Found multiple kustomization files|cycle detected|(?:apiVersion|kind) (?:for \w+ )?should be|expected kind (?:!= )?'(?:Component|Kustomization)'
may not add resource with an already registered id|namespace transformation produces ID conflict
does not exist; cannot merge or replace|behavior must be merge or replace|that could accept merge
(?:literal|file) sources|env source files|invalid literal source|expected key=value|illegally repeats the key|must have a name
has invalid utf8 bytes|is not a valid key name|key name or file path contains '='|missing (?:key name|file path)
no resource matches strategic merge patch|(?:no|multiple) matches for (?:Id|selector)|failed to find unique target for patch
unable to parse SM or JSON patch|illegally qualifies as both an SM and JSON patch|patch appears to be empty|unable to find patch target
must specify (?:a target for (?:JSON )?patch|one of patch and path|the target name)|patch and path can't be set at the same time
Multiple Strategic-Merge Patches in one .patches. entry is not allowed to set .patches\.target. field
(?:add|remove|replace|move|copy|test) operation does not apply|doc is missing (?:destination |from )?(?:path|key)(?:: "?/[\w./~-]+"?)?
error in remove for path: '/[\w./~-]+'|testing value /[\w./~-]+ failed|test failed|missing value|Unexpected kind
[Uu]nable to (?:remove nonexistent key|access invalid index)|invalid index referenced|unknown patch strategy
missing (?:metadata\.name|kind|Resource metadata)|wrong [Nn]ode [Kk]ind|expected (?:sequence or mapping node|(?:Scalar|Mapping|Sequence)Node)
considering field '[\w./\[\]-]+' of object|must be a scalar|failed to normalize stringData|illegal base64 data|failed to merge labels
replacements must specify a source and at least one target|target must specify resources to select|nothing selected by
fieldPath .[\w./\[\]=-]+. is missing for replacement source|unable to find (?:or create )?field "[\w./\[\]=-]+" in replacement target
error looking up replacement source|options\.index \d+ is out of bounds|delimiter option can only be used with scalar nodes
unable to find field in structured data|field specified in var|cannot be mapped to a field|not found in corresponding resource
exists in both commonLabels and labels|error parsing regexp|unable to parse requirement|file does not exist|is a folder, not a file`)

// Kustomize returns the fixed phrases of an error of Kustomize, and the files, resources and fields that it names.
// The full message can hold whole resources, patches, literals and lines of env files.
func Kustomize(message string) string { return kustomizeAllowlist.excerpt(message) }

// templatePhrases are those of text/template. Names are captured, and so shown only if a template has them, since
// tpl runs a value as a template.
const templatePhrases = `
(?:template: )?[\w./-]+:\d+:\d+:? executing(?: "[\w./-]+")?|(?:parse|execution) error (?:at|in) \([\w./-]+(?::\d+){0,2}\)|template: [\w./-]+:\d+
at <([$.a-zA-Z][.\w]*)(?:>| )|error calling (\w+)|function "(\w+)" not defined|undefined variable "(\$\w+)"
(?:no template "([\w./-]+)"|template "([\w./-]+)" not defined)|can't evaluate field (\w+)|map has no entry for key "(\w+)"
nil pointer evaluating(?: interface \{\}\.(\w+))?|wrong type for value; expected [\w\[\]]+(?: \{\})?; got [\w\[\]]+(?: \{\})?
wrong number of args|invalid value; expected \w+|range can't iterate over|can't give argument to non-function
incompatible types for comparison|invalid type for comparison|index of (?:untyped nil|nil pointer)|index out of range|can't index item
missing value for (?:if|range|with|command)|unclosed (?:action|comment|left paren)|unterminated (?:raw )?quoted string
unexpected (?:EOF|\{\{(?:end|else)\}\})|in operand|bad (?:character|number syntax)|error parsing regexp|illegal base64 data`

const helmPhrases = `
error during tpl function execution|cannot parse template|rendering template has a nested reference
values don't meet the specifications of the schema\(s\) in the following chart\(s\)|type mismatch on [\w-]+
- at '(?:/[\w./~-]+)?'|missing property '[\w.-]+'|missing properties|additional properties|not allowed
got (?:null|boolean|number|string|array|object), want (?:null|boolean|number|integer|string|array|object)
does not match pattern|value must be(?: one of)?|is not valid|(?:min|max)(?:Length|Items|Properties)|\b(?:min|max)imum|'(?:allOf|anyOf|oneOf|not)' failed
cannot load (?:values\.yaml|Chart\.yaml|Chart\.lock|requirements\.yaml)|error reading yaml document|error unpacking subchart
validation: chart\.metadata[.\w]* (?:is required|must be application or library)|validation: chart\.metadata\.\w+|is invalid
Chart\.yaml file is missing|more than one dependency with name or alias|dependenc(?:y|ies) must not contain empty or null nodes`

var (
	// authorsMessage finds the text that a template gives to fail or required, or its format.
	authorsMessage = regexp.MustCompile(`\b(?:fail|required)[\s(]+(?:printf\s+)?(` + templateLiteral + `)|(` + templateLiteral + `)[^"|{}]*\|\s*fail\b`)
	formatVerb     = regexp.MustCompile(`%[-+# 0-9.]*[a-zA-Z]`)
)

const templateLiteral = `"(?:[^"\\\n]|\\.)*"|` + "`[^`]*`"

// authorsPhrases returns patterns for the messages that templates pass to fail and required, without the values
// that they format into them.
func authorsPhrases(templates []string) string {
	var patterns []string
	for _, template := range templates {
		for _, match := range authorsMessage.FindAllStringSubmatch(template, -1) {
			text, _ := strconv.Unquote(match[1] + match[2]) // A template with such a fault does not get as far as failing.
			for _, piece := range formatVerb.Split(strings.ToValidUTF8(text, ""), -1) {
				// A letter or two would also be found in a value.
				if piece = strings.Join(strings.Fields(piece), " "); len(piece) >= minSearchLength {
					patterns = append(patterns, regexp.QuoteMeta(piece))
				}
			}
		}
	}
	return strings.Join(patterns, "\n")
}

// Helm returns the fixed phrases of an error of Helm, and those that the given templates of the chart spell out.
// Nothing from the chart's values is kept, since any value may be meant for a Secret.
func Helm(message string, templates ...string) string {
	return newAllowlist(yamlPhrases, limitPhrases, templatePhrases, helmPhrases, authorsPhrases(templates)).excerpt(message, templates...)
}

// compositionPhrases are those of package render. A resource's name here is its name within the Composition.
const compositionPhrases = `
(?:Composition|step|function|resource|credentials|extra resources|patchSet) "[\w.:/-]+"
(?:patches|transforms|readinessChecks|connectionDetails)\[\d+\]|(?:from|to)FieldPath [\w./\[\]*-]+(?: is required and not set)?
the template's output:\d+|invalid YAML|put it in quotes|has a YAML tag|not a Kubernetes resource|a document has no kind
the map has no such key|it does not match|cannot (?:convert|merge|read the string as \w+)|the number is too large|unknown function
the wildcard matches no existing field|needs (?:an apiVersion and a kind|the annotation [\w./-]+)|not a string|not an object`

// CompositionFailure is Helm for the error of a Composition that may make a Secret of its input.
func CompositionFailure(message string, templates ...string) string {
	return newAllowlist(yamlPhrases, limitPhrases, templatePhrases, compositionPhrases, authorsPhrases(templates)).excerpt(message, templates...)
}

// TextsOf returns the texts in a manifest, among which are a Composition's templates.
func TextsOf(manifest map[string]any) []string {
	var texts []string
	field.Rewrite(manifest, func(_ field.Path, value any) any {
		if text, ok := value.(string); ok {
			texts = append(texts, text)
		}
		return value
	})
	return texts
}
