// Package safetemplate runs users' Go templates, with sprig, inside the hub. A template cannot reach the
// environment, files or the network, and its time, memory and stack are bounded. Every limit on a template is in
// this package.
//
// Start at Compile and Execute in template.go. Compile rewrites the template to report its loops and calls
// (instrument.go), and each run counts those in a meter (meter.go). Each function is wrapped (funcs.go): a guard
// refuses a call that is too large by itself (guards.go), and the meter is charged the call's estimated cost
// (costs.go).
//
// Helm's engine cannot be instrumented. Charts get only the guards, through GuardedFuncs, and run in a child
// process.
package safetemplate

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"text/template"
	"time"

	"github.com/axle-hub/axle/internal/content/text"
)

// Limits on one template and one run of it.
const (
	maxSourceBytes = 1 << 20
	// maxValueBytes bounds the output, and every value that is printed or passed to a function.
	maxValueBytes = 8 << 20
	maxDuration   = 5 * time.Second

	maxAllocatedBytes = 128 << 20 // garbage included
	smallRunBytes     = 4 << 20
	maxIterations     = 1_000_000 // of loops, and calls of templates
	maxStack          = 5000      // nested blocks, across all templates that are running
	maxValueDepth     = 100
	maxErrorBytes     = 4 << 10
	// maxOutputValues bounds what it costs to parse the output.
	maxOutputValues = 250_000
)

// ErrTimeLimit is the one limit that depends on the machine's load, and not on the template alone.
var ErrTimeLimit = fmt.Errorf("the template ran longer than the limit of %s: %w", maxDuration, context.DeadlineExceeded)

// ErrQueued is ErrTimeLimit for a run that spent some of its time waiting for other large ones.
var ErrQueued = fmt.Errorf("after waiting for other large templates, %w", ErrTimeLimit)

// Options adapt the language. The zero value is Go's templates with sprig and include.
type Options struct {
	// Left and Right are the delimiters. Empty ones are Go's.
	Left, Right string
	// Options are those of text/template, such as missingkey=error.
	Options []string
	// YAML adds the functions toYaml and fromYaml.
	YAML bool
	// Funcs are further functions. Their arguments and results are measured.
	Funcs template.FuncMap
	// Accessors are functions that only pick from their arguments, so only their results are measured.
	Accessors template.FuncMap
}

// A Template is compiled, and safe for concurrent use.
type Template struct {
	parsed    *template.Template
	called    template.FuncMap
	accessors template.FuncMap
	runners   sync.Pool
}

