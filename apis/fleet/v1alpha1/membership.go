package v1alpha1

import (
	"fmt"
	"slices"
	"strings"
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

// Shares reports whether all the Environment's claims may use the namespace. The Environment may be nil.
func (e *Environment) Shares(namespace string) bool {
	return e != nil && slices.Contains(e.Spec.SharedNamespaces, namespace)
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
	var owners []string
	for i := range es {
		if es[i].HasNamespace(namespace) {
			owners = append(owners, es[i].Name)
		}
	}
	slices.Sort(owners)
	switch len(owners) {
	case 0:
		return nil, nil
	case 1:
		return es.Named(owners[0]), nil
	default:
		return nil, fmt.Errorf("namespace %s is listed by more than one Environment: %s", namespace, strings.Join(owners, ", "))
	}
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
