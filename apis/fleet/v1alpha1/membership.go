package v1alpha1

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// ClaimNamespaces returns the namespaces that hold the Environment's claims.
func (e *Environment) ClaimNamespaces() []string {
	if len(e.Spec.Namespaces) == 0 {
		return []string{e.Name}
	}
	return e.Spec.Namespaces
}

// HasNamespace reports whether the Environment lists the namespace.
func (e *Environment) HasNamespace(namespace string) bool {
	return slices.Contains(e.ClaimNamespaces(), namespace)
}

// SpokeSelector compiles spec.spokes. With an error it returns a selector that matches nothing.
func (e *Environment) SpokeSelector() (labels.Selector, error) {
	selector, err := metav1.LabelSelectorAsSelector(e.Spec.Spokes)
	if err != nil {
		return labels.Nothing(), fmt.Errorf("spec.spokes of Environment %s: %w", e.Name, err)
	}
	return selector, nil
}

// HasSpoke reports whether a ProviderConfig with these labels belongs to the Environment.
func (e *Environment) HasSpoke(spokeLabels map[string]string) bool {
	selector, err := e.SpokeSelector()
	return err == nil && selector.Matches(labels.Set(spokeLabels))
}

// Environments is every Environment of a hub.
//
// +kubebuilder:object:generate=false
type Environments []Environment

// Named returns the Environment with the name, or nil.
func (es Environments) Named(name string) *Environment {
	for i := range es {
		if es[i].Name == name {
			return &es[i]
		}
	}
	return nil
}

// ForNamespace returns the Environment that lists the namespace, or nil if none does. It is an
// error for several to list it.
func (es Environments) ForNamespace(namespace string) (*Environment, error) {
	owners := es.names(func(e *Environment) bool { return e.HasNamespace(namespace) })
	switch len(owners) {
	case 0:
		return nil, nil
	case 1:
		return es.Named(owners[0]), nil
	default:
		return nil, fmt.Errorf("namespace %s is listed by more than one Environment: %s", namespace, strings.Join(owners, ", "))
	}
}

// ForSpoke returns the sorted names of the Environments that select a ProviderConfig with these labels.
func (es Environments) ForSpoke(spokeLabels map[string]string) []string {
	return es.names(func(e *Environment) bool { return e.HasSpoke(spokeLabels) })
}

// Cycle returns the path by which rollout.after leads from the Environment back to it, or nil.
func (es Environments) Cycle(name string) []string {
	path := []string{name}
	for e := es.Named(name); e != nil && e.After() != "" && len(path) <= len(es); e = es.Named(e.After()) {
		if path = append(path, e.After()); e.After() == name {
			return path
		}
	}
	return nil
}

func (es Environments) names(match func(*Environment) bool) []string {
	var names []string
	for i := range es {
		if match(&es[i]) {
			names = append(names, es[i].Name)
		}
	}
	slices.Sort(names)
	return names
}
