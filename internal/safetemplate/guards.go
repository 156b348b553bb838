package safetemplate

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"regexp/syntax"
	"strings"

	"github.com/axle-hub/axle/internal/formats"
)

// Limits on one call.
const (
	maxWork        = 100_000_000 // comparisons, roughly
	maxRandomBytes = 64 << 10
	maxKeyBytes    = 16 << 10
	maxItems       = MaxValueBytes / itemBytes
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

func within[N int | float64](bytes N) error {
	if bytes > MaxValueBytes {
		return ErrTooLarge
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
	add("repeat", func(a arguments) error { return within(a.number(0) * a.bytes(1)) })
	add("indent nindent", func(a arguments) error { return within(a.number(0) * (1 + a.count(1, "\n"))) })
	add("replace", func(a arguments) error { return within(a.count(2, a.text(0)) * a.bytes(1)) })
	add("wrapWith", func(a arguments) error { return within(2 * a.bytes(2) / max(a.number(0), 1) * a.bytes(1)) })
	add("join", func(a arguments) error { return within(a.items(1) * a.bytes(0)) })
	add("split splitList", func(a arguments) error { return within(itemBytes * a.count(1, a.text(0))) })
	add("splitn", func(a arguments) error { return within(itemBytes * a.count(2, a.text(0))) })
	add("fromJson mustFromJson", func(a arguments) error { return within(itemBytes * a.count(0, ",")) })
	add("until", func(a arguments) error { return sequence(0, 1, a.number(0)) })
	add("untilStep", func(a arguments) error { return sequence(a.number(0), a.number(2), a.number(1)) })
	add("seq", guardSeq)
	add("printf", guardPrintf)
	add("dict", guardDict)
	add("keys", guardKeys)
	add(strings.Join(mergers, " "), guardMerge)
	add("uniq mustUniq", func(a arguments) error { return affordable(a.items(0) * float64(sizeOf(a[0])) / 4) })
	add("randAlphaNum randAlpha randAscii randNumeric randBytes", func(a arguments) error {
		if a.number(0) > maxRandomBytes {
			return fmt.Errorf("asks for more than the limit of %d characters", maxRandomBytes)
		}
		return nil
	})
	add("regexMatch mustRegexMatch regexFind mustRegexFind", guardRegexp)
	add("regexFindAll mustRegexFindAll regexSplit mustRegexSplit", func(a arguments) error {
		return errors.Join(guardRegexp(a), within(a.bytes(1)*itemBytes/2))
	})
	add("regexReplaceAll mustRegexReplaceAll regexReplaceAllLiteral mustRegexReplaceAllLiteral", func(a arguments) error {
		// At worst every position matches. Few do in practice, so the bound is generous.
		return errors.Join(guardRegexp(a), within((1+a.bytes(1))*a.bytes(2)/8))
	})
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

func affordable(work float64) error {
	if work > maxWork {
		return errTooSlow
	}
	return nil
}

func sequence(start, step, stop float64) error {
	// Near the ends of int, sprig's counter would wrap round and never arrive.
	huge := max(math.Abs(start), math.Abs(step), math.Abs(stop)) > 1<<53
	if huge || math.Abs(stop-start)/max(math.Abs(step), 1) > maxItems {
		return fmt.Errorf("makes a list of more than the limit of %d numbers", maxItems)
	}
	return nil
}

func guardSeq(a arguments) error {
	switch n, _ := a[0].([]int); len(n) {
	case 1:
		return sequence(1, 1, float64(n[0]))
	case 2:
		return sequence(float64(n[0]), 1, float64(n[1]))
	case 3:
		return sequence(float64(n[0]), float64(n[1]), float64(n[2]))
	}
	return nil
}

func guardPrintf(a arguments) error {
	operands, _ := a[1].([]any)
	if !formats.Parse(a.text(0)).Fits(MaxValueBytes, sizeOf, operands...) {
		return ErrTooLarge
	}
	return nil
}

// guardDict measures the keys, which dict prints if they are not strings.
func guardDict(a arguments) error {
	pairs, _ := a[0].([]any)
	total := 0
	for i := 0; i < len(pairs) && total <= MaxValueBytes; i += 2 {
		total += sizeOf(pairs[i])
	}
	return within(total)
}

// guardMerge copies the sources: maps shared with the destination could make it hold itself.
func guardMerge(a arguments) error {
	sources, _ := a[1].([]map[string]any)
	if err := within(sizeOf(sources)); err != nil {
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
	return within(total)
}

func guardRegexp(a arguments) error {
	if a.bytes(0)*a.bytes(1) < maxWork/1000 { // counted repetition multiplies a pattern by at most 1000
		return nil
	}
	re, err := syntax.Parse(a.text(0), syntax.Perl)
	if err != nil {
		return err
	}
	program, err := syntax.Compile(re.Simplify())
	if err != nil {
		return err
	}
	return affordable(float64(len(program.Inst)) * a.bytes(1))
}
