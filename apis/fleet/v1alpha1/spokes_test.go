package v1alpha1

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// environments reads entries such as "prod:region=eu". One with no labels has an empty selector.
func environments(t *testing.T, entries string) (all Environments) {
	for entry := range strings.FieldsSeq(entries) {
		name, selector, _ := strings.Cut(entry, ":")
		all = append(all, Environment{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec:       EnvironmentSpec{Spokes: &metav1.LabelSelector{MatchLabels: set(t, selector)}},
		})
	}
	return all
}

func set(t *testing.T, text string) labels.Set {
	s, err := labels.ConvertSelectorToLabelsMap(text)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestMembership(t *testing.T) {
	const both = "prod:tier=1 dev:region=eu"
	for name, tt := range map[string]struct{ environments, label, owners, shared, want string }{
		"nobody selects it":                           {"dev:region=us", "", "", "", "owners [] members [] refused [] free true"},
		"the only one to select it owns it":           {"prod:tier=1 dev:region=us", "", "", "", "owners [prod] members [prod] refused [] free false"},
		"a second gets nothing":                       {both, "", "prod", "", "owners [prod] members [prod] refused [dev] free false"},
		"unless it is named":                          {both, "", "prod", " qa, dev", "owners [prod] members [dev prod] refused [] free false"},
		"being named is not enough":                   {"prod:tier=1 dev:region=us", "", "prod", "dev", "owners [prod] members [prod] refused [] free false"},
		"the owner is deleted":                        {"dev:region=eu", "", "prod", "", "owners [prod] members [] refused [dev] free false"},
		"the last Environment is deleted":             {"", "", "prod", "", "owners [prod] members [] refused [] free false"},
		"the owner is narrowed":                       {"prod:tier=2 dev:region=eu", "", "prod", "", "owners [prod] members [] refused [dev] free false"},
		"an empty selector selects nothing":           {"dev:", "", "", "", "owners [] members [] refused [] free true"},
		"two come at once":                            {both, "", "", "", "owners [dev prod] members [] refused [dev prod] free false"},
		"one of them narrows":                         {"prod:tier=1 dev:region=us", "", "dev,prod", "", "owners [prod] members [prod] refused [] free false"},
		"one of them is named as a guest":             {both, "", "dev,prod", "dev", "owners [prod] members [dev prod] refused [] free false"},
		"one of them is deleted":                      {"dev:region=eu", "", "dev,prod", "", "owners [dev prod] members [] refused [dev] free false"},
		"one of them turns empty":                     {"prod: dev:region=eu", "", "dev,prod", "", "owners [dev prod] members [] refused [dev] free false"},
		"both narrow":                                 {"prod:tier=2 dev:region=us", "", "dev,prod", "", "owners [dev prod] members [] refused [] free false"},
		"the label decides, though another was first": {both, "prod", "dev", "", "owners [prod] members [prod] refused [dev] free false"},
		"a label for one that does not select it":     {"prod:tier=1 dev:region=us", "dev", "prod", "", "owners [prod] members [prod] refused [] free false"},
		"a guest that comes first does not own it":    {"dev:region=eu", "", "", "dev", "owners [] members [dev] refused [] free false"},
		"all are named":                               {both, "", "", "dev,prod", "owners [dev] members [dev prod] refused [] free false"},
	} {
		t.Run(name, func(t *testing.T) {
			config := &metav1.ObjectMeta{
				Labels:      labels.Set{"tier": "1", "region": "eu", LabelEnvironment: tt.label},
				Annotations: map[string]string{AnnotationOwners: tt.owners, AnnotationSharedWith: tt.shared},
			}
			selectors := environments(t, tt.environments).SpokeSelectors()
			// Recording the owners changes nothing.
			for range 2 {
				m := selectors.Membership(SpokeMarksOf(config))
				if got := fmt.Sprintf("owners %v members %v refused %v free %t", m.Owners, m.Members, m.Refused, m.Free()); got != tt.want {
					t.Errorf("got  %s\nwant %s", got, tt.want)
				}
				for _, environment := range []string{"", "dev", "prod"} {
					if got := selectors.Admits(environment, SpokeMarksOf(config)); got != m.Admits(environment) {
						t.Errorf("Admits(%q) is %t, and the Membership says otherwise", environment, got)
					}
				}
				config.Annotations[AnnotationOwners] = m.Record()
			}
		})
	}
}

func TestOnlyAnOmittedSelectorIsValidWithoutARequirement(t *testing.T) {
	for _, tt := range []struct {
		spokes *metav1.LabelSelector
		want   error
	}{
		{nil, nil},
		{&metav1.LabelSelector{}, ErrEmptySelector},
		{&metav1.LabelSelector{MatchLabels: map[string]string{}, MatchExpressions: []metav1.LabelSelectorRequirement{}}, ErrEmptySelector},
	} {
		selector, err := (&Environment{Spec: EnvironmentSpec{Spokes: tt.spokes}}).SpokeSelector()
		if !errors.Is(err, tt.want) || selector.Matches(labels.Set{}) {
			t.Errorf("%v: got %v and %v, want nothing selected and %v", tt.spokes, selector, err, tt.want)
		}
	}
}
