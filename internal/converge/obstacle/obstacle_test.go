package obstacle

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	validation "k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
)

func extra(path string, parts ...compare.Extra) compare.Extra {
	return compare.Extra{Path: strings.Split(path, "."), Parts: parts}
}

// A rule is broken at a field while all of these extras are there, or, after a "!", are not.
type rule struct {
	at    string
	while []string
}

func validate(rules []rule, removed []field.Path) error {
	var faults validation.ErrorList
	for _, r := range rules {
		if !slices.ContainsFunc(r.while, func(text string) bool {
			path, absent := strings.CutPrefix(text, "!")
			return field.Patterns(removed).Cover(strings.Split(path, ".")) != absent
		}) {
			faults = append(faults, validation.Forbidden(validation.NewPath(r.at), "no"))
		}
	}
	if faults == nil {
		return nil
	}
	return apierrors.NewInvalid(schema.GroupKind{Kind: "Thing"}, "a", faults)
}

func TestFind(t *testing.T) {
	extras := []compare.Extra{
		extra("metadata.labels"), extra("spec.fixed"), extra("spec.limits", extra("spec.limits.cpu"), extra("spec.limits.memory")),
		extra("spec.ports.0"), extra("spec.ports.1"), extra("spec.probe.exec", extra("spec.probe.exec.command")),
	}
	for i := range 40 {
		extras = append(extras, extra(fmt.Sprint("spec.z.default", i)))
	}
	for name, c := range map[string]struct {
		rules   []rule
		want    string
		refused bool
		tries   int
	}{
		"nothing in the way":  {want: "[]", tries: 1},
		"next to the fault":   {rules: []rule{{"spec.probe.httpGet", []string{"spec.probe.exec"}}}, want: "[spec.probe.exec]", tries: 3},
		"a part":              {rules: []rule{{"spec.requests", []string{"spec.limits.memory"}}}, want: "[spec.limits.memory]", tries: 8},
		"two of one kind":     {rules: []rule{{"spec.ports[0]", []string{"spec.ports.0"}}, {"spec.ports[1]", []string{"spec.ports.1"}}}, want: "[spec.ports[0] spec.ports[1]]", tries: 4},
		"one of two suffices": {rules: []rule{{"spec.ports[1]", []string{"spec.ports.0", "spec.ports.1"}}}, want: "[spec.ports[1]]", tries: 2},
		"far, past what must stay": {
			rules: []rule{{"spec.a", []string{"spec.z.default30"}}, {"spec.fixed", []string{"!spec.fixed"}}}, want: "[spec.z.default30]", tries: 14,
		},
		"a later cure covers an earlier": {
			rules: []rule{{"spec.ports[0]", []string{"spec.ports.0", "spec.fixed"}}, {"spec.fixed", []string{"spec.fixed"}}}, want: "[spec.fixed]", tries: 4,
		},
		"the manifest's own fault": {rules: []rule{{at: "spec.replicas"}}, want: "[]", refused: true, tries: 8},
		"that, and an obstacle": {
			rules: []rule{{at: "spec.replicas"}, {"spec.ports[1]", []string{"spec.ports.1"}}}, want: "[spec.ports[1]]", refused: true, tries: 9,
		},
		"a cure that is a fault": {
			rules: []rule{{"spec.a", []string{"spec.fixed"}}, {"spec.fixed", []string{"!spec.fixed"}}}, want: "[]", refused: true, tries: 9,
		},
		"labels stay": {rules: []rule{{"spec.a", []string{"metadata.labels"}}}, want: "[]", refused: true, tries: 8},
	} {
		t.Run(name, func(t *testing.T) {
			tries := 0
			got, err := Find(extras, func(removed []field.Path) error {
				tries++
				return validate(c.rules, removed)
			})
			if err != nil || fmt.Sprint(got.Obstacles) != c.want || (got.Refusal != nil) != c.refused || tries > c.tries {
				t.Errorf("got %v, %v in %d tries; want %s, refused %t, in at most %d", got, err, tries, c.want, c.refused, c.tries)
			}
		})
	}
}

func TestAFailedTryEndsTheSearch(t *testing.T) {
	lost, tries := errors.New("no answer"), 0
	_, err := Find([]compare.Extra{extra("spec.a"), extra("spec.b")}, func(removed []field.Path) error {
		if tries++; tries > 1 {
			return lost
		}
		return validate([]rule{{at: "spec"}}, removed)
	})
	if !errors.Is(err, lost) || tries != 2 {
		t.Errorf("got %v after %d tries", err, tries)
	}
}

func TestASearchIsBounded(t *testing.T) {
	var extras []compare.Extra
	var rules []rule
	for i := range 40 {
		path := fmt.Sprint("spec.a", i)
		extras, rules = append(extras, extra(path)), append(rules, rule{at: path})
	}
	tries := 0
	got, err := Find(extras, func(removed []field.Path) error {
		tries++
		return validate(rules, removed)
	})
	if err != nil || got.Obstacles != nil || got.Refusal == nil || tries != maxTries {
		t.Errorf("got %d obstacles, refused %t, %v after %d tries", len(got.Obstacles), got.Refusal != nil, err, tries)
	}
}

func TestAPolicysRefusalHasNoFaults(t *testing.T) {
	policy := &apierrors.StatusError{ErrStatus: metav1.Status{
		Reason: metav1.StatusReasonInvalid, Details: &metav1.StatusDetails{Causes: []metav1.StatusCause{{Message: "it is frozen"}}},
	}}
	for _, err := range []error{policy, apierrors.NewForbidden(schema.GroupResource{}, "a", errors.New("no")), nil} {
		if faults := Faults(err); faults != nil {
			t.Errorf("%v has the faults %v", err, faults)
		}
	}
}
