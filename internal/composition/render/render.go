package render

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/function/patch"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Render runs the steps. After an error nothing may be deleted.
//
// In Resources mode a failed patch to the composite gives a result as well as an error. Its
// resources are sound, and applying them may be what mends the patch. Finish prunes nothing for it.
func (p *Program) Render(ctx context.Context, in Input) (*Result, error) {
	t := p.trace(ctx, in)
	if t.err != nil {
		return nil, shortenedError{p.wrapError(t.failure())}
	}
	s := t.state
	result := &Result{
		Skipped:           s.Skipped,
		Composite:         s.Composite.Object,
		Ready:             s.Composite.Ready,
		ConnectionDetails: s.Composite.ConnectionDetails,
		Conditions:        t.conditions(),
		Context:           s.Context,
		TTL:               s.TTL,
		Withheld:          t.withheld(),
		partial:           s.CompositePatchErr != nil,
		secretFields:      t.secretFields,
	}
	for _, name := range s.Order {
		d := s.Desired[name]
		result.Resources = append(result.Resources, Resource{
			Name: name, Object: &unstructured.Unstructured{Object: d.Object}, Ready: d.Ready == metav1.ConditionTrue,
			Secret: t.secretPathsUnder(partResources, name),
		})
	}
	for _, warning := range t.warnings() {
		result.Warnings = append(result.Warnings, shorten(p.messagePrefix()+warning))
	}
	for i, skipped := range result.Skipped {
		result.Skipped[i].Reason = shorten(skipped.Reason)
	}
	if s.CompositePatchErr != nil {
		return result, shortenedError{p.wrapError(s.CompositePatchErr)}
	}
	return result, nil
}

// run takes a state through the steps.
func (p *Program) run(ctx context.Context, s *step.State, in Input) error {
	for _, run := range p.stages {
		if err := run(ctx, s, &in); err != nil {
			return err
		}
		if err := checkSize(s); err != nil {
			return redact.Safe(err)
		}
	}
	return nil
}

// Messages end up in conditions and Events.
const maxMessageBytes = 2048

// shorten shortens a message in the middle: its start says where, and its end says what.
func shorten(message string) string {
	if len(message) > maxMessageBytes {
		message = message[:maxMessageBytes/2] + " … " + message[len(message)-maxMessageBytes/2:]
	}
	return strings.ToValidUTF8(message, "?")
}

type shortenedError struct{ error }

func (e shortenedError) Error() string { return shorten(e.error.Error()) }
func (e shortenedError) Unwrap() error { return e.error }

func (p *Program) messagePrefix() string     { return fmt.Sprintf("Composition %q: ", p.name) }
func (p *Program) wrapError(err error) error { return fmt.Errorf("%s%w", p.messagePrefix(), err) }

func (p *Program) newState(in Input) *step.State {
	s := &step.State{
		ObservedComposite: step.Observed{Object: withFirstUID(p.atCompositionVersion(in.Composite)), ConnectionDetails: in.ConnectionDetails},
		Observed:          make(map[string]step.Observed, len(in.Observed)),
		Composite:         step.Desired{Object: map[string]any{}},
		Desired:           map[string]*step.Desired{},
		Context:           value.CopyObject(in.Context),
		Values:            fleetOf(in).environment(),
		Lookup:            in.Lookup,
	}
	for name, o := range p.associate(in.Observed) {
		s.Observed[name] = step.Observed{Object: o.Resource.Object, ConnectionDetails: o.ConnectionDetails}
	}
	if len(s.Values) > 0 {
		value.Overlay(s.Environment(), s.Values)
	}
	return s
}

// atCompositionVersion shows the Composition its composite at the version that it names. The versions share
// one schema, and a template sets the composite's status by naming that version.
func (p *Program) atCompositionVersion(composite *unstructured.Unstructured) map[string]any {
	if kind := composite.GroupVersionKind(); kind == p.compositeType || kind.GroupKind() != p.compositeType.GroupKind() {
		return composite.Object
	}
	seen := maps.Clone(composite.Object)
	seen["apiVersion"] = p.compositeType.GroupVersion().String()
	return seen
}

// withFirstUID keeps names that were patched from the UID the same after a restore.
func withFirstUID(composite map[string]any) map[string]any {
	first := value.At[string](composite, "metadata", "annotations", keys.AnnotationFirstUID)
	if first == "" {
		return composite
	}
	composite = maps.Clone(composite)
	metadata := maps.Clone(value.At[map[string]any](composite, "metadata"))
	metadata["uid"], composite["metadata"] = first, metadata
	return composite
}

// associate finds each observed resource's name within the Composition. In Resources mode one
// that came from an anonymous template belongs to the template now at that position, named or not.
func (p *Program) associate(observed []Observed) map[string]Observed {
	byName := make(map[string]Observed, len(observed))
	take := func(name string, o Observed) {
		if _, taken := byName[name]; !taken {
			byName[name] = o
		}
	}
	var unnamed []int
	for i, o := range observed {
		if o.Resource == nil {
			continue
		}
		if name := resourceName(o.Resource); name == "" || p.formerPosition(name) >= 0 {
			unnamed = append(unnamed, i)
		} else {
			take(name, o)
		}
	}
	for _, i := range unnamed {
		o := observed[i]
		if name := resourceName(o.Resource); name != "" {
			i = p.formerPosition(name)
		}
		if i < len(p.templateNames) {
			take(p.templateNames[i], o)
		}
	}
	return byName
}

// formerPosition is the position of the template that was called name until it got a name of its own, or -1.
func (p *Program) formerPosition(name string) int {
	if !strings.HasPrefix(name, "resource-") || slices.Contains(p.templateNames, name) {
		return -1
	}
	for i := range p.templateNames {
		if patch.AnonymousName(i) == name {
			return i
		}
	}
	return -1
}

func resourceName(u *unstructured.Unstructured) string {
	return value.At[string](u.Object, "metadata", "annotations", keys.AnnotationResourceName)
}

func checkSize(s *step.State) error {
	total := value.Size(s.Composite.Object)
	for _, name := range s.Order {
		if total += value.Size(s.Desired[name].Object); total > value.MaxBytes {
			return fmt.Errorf("resource %q: %w", name, value.ErrTooLarge)
		}
	}
	for key, detail := range s.Composite.ConnectionDetails {
		total += len(key) + len(detail)
	}
	if total > value.MaxBytes || value.Size(s.Context) > value.MaxBytes {
		return value.ErrTooLarge
	}
	return nil
}

// customConditions gives the last word on each condition that is not the hub's own.
func customConditions(s *step.State) []Condition {
	var written []Condition
	for _, item := range value.At[[]any](s.Composite.Object, "status", "conditions") {
		c, _ := item.(map[string]any)
		written = append(written, Condition{
			Type: value.At[string](c, "type"), Status: metav1.ConditionStatus(value.At[string](c, "status")),
			Reason: value.At[string](c, "reason"), Message: value.At[string](c, "message"),
		})
	}
	var conditions []Condition
	index := map[string]int{}
	for _, c := range append(written, s.Conditions...) {
		if c.Status != metav1.ConditionTrue && c.Status != metav1.ConditionFalse {
			c.Status = metav1.ConditionUnknown
		}
		if i, seen := index[c.Type]; seen {
			conditions[i] = c
		} else if c.Type != "" && !step.IsReservedCondition(c.Type) {
			index[c.Type] = len(conditions)
			conditions = append(conditions, c)
		}
	}
	return conditions
}
