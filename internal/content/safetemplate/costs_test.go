//go:build integration

// These tests measure real allocations, of up to 256 MiB for one template, and so take seconds.

package safetemplate

import (
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

func allocatedBy(do func()) int {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	do()
	runtime.ReadMemStats(&after)
	return int(after.TotalAlloc - before.TotalAlloc)
}

func TestCostlyTemplatesAreRefusedBeforeTheyAllocate(t *testing.T) {
	const before, atTheLimit = 48 << 20, 2 * maxAllocatedBytes
	recursing := func(body string) string { return `{{ define "a" }}` + body + `{{ end }}{{ include "a" . }}` }
	for _, c := range []struct {
		text string
		most int
	}{
		{`{{ repeat 8000000 "\n" | js }}`, before},
		{`{{ repeat 8000000 "<" | toJson }}`, before},
		{`{{ repeat 8000000 "\xff" | quote }}`, before},
		{`{{ repeat 8000000 "\xff" | int }}`, before},
		{`{{ until 400000 | toYaml }}`, before},
		{`{{ until 400000 | deepCopy }}`, before},
		{`{{ printf "[%s]" (repeat 300000 "{},") | fromYaml }}`, before},
		{`{{ repeat 900000 "[{\"\":" | fromJson }}`, before},
		{`{{ regexMatch (repeat 20000 "\\pL") "" }}`, before},
		{`{{ regexMatch (repeat 3000 "a{1000}") "" }}`, before},
		{`{{ regexFindAll (repeat 5000 "(a)?") "aaa" -1 }}`, before},
		{`{{ regexSplit "" (repeat 100000 "a") -1 | toYaml }}`, before},
		{`{{ regexReplaceAll "" (repeat 1000000 "a") (repeat 60 "b") }}`, before},
		{`{{ mulf` + strings.Repeat(" 1e300", 5000) + ` }}`, before},
		{`x: [{{ repeat 1300000 "{}," }}]`, before},
		{`{{ range 999 }}{{ $_ := seq 50000 }}{{ end }}`, atTheLimit},
		{`{{ $s := repeat 8000000 "a" }}{{ range 999 }}{{ $_ := sha1sum $s }}{{ end }}`, atTheLimit},
		{`{{ $s := repeat 4000000 "a" }}{{ $l := list }}{{ range 999 }}{{ $l = append $l (now.Format $s) }}{{ end }}`, atTheLimit},
		{`{{ define "a" }}{{ range 8000 }}{{ $ }}{{ end }}{{ end }}{{ range 99 }}{{ $_ := include "a" (repeat 999 "a") }}{{ end }}`, atTheLimit},
		{`{{ $l := list }}{{ range 99999 }}{{ $l = append $l . }}{{ end }}`, atTheLimit},
		{recursing(strings.Repeat(`{{$a:=1}}`, 20000) + `{{ include "a" . }}`), atTheLimit},
		{recursing(`{{ list` + strings.Repeat(" 1", 50000) + ` (include "a" .) }}`), atTheLimit},
		{recursing(`{{ include "a" (and 0 "` + strings.Repeat("x", 500000) + `") }}`), atTheLimit},
		{`{{ define "a" }}{{ range . }}{{ include "a" $ }}{{ end }}{{ end }}{{ include "a" (split "" (repeat 20000 "a")) }}`, atTheLimit},
	} {
		compiled, err := Compile("t", c.text, Options{YAML: true})
		if err != nil {
			t.Fatal(err)
		}
		took := allocatedBy(func() { _, err = compiled.Execute(t.Context(), nil) })
		if took > c.most || err == nil || !strings.Contains(err.Error(), "limit") {
			t.Errorf("%.120s: took %d MiB and gave %.200v", c.text, took>>20, err)
		}
	}
}

func TestAFailureDeepInARecursionIsNotCopiedAtEachLevel(t *testing.T) {
	var err error
	took := allocatedBy(func() {
		_, err = execute(t.Context(), `{{ define "a" }}{{ if eq . 300 }}{{ fail (repeat 1000000 "x") }}{{ end }}{{ include "a" (add1 .) }}{{ end }}{{ include "a" 0 }}`)
	})
	if took > 32<<20 || err == nil || !strings.HasSuffix(err.Error(), "xxx") {
		t.Errorf("took %d MiB and gave %.200v", took>>20, err)
	}
}

// awkwardValues are each costly for some function.
func awkwardValues() []any {
	const size, items = 8 << 10, 1000
	values := []any{items, "[" + strings.Repeat(`{"a":{}},`, items) + "1]", strings.Repeat(`{"":`, items) + "1" + strings.Repeat("}", items),
		"- &a [" + strings.Repeat("{},", 90) + "]\n" + strings.Repeat("- *a\n", 90), strings.Repeat(`\pL`, 50), strings.Repeat("a{99}", 50)}
	for _, text := range []string{"a", "<\x01\"'", "\xff", "aB ", "\n", "1", "(a|b)"} {
		values = append(values, strings.Repeat(text, size/len(text)))
	}
	pairs, numbers, mappings := map[string]any{}, []int{}, []any{}
	for i := range items {
		pairs[fmt.Sprint(i)], numbers, mappings = i, append(numbers, items+i), append(mappings, map[string]any{"a": map[string]any{}})
	}
	return append(values, pairs, numbers, mappings)
}

// callsOf gives each value to each parameter that takes it, beside small arguments.
func callsOf(f reflect.Type, values []any) (calls [][]reflect.Value) {
	params := slices.Collect(f.Ins())
	if f.IsVariadic() {
		params[len(params)-1] = params[len(params)-1].Elem()
	}
	for place, param := range params {
		for _, value := range values {
			if !reflect.TypeOf(value).AssignableTo(param) {
				continue
			}
			for _, text := range []string{"a", ""} {
				args := make([]reflect.Value, len(params))
				for i, p := range params {
					args[i] = reflect.Zero(p)
					for _, small := range []any{text, -1, map[string]any{}} {
						if reflect.TypeOf(small).AssignableTo(p) {
							args[i] = reflect.ValueOf(small)
							break
						}
					}
				}
				args[place] = reflect.ValueOf(value)
				calls = append(calls, args)
			}
		}
	}
	return calls
}

func TestEachFunctionPaysForWhatItAllocates(t *testing.T) {
	const slack = 48 << 10 // a buffer that a pool has lost
	funcs, values := maps.Clone(standardFuncs()), awkwardValues()
	maps.Copy(funcs, yamlFuncs)
	for name, f := range funcs {
		// A must function is its plain twin's code. The others are slow on purpose, and take the same memory whatever they are given.
		if strings.HasPrefix(name, "must") || strings.HasPrefix(name, "gen") || slices.Contains([]string{"bcrypt", "htpasswd", "derivePassword"}, name) {
			continue
		}
		for _, args := range callsOf(reflect.TypeOf(f), values) {
			m := &meter{}
			wrapped := reflect.ValueOf(m.wrap(name, f, false))
			call := func() {
				defer func() { _ = recover() }() // a refusal, or an argument of the wrong type
				defer m.release()
				*m = meter{}
				wrapped.Call(args)
			}
			// The first call may fill a pool or a cache.
			if took := allocatedBy(call); took > 2*m.allocated+slack && allocatedBy(call) > 2*m.allocated+slack {
				t.Errorf("%s %.30q took %d KiB, and paid for %d", name, fmt.Sprint(args), took>>10, m.allocated>>10)
				break
			}
		}
	}
}
