package folder

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"reflect"
	"strings"
	"text/template"

	"helm.sh/helm/v4/pkg/chart/common"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"github.com/axle-hub/axle/internal/safetemplate"
)

// Limits on rendering one chart.
const (
	maxSteps      = 5_000_000
	maxMadeBytes  = 64 << 20 // all text and lists that templates make
	maxValueBytes = safetemplate.MaxValueBytes
	maxNesting    = 500 // of templates, and of values
	// elementBytes is about what an element of a list or map takes beside its content.
	elementBytes = 16
)

var errValueTooLarge = fmt.Errorf("a value is larger than the limit of %d MiB", maxValueBytes>>20)

// A meter bounds a chart's work. Helm's engine can be neither limited nor interrupted, so the
// templates are rewritten to report to the meter as they run.
type meter struct {
	ctx                context.Context
	steps, made, depth int
}

// install rewrites the templates of a chart and of its dependencies.
func (m *meter) install(c *chart.Chart) error {
	metered := make([]*common.File, len(c.Templates)) // aliases of one chart share the old list
	for i, file := range c.Templates {
		text, err := rewrite(path.Join(c.ChartFullPath(), file.Name), string(file.Data))
		if err != nil {
			return err
		}
		metered[i] = &common.File{Name: file.Name, Data: []byte(text)}
	}
	c.Templates = metered
	for _, sub := range c.Dependencies() {
		if err := m.install(sub); err != nil {
			return err
		}
	}
	return nil
}

// funcs are what rewritten templates call, and guarded forms of the functions that can make much from little.
func (m *meter) funcs() template.FuncMap {
	funcs := safetemplate.GuardedFuncs()
	delete(funcs, "fromJson") // Helm has its own
	funcs[callTakes] = func(v any) (any, error) {
		_, err := m.measure(v)
		return v, err
	}
	funcs[callPrints] = func(v any) (any, error) {
		size, err := m.measure(v)
		return v, cmp.Or(err, m.spend(size))
	}
	funcs[callMade] = func(v any) (any, error) {
		switch value := reflect.ValueOf(v); value.Kind() {
		case reflect.String, reflect.Slice:
			return v, m.spend(value.Len())
		default:
			return v, m.spend(0)
		}
	}
	funcs[callNests] = func(by int) (string, error) {
		if m.depth += by; m.depth > maxNesting {
			return "", fmt.Errorf("templates nest deeper than the limit of %d", maxNesting)
		}
		return "", m.spend(0)
	}
	funcs[callParses] = func(text string) (string, error) { return rewrite("tpl", text) }
	return funcs
}

func (m *meter) spend(bytes int) error {
	if m.steps++; m.steps > maxSteps {
		return fmt.Errorf("the templates take more than the limit of %d steps", maxSteps)
	}
	if m.made += bytes; m.made > maxMadeBytes {
		return fmt.Errorf("the templates make more than the limit of %d MiB", maxMadeBytes>>20)
	}
	return context.Cause(m.ctx)
}

// measure gives a value's size when written out. It refuses one that holds itself, or that holds
// one part so often that writing it out would not end.
func (m *meter) measure(v any) (int, error) {
	size := 0
	var walk func(v reflect.Value, depth int) error
	walk = func(v reflect.Value, depth int) error {
		if v.Kind() == reflect.Interface {
			v = v.Elem()
		}
		if depth > maxNesting {
			return fmt.Errorf("a value holds itself, or nests deeper than the limit of %d", maxNesting)
		}
		switch {
		case v.Kind() == reflect.String:
			size += v.Len()
		case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8:
			// A chart's file, which was counted when it was read.
		case v.Kind() == reflect.Slice, v.Kind() == reflect.Map:
			for key, element := range v.Seq2() {
				size += elementBytes
				if err := cmp.Or(walk(key, depth), walk(element, depth+1)); err != nil {
					return err
				}
			}
		}
		if size > maxValueBytes {
			return errValueTooLarge
		}
		return nil
	}
	err := walk(reflect.ValueOf(v), 0)
	return size, cmp.Or(err, context.Cause(m.ctx))
}

// unmetered takes the meter's calls out of an error, and cuts a long chain of includes.
func unmetered(err error) error {
	text := strings.NewReplacer(" | "+callTakes, "", " | "+callMade, "", " | "+callPrints, "",
		callTakes+" ", "", callParses+" ", "", "error calling "+callTakes+": ", "", "error calling "+callMade+": ", "",
		"error calling "+callPrints+": ", "", "error calling "+callNests+": ", "").Replace(err.Error())
	const keep = 400
	if len(text) > 2*keep {
		text = strings.ToValidUTF8(text[:keep]+" … "+text[len(text)-keep:], "")
	}
	return errors.New(text)
}
