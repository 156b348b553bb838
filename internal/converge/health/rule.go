package health

import (
	"errors"
	"fmt"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/utils/lru"
)

const (
	// costLimit is what Kubernetes allows one validation rule.
	costLimit   = 1_000_000
	maxRuleSize = 16 << 10
	keptRules   = 256
)

var (
	environment = sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(cel.Variable("object", cel.DynType), cel.OptionalTypes(),
			cel.CrossTypeNumericComparisons(true), cel.ParserExpressionSizeLimit(maxRuleSize))
	})
	// compiled is shared by all engines, since a fleet's Objects repeat a few rules.
	compiled = lru.New(keptRules)
)

// Rule is a CEL expression over `object`.
type Rule struct{ program cel.Program }

// Compile returns the rule for an expression, or nil for an empty one.
func Compile(expression string) (*Rule, error) {
	if expression == "" {
		return nil, nil
	}
	if rule, ok := compiled.Get(expression); ok {
		return rule.(*Rule), nil
	}
	env, err := environment()
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(expression)
	if issues.Err() != nil {
		return nil, errors.New(issues.Errors()[0].Message)
	}
	if t := ast.OutputType(); !t.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("it gives a %s, not true or false", t)
	}
	program, err := env.Program(ast, cel.CostLimit(costLimit))
	if err != nil {
		return nil, err
	}
	rule := &Rule{program}
	compiled.Add(expression, rule)
	return rule, nil
}

// Holds evaluates the rule. Reading a field that is not there yet is an error.
func (r *Rule) Holds(object map[string]any) (bool, error) {
	value, _, err := r.program.Eval(map[string]any{"object": object})
	if err != nil {
		return false, err
	}
	holds, ok := value.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gives a %s, not true or false", value.Type().TypeName())
	}
	return holds, nil
}
