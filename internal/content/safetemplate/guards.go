package safetemplate

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp"
	"strings"

	"github.com/axle-hub/axle/internal/content/formats"
)

// Limits on one call.
const (
	maxWork        = 100_000_000 // comparisons, roughly
	maxRandomBytes = 64 << 10
	maxKeyBytes    = 16 << 10
	maxItems       = maxValueBytes / itemBytes
)

var errTooSlow = errors.New("its arguments are too large to finish within the time limit")

// arguments are a call's, with a variadic tail as one slice.
type arguments []any

func (a arguments) number(i int) float64 { return float64(reflect.ValueOf(a[i]).Int()) }
func (a arguments) text(i int) string    { return reflect.ValueOf(a[i]).String() }
func (a arguments) bytes(i int) float64  { return float64(len(a.text(i))) }

func (a arguments) items(i int) float64 {
	if v := reflect.ValueOf(a[i]); v.Kind() == reflect.Slice {
		return float64(v.Len())
	}
	return 1
}

func (a arguments) count(i int, substring string) float64 {
	return float64(strings.Count(a.text(i), substring))
}

func checkSize[N int | float64](bytes N) error {
	if bytes > maxValueBytes {
		return errTooLarge
	}
	return nil
}

// guards refuse, before it is made, a call that would cost far more than its arguments' size.
var guards = func() map[string]func(arguments) error {
	all := map[string]func(arguments) error{}
	add := func(names string, guard func(arguments) error) {
		for name := range strings.FieldsSeq(names) {
			all[name] = guard
		}
	}
	add("repeat", func(a arguments) error { return checkSize(a.number(0) * a.bytes(1)) })
	add("indent nindent", func(a arguments) error { return checkSize(a.number(0) * (1 + a.count(1, "\n"))) })
	add("replace", func(a arguments) error { return checkSize(a.count(2, a.text(0)) * a.bytes(1)) })
	add("wrapWith", func(a arguments) error { return checkSize(2 * a.bytes(2) / max(a.number(0), 1) * a.bytes(1)) })
	add("join", func(a arguments) error { return checkSize(a.items(1) * a.bytes(0)) })
	add("split splitList", func(a arguments) error { return checkSize(itemBytes * a.count(1, a.text(0))) })
	add("splitn", func(a arguments) error { return checkSize(itemBytes * a.count(2, a.text(0))) })
	add("fromJson mustFromJson", func(a arguments) error { return checkSize(itemBytes * a.count(0, ",")) })
	add("until", func(a arguments) error { return checkSequence(0, 1, a.number(0)) })
	add("untilStep", func(a arguments) error { return checkSequence(a.number(0), a.number(2), a.number(1)) })
	add("seq", func(a arguments) error { return checkSequence(seqRange(a)) })
	add("printf", guardPrintf)
	add("dict", func(a arguments) error { return checkSize(printedKeys(a).size) })
	add("keys", guardKeys)
	add(strings.Join(mergers, " "), guardMerge)
	add("uniq mustUniq", func(a arguments) error { return checkWork(a.items(0) * float64(sizeOf(a[0])) / 4) })
	add("randAlphaNum randAlpha randAscii randNumeric randBytes", func(a arguments) error {
		if a.number(0) > maxRandomBytes {
			return fmt.Errorf("asks for more than the limit of %d characters", maxRandomBytes)
		}
		return nil
	})
	add("regexMatch mustRegexMatch regexFind mustRegexFind", guardRegexp)
	add("regexFindAll mustRegexFindAll regexSplit mustRegexSplit", func(a arguments) error {
		return errors.Join(guardRegexp(a), checkSize(a.bytes(1)*itemBytes/2))
	})
	add("regexReplaceAll mustRegexReplaceAll regexReplaceAllLiteral mustRegexReplaceAllLiteral", guardReplaceAll)
	add("genPrivateKey", func(a arguments) error {
		if a.text(0) == "dsa" {
			return errors.New("a DSA key takes longer than the time limit; use rsa, ecdsa or ed25519")
		}
		return nil
	})
	add("buildCustomCert genCAWithKey genSelfSignedCertWithKey genSignedCertWithKey", func(a arguments) error {
		if len(a.text(len(a)-1)) > maxKeyBytes {
			return errTooSlow
		}
		return nil
	})
	return all
}()

