package v1alpha1

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/axle-hub/axle/apis/keys"
)

// What a ProviderConfig says of its Environments.
const (
	// LabelEnvironment decides among the Environments that select the ProviderConfig, if it names one.
	LabelEnvironment = "environment"
	// AnnotationSharedWith lists further Environments that may use the ProviderConfig if they select it.
	AnnotationSharedWith = "fleet.axle.dev/shared-with"
	// AnnotationOwners is where the hub remembers Membership.Owners. Without it, deleting or narrowing an
	// Environment would open its spokes to others.
	AnnotationOwners = keys.StatePrefix + "environment"
)

// ErrEmptySelector is the fault of a spec.spokes with no requirement. Kubernetes takes that for
// "everything", and a misspelt or unfilled field leaves just that.
var ErrEmptySelector = errors.New("the selector is empty, and selects no spoke: name a label, or omit spec.spokes")

// SpokeSelector compiles spec.spokes. With an error it returns a selector that matches nothing.
func (e *Environment) SpokeSelector() (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(e.Spec.Spokes)
	if err == nil && selector.Empty() {
		err = ErrEmptySelector
	}
	if err != nil {
		return labels.Nothing(), fmt.Errorf("spec.spokes of Environment %s: %w", e.Name, err)
	}
	return selector, nil
}

// A Membership says whose a ProviderConfig is. Its lists are sorted names of Environments.
//
// +kubebuilder:object:generate=false
type Membership struct {
	// Owners has the Environment that it belongs to, which may not select it or exist any more. Several
	// dispute it, since they came to select it at once, and none of them may use it.
	Owners []string
	// Members may use it. Refused select it, and may not.
	Members, Refused []string
	// SharedWith is what AnnotationSharedWith lists.
	SharedWith []string
}

// Free reports whether no Environment has the ProviderConfig, or has had it.
func (m Membership) Free() bool { return len(m.Owners)+len(m.SharedWith) == 0 }

// Admits reports whether the claims of an Environment, or of none for "", may use the spoke.
func (m Membership) Admits(environment string) bool {
	return slices.Contains(m.Members, environment) || environment == "" && m.Free()
}

// Record is the value for AnnotationOwners.
func (m Membership) Record() string { return strings.Join(m.Owners, ",") }

// String completes a sentence about a ProviderConfig that is not Free.
func (m Membership) String() string {
	switch len(m.Owners) {
	case 0:
		return "is shared with Environment " + strings.Join(m.SharedWith, ", ")
	case 1:
		return "belongs to Environment " + m.Owners[0]
	}
	return "is disputed between the Environments " + strings.Join(m.Owners, ", ")
}

// SpokeSelectors are the compiled selectors of all Environments.
//
// +kubebuilder:object:generate=false
type SpokeSelectors []spokeSelector

// +kubebuilder:object:generate=false
type spokeSelector struct {
	environment string
	// selector is nil if it is invalid.
	selector labels.Selector
}

// SpokeSelectors compiles the selectors, to judge many ProviderConfigs by.
func (es Environments) SpokeSelectors() SpokeSelectors {
	all := make(SpokeSelectors, len(es))
	for i := range es {
		all[i].environment = es[i].Name
		if selector, err := es[i].SpokeSelector(); err == nil {
			all[i].selector = selector
		}
	}
	slices.SortFunc(all, func(a, b spokeSelector) int { return strings.Compare(a.environment, b.environment) })
	return all
}

// SpokeMarks are the parts of a ProviderConfig that decide its Membership.
//
// +kubebuilder:object:generate=false
type SpokeMarks struct {
	Labels             map[string]string
	Owners, SharedWith []string
}

// SpokeMarksOf reads a ProviderConfig of any provider. The result shares its labels.
func SpokeMarksOf(config metav1.Object) SpokeMarks {
	annotations := config.GetAnnotations()
	return SpokeMarks{config.GetLabels(), nameList(annotations[AnnotationOwners]), nameList(annotations[AnnotationSharedWith])}
}

func nameList(text string) []string {
	if text == "" {
		return nil
	}
	names := strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	slices.Sort(names)
	return slices.Compact(names)
}

// Membership decides whose a ProviderConfig is.
func (all SpokeSelectors) Membership(marks SpokeMarks) Membership {
	var selecting []string
	for _, s := range all {
		if s.selector != nil && s.selector.Matches(labels.Set(marks.Labels)) {
			selecting = append(selecting, s.environment)
		}
	}
	m := Membership{Owners: all.owners(marks, selecting), SharedWith: marks.SharedWith}
	for _, name := range selecting {
		if len(m.Owners) == 1 && m.Owners[0] == name || slices.Contains(m.SharedWith, name) {
			m.Members = append(m.Members, name)
		} else {
			m.Refused = append(m.Refused, name)
		}
	}
	return m
}

func (all SpokeSelectors) owners(marks SpokeMarks, selecting []string) []string {
	if i := slices.Index(selecting, marks.Labels[LabelEnvironment]); i >= 0 {
		return selecting[i : i+1]
	}
	guest := func(name string) bool { return slices.Contains(marks.SharedWith, name) }
	switch len(marks.Owners) {
	case 0:
		if hosts := slices.DeleteFunc(slices.Clone(selecting), guest); len(hosts) > 0 || len(selecting) < 2 {
			return hosts
		}
		// The annotation names all who share it. One has to own it, or the next to select it would.
		return selecting[:1]
	case 1:
		return marks.Owners
	}
	// An Environment gives up a dispute by narrowing its selector. Its deletion or a fault in it decides nothing.
	left := slices.DeleteFunc(slices.Clone(marks.Owners), func(name string) bool {
		valid := slices.ContainsFunc(all, func(s spokeSelector) bool { return s.environment == name && s.selector != nil })
		return guest(name) || valid && !slices.Contains(selecting, name)
	})
	if len(left) == 0 {
		return marks.Owners
	}
	return left
}

// ForSpoke returns the sorted names of the Environments whose claims may use a ProviderConfig.
func (es Environments) ForSpoke(config metav1.Object) []string {
	return es.SpokeSelectors().Membership(SpokeMarksOf(config)).Members
}

// Admits is Membership(marks).Admits(environment). Placement asks it for every claim and spoke, so it
// answers the common cases from the one Environment's selector.
func (all SpokeSelectors) Admits(environment string, marks SpokeMarks) bool {
	if i := slices.IndexFunc(all, func(s spokeSelector) bool { return s.environment == environment }); i >= 0 {
		if all[i].selector == nil || !all[i].selector.Matches(labels.Set(marks.Labels)) {
			return false
		}
		if label := marks.Labels[LabelEnvironment]; label == environment || label == "" && len(marks.Owners) == 1 && marks.Owners[0] == environment {
			return true
		}
	}
	return all.Membership(marks).Admits(environment)
}
