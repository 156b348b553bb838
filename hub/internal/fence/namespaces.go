package fence

import "slices"

// useNamespace is the rule for the hub's namespaces: a claim has its own, and those that its Environment
// shares. The empty name is that of cluster-scoped resources, which other rules judge.
func (p *Pass) useNamespace(namespace string) error {
	if namespace == "" || namespace == p.namespace {
		return nil
	}
	if err := p.foreignNamespace(namespace); err != nil {
		return err
	}
	switch {
	case namespace == p.fence.h.Namespace:
		return refuse("%s is the hub's own namespace, and %s", namespace, p.claims())
	case p.environment == nil:
		return refuse("namespace %s is not the claim's, and %s that could share it", namespace, p.claims())
	case !p.environment.Shares(namespace):
		return refuse("namespace %s is neither the claim's nor in spec.sharedNamespaces of Environment %s", namespace, p.environment.Name)
	}
	return nil
}

// foreignNamespace fails for a namespace that only other Environments list. No Environment can share that.
func (p *Pass) foreignNamespace(namespace string) error {
	return p.foreign("namespace "+namespace, p.owners(namespace))
}

// holdsConnectionSecrets reports whether the claim's connection secrets may be in a namespace that is
// otherwise closed to it. A Composition's author chose the namespace, and no claim can.
func (p *Pass) holdsConnectionSecrets(namespace string) bool {
	return (p.connectionNamespaces.Has(namespace) || p.environment.Shares(namespace)) && p.foreignNamespace(namespace) == nil
}

// Claim checks that the subject may compose a claim in a namespace. That claim is fenced by its own
// namespace, so outside the Environment it would reach spokes that the subject cannot.
func (p *Pass) Claim(namespace string) error {
	if !p.Fenced() || p.environment == nil || p.environment.HasNamespace(namespace) {
		return nil
	}
	return refuse("a claim in namespace %s would be outside Environment %s", namespace, p.environment.Name)
}

// owners names the Environments that list a namespace.
func (p *Pass) owners(namespace string) []string {
	var names []string
	for i := range p.environments {
		if p.environments[i].HasNamespace(namespace) {
			names = append(names, p.environments[i].Name)
		}
	}
	slices.Sort(names)
	return names
}

// useClaimsOf checks that the subject may use what descends from the claims of a namespace.
func (p *Pass) useClaimsOf(namespace string) error {
	if err := p.foreign("its claim", p.owners(namespace)); err != nil {
		return err
	}
	if p.useNamespace(namespace) != nil {
		return refuse("its claim is in another namespace, which is not shared")
	}
	return nil
}
