// Package autoready is the built-in function-auto-ready. It marks a composed resource as ready by a CEL rule
// (compileRules), by the rule for one of Kubernetes' own kinds (kinds.go), or by its Ready condition.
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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/lru"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Function is function-auto-ready.
var Function = step.Builtin{
	Name:        "function-auto-ready",
	InputGroup:  "autoready.fn.crossplane.io",
	Description: "The `Ready` condition, rules for Kubernetes' own kinds, and CEL rules in `celHealthCheckCustomization`",
	Compile:     compileInput,
}

// compileInput also accepts a step without input.
func compileInput(c step.Checker, raw []byte) step.Func {
	var in struct {
		step.InputHeader
		Rules     map[string]string `json:"celHealthCheckCustomization"`
		RulesFrom string            `json:"celHealthCheckCustomizationFrom"`
		// TTL has no effect: everything that readiness depends on is watched.
		TTL string `json:"ttl"`
	}
	if len(raw) > 0 && !c.Decode(raw, &in) {
		return nil
	}
	rules := compileRules(c, in.Rules, in.RulesFrom)
	return func(ctx context.Context, s *step.State) error {
		ctx, cancel := rules.withTimeout(ctx)
		defer cancel()
		for _, name := range s.Order {
			desired, observed := s.Desired[name], s.Observed[name].Object
			if observed == nil || desired.Ready != "" {
				continue
			}
			gvk := (&unstructured.Unstructured{Object: observed}).GroupVersionKind()
			ready, hasRule, err := rules.evaluate(ctx, s, gvk, observed)
			switch check := standardKinds[gvk.GroupKind()]; {
			case ctx.Err() != nil:
				return fmt.Errorf("resource %q: %w", name, redact.Safe(context.Cause(ctx)))
			case err != nil:
				s.Warn(fmt.Errorf("resource %q: CEL rule: %w", name, redact.EnsureSummary(err)))
				desired.Ready = metav1.ConditionFalse
			case hasRule && !ready:
				desired.Ready = metav1.ConditionFalse
			case hasRule, check != nil && check(observed), value.ConditionStatus(observed, keys.Ready) == "True":
				desired.Ready = metav1.ConditionTrue
			}
		}
		return nil
	}
}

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
	out, _, err := program.ContextEval(ctx, map[string]any{"object": value.Floats(object)})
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