func checkWork(work float64) error {
	if work > maxWork {
		return errTooSlow
	}
	return nil
}

func checkSequence(start, step, stop float64) error {
	// Near the ends of int, sprig's counter would wrap round and never arrive.
	huge := max(math.Abs(start), math.Abs(step), math.Abs(stop)) > 1<<53
	if huge || sequenceLength(start, step, stop) > maxItems {
		return fmt.Errorf("makes a list of more than the limit of %d numbers", maxItems)
	}
	return nil
}

func sequenceLength(start, step, stop float64) float64 {
	return math.Abs(stop-start) / max(math.Abs(step), 1)
}

func seqRange(a arguments) (start, step, stop float64) {
	switch n, _ := a[0].([]int); len(n) {
	case 1:
		return 1, 1, float64(n[0])
	case 2:
		return float64(n[0]), 1, float64(n[1])
	case 3:
		return float64(n[0]), float64(n[1]), float64(n[2])
	}
	return 0, 1, 0
}

func guardPrintf(a arguments) error {
	operands, _ := a[1].([]any)
	if !formats.Parse(a.text(0)).Fits(maxValueBytes, sizeOf, operands...) {
		return errTooLarge
	}
	return nil
}

// printedKeys measures the keys of a call of dict that are not strings, which it prints.
func printedKeys(a arguments) (e measurement) {
	pairs, _ := a[0].([]any)
	for i := 0; i < len(pairs) && !e.overLimit(); i += 2 {
		if _, isText := pairs[i].(string); !isText {
			e.add(pairs[i], 0)
		}
	}
	return e
}

// guardMerge replaces the sources of a merge by copies. If they shared maps with the destination, it could end up
// holding itself.
func guardMerge(a arguments) error {
	sources, _ := a[1].([]map[string]any)
	if err := checkSize(sizeOf(sources)); err != nil {
		return err
	}
	for i, source := range sources {
		sources[i] = copyMaps(source)
	}
	return nil
}

// copyMaps also copies maps of a named type, such as Helm's Values.
func copyMaps(source map[string]any) map[string]any {
	source = maps.Clone(source)
	plain := reflect.TypeOf(source)
	for key, field := range source {
		if v := reflect.ValueOf(field); v.Kind() == reflect.Map && v.CanConvert(plain) {
			child, _ := reflect.TypeAssert[map[string]any](v.Convert(plain))
			source[key] = reflect.ValueOf(copyMaps(child)).Convert(v.Type()).Interface()
		}
	}
	return source
}

func guardKeys(a arguments) error {
	dicts, _ := a[0].([]map[string]any)
	total := 0
	for _, dict := range dicts {
		total += len(dict) * itemBytes
	}
	return checkSize(total)
}

func guardRegexp(a arguments) error {
	bytes, instructions := regexpSize(a.text(0))
	if bytes > maxAllocatedBytes {
		return fmt.Errorf("the pattern takes more than the limit of %d MiB", maxAllocatedBytes>>20)
	}
	return checkWork(instructions * a.bytes(1))
}

// guardReplaceAll counts the matches, unless the result would fit even if every position matched.
func guardReplaceAll(a arguments) error {
	copies := a.count(2, "$") * a.bytes(1) // each reference repeats at most the match
	if err := guardRegexp(a); err != nil || checkSize((1+a.bytes(1))*a.bytes(2)+copies) == nil {
		return err
	}
	re, err := regexp.Compile(a.text(0))
	if err != nil {
		return nil // the function itself reports it
	}
	each, references, made := a.bytes(2), a.count(2, "$"), 0.0
	re.ReplaceAllStringFunc(a.text(1), func(match string) string {
		made += each + references*float64(len(match))
		return ""
	})
	return checkSize(made)
}
