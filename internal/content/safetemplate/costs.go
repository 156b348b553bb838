package safetemplate

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strings"
)

// A cost estimates how many bytes a function allocates, garbage included, so that the meter can be charged before
// the call is made. A test checks each function against its cost.
type cost struct {
	// These are for each byte of the arguments' text, each byte that may be escaped, and each item of their lists and maps.
	perByte, perEscape, perItem int
	// more, if set, adds what does not follow from those.
	more func(arguments) float64
}

// defaultCost is for a function that is neither shallow nor in costs.
var defaultCost = cost{perByte: 2, perItem: 96}

// Bytes that one value takes while it is parsed.
const (
	jsonValueBytes = 192
	yamlValueBytes = 320
)

var costs = func() map[string]cost {
	all := map[string]cost{}
	add := func(names string, c cost) {
		for name := range strings.FieldsSeq(names) {
			all[name] = c
			all["must"+strings.ToUpper(name[:1])+name[1:]] = c
		}
	}
	add("contains hasPrefix hasSuffix trim trimAll trimall trimPrefix trimSuffix trunc substr has deepEqual", cost{})
	add("quote toJson toRawJson toPrettyJson html js urlquery printf", cost{perByte: 4, perEscape: 32, perItem: 160})
	add("toYaml", cost{perByte: 8, perEscape: 16, perItem: 1800})
	add(`upper lower title untitle swapcase camelcase snakecase kebabcase shuffle nospace initials wrap wrapWith regexQuoteMeta
		encryptAES urlParse urlJoin date`, cost{perByte: 12, perItem: 96})
	add("dateInZone date_in_zone htmlDateInZone", cost{perByte: 12, perItem: 96, more: func(arguments) float64 { return 8 << 10 }}) // the zone's table
	add("randAlphaNum randAlpha randAscii randNumeric", cost{more: func(a arguments) float64 { return 256 * max(a.number(0), 0) }})
	// These quote an argument that they cannot parse in an error, even if they then drop the error.
	add(`int int64 float64 add add1 sub mul div mod max min biggest addf add1f subf maxf minf ceil floor round toDate`,
		cost{perByte: 12, perEscape: 48, perItem: 256})
	// A product of exact decimals grows with each factor.
	add("mulf divf", cost{perByte: 12, perEscape: 48, perItem: 256, more: func(a arguments) float64 { return 256 * a.items(1) * a.items(1) }})
	add("deepCopy", cost{perItem: 400})
	add("merge mergeOverwrite", cost{perItem: 160})
	add("until", cost{more: func(a arguments) float64 { return 32 * sequenceLength(0, 1, a.number(0)) }})
	add("untilStep", cost{more: func(a arguments) float64 { return 32 * sequenceLength(a.number(0), a.number(2), a.number(1)) }})
	add("seq", cost{more: func(a arguments) float64 { return 128 * sequenceLength(seqRange(a)) }})
	add("split", cost{more: func(a arguments) float64 { return 128 * a.count(1, a.text(0)) }})
	add("splitn", cost{more: func(a arguments) float64 { return 128 * a.count(2, a.text(0)) }})
	add("fromJson", cost{perByte: 4, more: func(a arguments) float64 { return jsonValueBytes * float64(valuesIn(a.text(0))) }})
	add("fromYaml", cost{perByte: 8, more: func(a arguments) float64 { return yamlValueBytes * float64(yamlValuesIn(a.text(0))) }})
	add("regexMatch regexFind", cost{more: regexpCost})
	add("regexFindAll regexSplit", cost{more: func(a arguments) float64 { return regexpCost(a) + 96*a.bytes(1) }})
	add("regexReplaceAll regexReplaceAllLiteral", cost{perByte: 8, more: regexpCost})
	return all
}()

func (c cost) of(args arguments, e measurement) float64 {
	bytes := float64(c.perByte*e.text + c.perEscape*e.escapes + c.perItem*e.items)
	if c.more != nil {
		bytes += c.more(args)
	}
	return bytes
}

// valuesIn estimates the number of values in JSON or YAML text. It returns at least half the true number.
func valuesIn(text string) (n int) {
	for i := range len(text) {
		switch text[i] {
		case ',', '[', '{':
			n++
		case ':', '-', '?':
			if i+1 == len(text) || text[i+1] <= ' ' || text[i+1] >= 0xc2 { // Unicode has further line breaks
				n++
			}
		}
	}
	return n
}

var anchor = regexp.MustCompile(`&([\w-]+)`)

// yamlValuesIn adds what aliases could repeat, up to where the parser refuses them.
func yamlValuesIn(text string) int {
	const mostTimes, mostRepeated = 100, 1_200_000
	n := valuesIn(text) + 2*strings.Count(text, "{") // A mapping costs more.
	anchors := anchor.FindAllStringSubmatch(text, mostTimes)
	if len(anchors) == mostTimes || slices.ContainsFunc(anchors, func(m []string) bool { return strings.Contains(text, "*"+m[1]) }) {
		// An alias at most doubles what came before, and what it repeats is not parsed again.
		times := min(1<<min(strings.Count(text, "*"), 7), mostTimes)
		return n + min(n*times, mostRepeated)/2
	}
	return n
}

func regexpCost(a arguments) float64 {
	bytes, _ := regexpSize(a.text(0))
	return bytes
}

// regexpSize says how many bytes it takes to compile and run a pattern, and how many instructions
// that makes. It stops counting past what a template may allocate.
func regexpSize(pattern string) (bytes, instructions float64) {
	// A class such as \pL is a table of a thousand ranges.
	bytes = float64(256*len(pattern) + 16_000*(strings.Count(pattern, `\p`)+strings.Count(pattern, `\P`)))
	if bytes > maxAllocatedBytes/4 {
		return math.Inf(1), math.Inf(1)
	}
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return bytes, 0 // the function itself reports that
	}
	var add func(re *syntax.Regexp, times float64)
	add = func(re *syntax.Regexp, times float64) {
		if re.Op == syntax.OpRepeat {
			times *= float64(max(re.Min, re.Max, 1))
		}
		if instructions += times; re.Op == syntax.OpLiteral {
			instructions += times * float64(len(re.Rune)-1)
		}
		bytes += times * float64(8*len(re.Rune))
		for _, sub := range re.Sub {
			add(sub, times)
		}
	}
	add(re, 1)
	// Each instruction may be a thread with its own copy of the groups.
	return 2*bytes + instructions*float64(256+16*re.MaxCap()), instructions
}
