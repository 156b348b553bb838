package safetemplate

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"text/template"

	"github.com/axle-hub/axle/internal/content/text"
)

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
