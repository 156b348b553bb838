package envconfigs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	"github.com/axle-hub/axle/internal/composition/internal/step"
	"github.com/axle-hub/axle/internal/composition/internal/value"
)

// A configFinder returns EnvironmentConfigs in the order in which they merge.
type configFinder func(context.Context, *step.State) ([]*unstructured.Unstructured, error)

// errNoLabels means that every label of a selector was optional and had no value. Such a selector selects nothing,
// where an empty label selector would select everything.
var errNoLabels = errors.New("the selector has no labels")

func configSelector(name string, labels map[string]string, public bool) step.Selector {
	return step.Selector{APIVersion: v1beta1.GroupVersion.String(), Kind: v1beta1.EnvironmentConfigKind, Name: name, Labels: labels, Public: public}
}

func byName(name string, optional bool) configFinder {
	return func(ctx context.Context, s *step.State) ([]*unstructured.Unstructured, error) {
		found, err := s.Find(ctx, configSelector(name, nil, true))
		if err == nil && len(found) == 0 && !optional {
			err = fmt.Errorf("EnvironmentConfig %q does not exist", name)
		}
		return found, err
	}
}

func byLabels(c step.Checker, spec *v1.EnvironmentSelector) configFinder {
	labels := compileLabels(c, spec.MatchLabels)
	single := cmp.Or(spec.Mode, "Single") == "Single"
	if !single && spec.Mode != "Multiple" {
		c.Unknown("mode", spec.Mode, "Single", "Multiple")
	}
	if spec.MaxMatch != nil && *spec.MaxMatch < 0 {
		c.At("maxMatch").Failf("cannot be negative")
	}
	sortBy := c.Path("sortByFieldPath", cmp.Or(spec.SortByFieldPath, "metadata.name"))
	return func(ctx context.Context, s *step.State) ([]*unstructured.Unstructured, error) {
		wanted, err := labels.resolve(s.ObservedComposite.Object)
		if err != nil || len(wanted) == 0 {
			return nil, cmp.Or(err, errNoLabels)
		}
		query := configSelector("", wanted, !s.SecretComposite || !slices.ContainsFunc(labels, func(l label) bool { return !l.from.IsZero() }))
		found, err := s.Find(ctx, query)
		switch {
		case err != nil:
			return nil, err
		case single && len(found) != 1:
			return nil, fmt.Errorf("mode Single needs exactly one %s, and there are %d", query, len(found))
		case single:
			return found, nil
		case spec.MinMatch != nil && int64(len(found)) < *spec.MinMatch:
			return nil, fmt.Errorf("minMatch needs %d of %s, and there are %d", *spec.MinMatch, query, len(found))
		}
		if err := sortConfigs(found, sortBy); err != nil {
			return nil, fmt.Errorf("sortByFieldPath %s: %w", sortBy, err)
		}
		if spec.MaxMatch != nil {
			found = found[:min(int64(len(found)), *spec.MaxMatch)]
		}
		return found, nil
	}
}

type label struct {
	key, value string
	from       value.Path // zero for a constant
	optional   bool
}

type labels []label

func compileLabels(c step.Checker, specs []v1.EnvironmentLabel) labels {
	out := make(labels, len(specs))
	for i, spec := range specs {
		c := c.Item("matchLabels", i)
		c.Require("key", spec.Key != "")
		out[i] = label{key: spec.Key, optional: spec.FromFieldPathPolicy == v1.Optional}
		switch spec.Type {
		case "", "FromCompositeFieldPath":
			out[i].from = c.CompositePath("valueFromFieldPath", spec.ValueFromFieldPath)
		case "Value":
			if c.Require("value", spec.Value != nil) {
				out[i].value = *spec.Value
			}
		default:
			c.Unknown("type", spec.Type, "FromCompositeFieldPath", "Value")
		}
	}
	return out
}

func (ls labels) resolve(composite map[string]any) (map[string]string, error) {
	resolved := map[string]string{}
	for _, l := range ls {
		if l.from.IsZero() {
			resolved[l.key] = l.value
			continue
		}
		v, _, _ := l.from.Get(composite) // whatever the reason, v is then no string
		if s, ok := v.(string); ok {
			resolved[l.key] = s
		} else if !l.optional {
			return nil, fmt.Errorf("label %s: the composite has no string at %s", l.key, l.from)
		}
	}
	return resolved, nil
}

// sortConfigs orders configs by a string or a number. One that lacks the field has "" or 0 there.
func sortConfigs(configs []*unstructured.Unstructured, by value.Path) error {
	texts, numbers := map[*unstructured.Unstructured]string{}, map[*unstructured.Unstructured]float64{}
	for _, config := range configs {
		v, _, err := by.Get(config.Object)
		if err != nil {
			return err
		}
		switch v := value.Floats(v).(type) {
		case nil:
		case string:
			texts[config] = v
		case float64:
			numbers[config] = v
		default:
			return fmt.Errorf("is %s in %q, which has no order", value.Describe(v), config.GetName())
		}
	}
	if len(texts) > 0 && len(numbers) > 0 {
		return fmt.Errorf("is a string in %d configs and a number in %d", len(texts), len(numbers))
	}
	slices.SortStableFunc(configs, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(cmp.Compare(texts[a], texts[b]), cmp.Compare(numbers[a], numbers[b]))
	})
	return nil
}
