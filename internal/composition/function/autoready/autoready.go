// Package autoready is the built-in function-auto-ready. It marks a composed resource as ready by a CEL rule
// (rules.go), by the rule for one of Kubernetes' own kinds (kinds.go), or by its Ready condition.
package autoready

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
