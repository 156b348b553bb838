package autoready

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"

	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// Limits on CEL: the cost of one rule, which is the API server's own limit, and the time for all in a step.
const (
	maxCost     = 1_000_000
	maxDuration = 5 * time.Second
)

var celEnv = sync.OnceValues(func() (*cel.Env, error) { return cel.NewEnv(cel.Variable("object", cel.DynType)) })

// rules are CEL expressions by <group>_<version>_<kind>.
type rules struct {
	inline   map[string]cel.Program
	from     value.Path // in the context; may be zero
	compiled *lru.Cache // the context's rules, by expression
}

func compileRules(c step.Checker, inline map[string]string, from string) *rules {
	r := &rules{inline: map[string]cel.Program{}, compiled: lru.New(64)}
	for _, key := range slices.Sorted(maps.Keys(inline)) {
		var err error
		if r.inline[key], err = compileExpression(inline[key]); err != nil {
			c.At("celHealthCheckCustomization["+key+"]").Failf("%v", err)
		}
	}
	if from != "" {
		c.ReadsUnnamedFields()
		r.from = c.Path("celHealthCheckCustomizationFrom", from)
	}
	return r
}

func compileExpression(expression string) (cel.Program, error) {
	env, err := celEnv()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, issues.Err()
	}
	return env.Program(ast, cel.CostLimit(maxCost), cel.InterruptCheckFrequency(100))
}

func (r *rules) empty() bool { return len(r.inline) == 0 && r.from.IsZero() }

// withTimeout limits the time for all rules of a step. Without rules it saves the timer.
func (r *rules) withTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if r.empty() {
		return ctx, func() {}
	}
	return context.WithTimeoutCause(ctx, maxDuration, fmt.Errorf("the CEL rules ran longer than the limit of %s: %w", maxDuration, context.DeadlineExceeded))
}

// evaluate runs the CEL rule for an object's kind. hasRule is false if the kind has none.
func (r *rules) evaluate(ctx context.Context, s *step.State, gvk schema.GroupVersionKind, object map[string]any) (ready, hasRule bool, err error) {
	if r.empty() {
		return false, false, nil
	}
	program, err := r.programFor(s, gvk)
	if program == nil {
		return false, false, err
	}
	out, _, err := program.ContextEval(ctx, map[string]any{"object": object})
	if err != nil {
		return false, true, err
	}
	ready, ok := out.Value().(bool)
	if !ok {
		return false, true, errors.New("the result is not a boolean")
	}
	return ready, true, nil
}

// programFor returns the rule for a kind, or nil. A rule in the input wins over one in the context.
func (r *rules) programFor(s *step.State, gvk schema.GroupVersionKind) (cel.Program, error) {
	key := gvk.Group + "_" + gvk.Version + "_" + gvk.Kind
	spellings := []string{key, strings.ReplaceAll(key, ".", "_")}
	for _, key := range spellings {
		if program, ok := r.inline[key]; ok {
			return program, nil
		}
	}
	if r.from.IsZero() {
		return nil, nil
	}
	found, _, err := r.from.Get(s.Context)
	shared, _ := found.(map[string]any)
	for _, key := range spellings {
		if expression, ok := shared[key].(string); ok {
			return r.compileCached(expression)
		}
	}
	return nil, err
}

func (r *rules) compileCached(expression string) (cel.Program, error) {
	cached, _ := r.compiled.Get(expression)
	if program, ok := cached.(cel.Program); ok {
		return program, nil
	}
	program, err := compileExpression(expression)
	if err == nil {
		r.compiled.Add(expression, program)
	}
	return program, err
}
