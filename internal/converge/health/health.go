// Package health judges a resource from its status, and finds the cause when a workload is unhealthy.
// It makes no request. Start with Judge.
package health

import (
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// State is how a resource is doing.
type State string

const (
	Healthy     State = "Healthy"
	Progressing State = "Progressing"
	Degraded    State = "Degraded"
	Unknown     State = "Unknown"
)

// Verdict is a state and, unless that is Healthy, its cause.
type Verdict struct {
	State   State
	Message string
	// Summary is Message without the cluster's own words, which may quote the resource's values.
	Summary string
}

// plain is a verdict in words that cannot hold a secret.
func plain(state State, message string) Verdict { return Verdict{state, message, message} }

// quoting is a verdict in words that may quote the resource's values.
func quoting(state State, words string) Verdict { return Verdict{state, words, redact.Placeholder} }

// fromReason gives the reason and the message of a condition, an Event or a container's state.
func fromReason(state State, of map[string]any) Verdict {
	reason, message := field.Text(of, "reason"), field.Text(of, "message")
	return Verdict{state, strings.Trim(reason+": "+message, ": "), redact.Condition(reason, message)}
}

// withPrefix puts a text of ours before the message.
func (v Verdict) withPrefix(lead string) Verdict {
	return Verdict{v.State, lead + v.Message, lead + v.Summary}
}

// withHeading is withPrefix for a message that may be empty.
func (v Verdict) withHeading(heading string) Verdict {
	if v.Message == "" {
		return plain(v.State, heading)
	}
	return v.withPrefix(heading + ": ")
}

// Judge judges a resource's current generation by rule or, if that is nil, by its kind and by kstatus.
// The manifest tells a pause that was asked for from one that was not.
func Judge(live *unstructured.Unstructured, manifest map[string]any, rule *Rule) Verdict {
	if live.GetDeletionTimestamp() != nil {
		return plain(Progressing, "it is being deleted")
	}
	if statusIsOutdated(live) {
		return notObserved
	}
	verdict, decided := byKind(live, manifest)
	if !decided {
		verdict = byKstatus(forKstatus(live))
	}
	if rule == nil {
		return verdict
	}
	switch holds, err := rule.Holds(live.Object); {
	case holds:
		return Verdict{State: Healthy}
	case verdict.State == Degraded:
		return verdict
	case err != nil:
		return quoting(Progressing, err.Error()).withPrefix("the health rule has no answer yet: ")
	case verdict.Message != "":
		verdict.State = Progressing
		return verdict.withPrefix("the health rule is false: ")
	}
	return plain(Progressing, "the health rule is false")
}

func byKstatus(live *unstructured.Unstructured) (verdict Verdict) {
	// kstatus asserts the types of some fields, and a custom resource's status can hold anything.
	defer func() {
		if cause := recover(); cause != nil {
			verdict = quoting(Unknown, fmt.Sprint(cause)).withPrefix("its status cannot be read: ")
		}
	}()
	result, err := status.Compute(live)
	if err != nil {
		return quoting(Unknown, err.Error()).withPrefix("its status cannot be read: ")
	}
	if result.Status == status.CurrentStatus {
		return Verdict{State: Healthy}
	}
	for _, name := range []string{"ReplicaFailure", "Failed"} {
		if c := condition(live.Object, name); field.Text(c, "status") == "True" {
			return fromReason(Degraded, c)
		}
	}
	verdict = plain(Progressing, result.Message)
	// For a workload kstatus counts replicas. For other kinds it may repeat a condition's message.
	if group := live.GroupVersionKind().Group; group != "apps" && group != "batch" {
		verdict.Summary = redact.Placeholder
		for _, c := range result.Conditions {
			verdict.Summary = redact.Condition(c.Reason, c.Message)
		}
	}
	if result.Status == status.FailedStatus {
		verdict.State = Degraded
	}
	// A Crossplane resource says in Synced why it is not Ready.
	if c := condition(live.Object, "Synced"); field.Text(c, "status") == "False" {
		verdict = fromReason(verdict.State, c)
	}
	if c := condition(live.Object, "Ready"); verdict.Message == "" && c != nil {
		verdict = fromReason(verdict.State, c).withPrefix("it is not Ready: ")
	}
	return verdict
}

// Outcome is how a Job ended.
type Outcome string

// Outcomes, named as the Job's conditions are.
const (
	Complete Outcome = "Complete"
	Failed   Outcome = "Failed"
)

// Ended returns a Job's outcome, or "" while it has none.
func Ended(live map[string]any) Outcome {
	for _, outcome := range []Outcome{Complete, Failed} {
		if field.Text(condition(live, string(outcome)), "status") == "True" {
			return outcome
		}
	}
	return ""
}

func condition(resource map[string]any, name string) map[string]any {
	for _, c := range field.List(resource, "status", "conditions") {
		if field.Text(c, "type") == name {
			return field.Map(c)
		}
	}
	return nil
}

var notObserved = plain(Progressing, "its controller has not yet seen the latest change")

// statusIsOutdated reports whether the status says that it is about an older generation.
func statusIsOutdated(live *unstructured.Unstructured) bool {
	for _, part := range []any{live.Object["status"], condition(live.Object, "Ready")} {
		if seen, ok := observedGeneration(part); ok && seen < live.GetGeneration() {
			return true
		}
	}
	return false
}

// observedGeneration also reads a number in a string. Any other string is a hash, which says nothing to us.
func observedGeneration(of any) (generation int64, ok bool) {
	switch seen := field.Get(of, "observedGeneration").(type) {
	case int64:
		return seen, true
	case string:
		generation, err := strconv.ParseInt(seen, 10, 64)
		return generation, err == nil
	}
	return 0, false
}

// forKstatus returns the resource without an observedGeneration that is a string, at which kstatus gives up.
func forKstatus(live *unstructured.Unstructured) *unstructured.Unstructured {
	if _, text := field.Get(live.Object, "status", "observedGeneration").(string); !text {
		return live
	}
	fields, status := maps.Clone(live.Object), maps.Clone(field.Map(live.Object, "status"))
	delete(status, "observedGeneration")
	fields["status"] = status
	return &unstructured.Unstructured{Object: fields}
}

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