// Compile parses a template. Its name appears in errors.
func Compile(name, text string, o Options) (*Template, error) {
	if len(text) > maxSourceBytes {
		return nil, fmt.Errorf("the template is larger than the limit of %d MiB", maxSourceBytes>>20)
	}
	known := []string{"missingkey=default", "missingkey=invalid", "missingkey=zero", "missingkey=error"}
	for _, option := range o.Options {
		if !slices.Contains(known, option) {
			return nil, fmt.Errorf("the option %q is not one of %s", option, strings.Join(known, ", "))
		}
	}
	funcs := maps.Clone(standardFuncs())
	if o.YAML {
		maps.Copy(funcs, yamlFuncs)
	}
	maps.Copy(funcs, o.Funcs)
	maps.Copy(funcs, o.Accessors)
	parsed, err := template.New(name).Delims(o.Left, o.Right).Option(o.Options...).Funcs(funcs).Parse(text)
	if err != nil {
		return nil, err
	}
	t := &Template{parsed: parsed, called: template.FuncMap{}, accessors: o.Accessors}
	for _, defined := range parsed.Templates() {
		err := instrument(defined.Tree, func(function string) {
			if f, ok := funcs[function]; ok {
				t.called[function] = f
			}
		})
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// Mutates reports whether the template may change its data.
func (t *Template) Mutates() bool {
	return slices.ContainsFunc(mutators, func(name string) bool { return t.called[name] != nil })
}

// A TimeBudget lets several runs, one after another, share one time limit. The zero value is unused.
type TimeBudget struct{ spent time.Duration }

// Execute runs the template with a time limit of its own. After an error, data may still be in use for a while.
func (t *Template) Execute(ctx context.Context, data any) ([]byte, error) {
	return t.ExecuteWithin(ctx, &TimeBudget{}, data)
}

// ExecuteWithin is Execute with the time that is left in budget.
func (t *Template) ExecuteWithin(ctx context.Context, budget *TimeBudget, data any) ([]byte, error) {
	start := time.Now()
	ctx, cancel := context.WithTimeoutCause(ctx, maxDuration-budget.spent, ErrTimeLimit)
	defer cancel()
	out, err := t.run(ctx, data)
	budget.spent += time.Since(start)
	return out, err
}

// run runs the template until it ends, passes a limit of its meter, or ctx is done.
func (t *Template) run(ctx context.Context, data any) ([]byte, error) {
	r, _ := t.runners.Get().(*runner)
	if r == nil {
		var err error
		if r, err = t.newRunner(); err != nil {
			return nil, err
		}
	}
	queued := new(atomic.Bool)
	r.meter = meter{stop: ctx.Done(), queued: queued}
	stopped := func() error {
		if errors.Is(context.Cause(ctx), ErrTimeLimit) && queued.Load() {
			return ErrQueued
		}
		return context.Cause(ctx)
	}
	out := &output{meter: &r.meter}
	done := make(chan error, 1)
	// One call, such as a key's generation, cannot be interrupted. The caller does not wait for it.
	go func() {
		var err error
		defer func() {
			if p := recover(); p != nil {
				err = fmt.Errorf("the template failed: %v", p)
			}
			r.release()
			done <- err
		}()
		err = r.template.Execute(out, data)
	}()
	select {
	case <-ctx.Done():
		return nil, stopped()
	case err := <-done:
		t.runners.Put(r)
		if ctx.Err() != nil {
			return nil, stopped()
		}
		if err != nil {
			return nil, parseExecError(t.parsed.Name(), err)
		}
		if len(out.text) > maxOutputValues && valuesIn(string(out.text)) > maxOutputValues {
			return nil, fmt.Errorf("the template prints more than the limit of %d values", maxOutputValues)
		}
		return out.text, nil
	}
}

// A runner is a copy of the template whose functions report to one meter.
type runner struct {
	meter
	template *template.Template
}

func (t *Template) newRunner() (*runner, error) {
	clone, err := t.parsed.Clone()
	if err != nil {
		return nil, err
	}
	r := &runner{template: clone}
	funcs := template.FuncMap{checkFunc: r.checkValue, madeFunc: r.chargeResult, rangedFunc: r.chargeRange, "include": r.include}
	for name, f := range t.called {
		if funcs[name] == nil {
			funcs[name] = r.wrap(name, f, t.accessors[name] != nil)
		}
	}
	clone.Funcs(funcs)
	return r, nil
}

func (r *runner) include(name string, data any) (string, error) {
	out := &output{meter: &r.meter}
	if err := r.template.ExecuteTemplate(out, name, data); err != nil {
		if r.exceeded != nil {
			return "", r.exceeded // without a prefix for each level of a recursion
		}
		if message := err.Error(); len(message) > maxErrorBytes {
			// Each level of a recursion would copy a long message.
			return "", errors.New(text.Shorten(message, maxErrorBytes))
		}
		return "", err
	}
	return string(out.text), r.allocate(len(out.text))
}

// An ExecError is a failure at a known position in a running template.
type ExecError struct {
	// Summary is the position and, if it is known, the kind of failure. It quotes no value, whereas Err may.
	Summary string
	Err     error
}

func (e *ExecError) Error() string { return e.Err.Error() }
func (e *ExecError) Unwrap() error { return e.Err }

var execErrorText = regexp.MustCompile(`^(:\d+:\d+)(?:: executing "[^"]*" at <.*?>(: (?:error calling \w+|nil pointer evaluating|` +
	`map has no entry for key|can't evaluate field|wrong type for value|invalid value|range can't iterate)))?`)

// parseExecError returns an *ExecError, or err itself if that has no position. It parses the message,
// because text/template reports the position and the kind of a failure in no other way.
func parseExecError(templateName string, err error) error {
	prefix := "template: " + templateName
	if rest, ok := strings.CutPrefix(err.Error(), prefix); ok {
		if match := execErrorText.FindStringSubmatch(rest); match != nil {
			return &ExecError{Summary: prefix + match[1] + match[2], Err: err}
		}
	}
	return err
}
