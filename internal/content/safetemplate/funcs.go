package safetemplate

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"go.yaml.in/yaml/v3"
)

var mergers = []string{"merge", "mustMerge", "mergeOverwrite", "mustMergeOverwrite"}

var mutators = append([]string{"set", "unset"}, mergers...)

// shallow functions neither print nor copy what their arguments hold, so they may be given values of any size.
var shallow = []string{
	"get", "set", "unset", "hasKey", "dig", "pluck", "pick", "omit", "keys", "values", "dict",
	"list", "tuple", "append", "mustAppend", "push", "mustPush", "prepend", "mustPrepend", "first", "mustFirst", "last", "mustLast",
	"default", "empty", "coalesce", "ternary", "all", "any", "kindOf", "kindIs", "typeOf", "typeIs", "typeIsLike",
}

// selectors are the shallow functions that return an existing value, and so allocate nothing.
var selectors = []string{"get", "set", "unset", "dig", "first", "mustFirst", "last", "mustLast", "default", "coalesce", "ternary"}

var standardFuncs = sync.OnceValue(func() template.FuncMap {
	funcs := sprig.TxtFuncMap()
	for _, name := range []string{"env", "expandenv", "getHostByName"} {
		delete(funcs, name)
	}
	maps.Copy(funcs, template.FuncMap{
		// Each runner has its own.
		"include": func(string, any) (string, error) { return "", errors.ErrUnsupported },
		// Go's own functions that allocate, named here so that they are wrapped.
		"print": fmt.Sprint, "printf": fmt.Sprintf, "println": fmt.Sprintln,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
		// Sprig leaves these in random order, and every render would then be a change.
		"keys": sortedKeys, "values": sortedValues,
	})
	for _, name := range integerFuncs {
		funcs[name] = withFractionsAsZero(funcs[name])
	}
	return funcs
})

func sortedKeys(dicts ...map[string]any) []string {
	keys := []string{}
	for _, dict := range dicts {
		keys = append(keys, slices.Sorted(maps.Keys(dict))...)
	}
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := make([]any, 0, len(dict))
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

// GuardedFuncs returns the functions that can cost far more than their arguments' size, each behind its guard, and
// those whose results differ from sprig's. They are for an engine that this package does not run, such as Helm's.
func GuardedFuncs() template.FuncMap {
	funcs := template.FuncMap{"values": sortedValues}
	for _, name := range integerFuncs {
		funcs[name] = standardFuncs()[name]
	}
	for name, guard := range guards {
		funcs[name] = intercept(standardFuncs()[name], guard, func(arguments, any) error { return nil })
	}
	return funcs
}

// intercept returns a function with the signature of f that calls before, f and after. It refuses a call by
// panicking, which text/template turns into an error with the function's name and position.
func intercept(f any, before func(arguments) error, after func(args arguments, result any) error) any {
	fn := reflect.ValueOf(f)
	call := fn.Call
	if fn.Type().IsVariadic() {
		call = fn.CallSlice
	}
	return reflect.MakeFunc(fn.Type(), func(in []reflect.Value) []reflect.Value {
		args := make(arguments, len(in))
		for i, arg := range in {
			args[i] = arg.Interface()
		}
		if err := before(args); err != nil {
			panic(err)
		}
		out := call(in)
		if err := after(args, out[0].Interface()); err != nil {
			panic(err)
		}
		return out
	}).Interface()
}

// wrap returns f with its guard in front, and with the cost of its arguments and its result charged to the meter.
func (m *meter) wrap(name string, f any, accessor bool) any {
	guard, isShallow, picks := guards[name], slices.Contains(shallow, name), slices.Contains(selectors, name)
	price, known := costs[name]
	if !known {
		price = defaultCost
	}
	variadic := reflect.TypeOf(f).IsVariadic()
	before := func(args arguments) error {
		e := measurement{countEscapes: price.perEscape > 0}
		if !isShallow && !accessor {
			for _, arg := range args {
				e.add(arg, 0)
			}
			if e.overLimit() {
				return m.fail(errTooLarge)
			}
			if variadic {
				e.items -= int(args.items(len(args) - 1)) // The enclosing block was charged for the arguments themselves.
			}
		}
		if name == "dict" {
			e = printedKeys(args)
		}
		if guard != nil {
			if err := guard(args); err != nil {
				return m.fail(err)
			}
		}
		return m.allocate(int(min(price.of(args, e), maxAllocatedBytes+1)))
	}
	return intercept(f, before, func(args arguments, result any) error {
		var e measurement
		cost := 0
		switch v := reflect.ValueOf(result); {
		case name == "set":
			e.add(args[2], 0) // the size is endless if the value now holds itself
			cost = mapItemBytes
		case accessor: // it makes a copy
			e.add(result, 0)
			cost = e.size + mapItemBytes/2*e.items
		case !isShallow:
			e.add(result, 0)
			cost = e.size
		case picks:
		case v.Kind() == reflect.Map:
			cost = mapItemBytes * (4 + v.Len())
		case v.Kind() == reflect.Slice:
			cost = 2 * itemBytes * (2 + v.Len())
		}
		if e.overLimit() {
			return m.fail(errTooLarge)
		}
		return m.allocate(cost)
	})
}

// yamlFuncs are the functions that Options.YAML adds.
var yamlFuncs = template.FuncMap{"toYaml": toYAML, "fromYaml": fromYAML}

const maxYAMLBytes = 1 << 20

// boundedText stops indentation from multiplying a text of many lines.
type boundedText struct{ strings.Builder }

func (b *boundedText) Write(p []byte) (int, error) {
	if b.Len()+len(p) > maxValueBytes {
		return 0, errTooLarge
	}
	return b.Builder.Write(p)
}

func toYAML(v any) (string, error) {
	var text boundedText
	encoder := yaml.NewEncoder(&text)
	if err := encoder.Encode(v); err != nil {
		return "", err
	}
	err := encoder.Close()
	return text.String(), err
}

// fromYAML reads YAML 1.2, as function-go-templating does, and not the dialect of Kubernetes.
func fromYAML(text string) (v any, err error) {
	if len(text) > maxYAMLBytes {
		return nil, fmt.Errorf("the text is larger than the limit of %d MiB", maxYAMLBytes>>20)
	}
	err = yaml.Unmarshal([]byte(text), &v)
	return v, err
}
