package fence

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

// A team is the namespace that a fenced subject belongs to. Its methods are the rules that read nothing.
type team struct {
	*snapshot
	namespace string
	// environment is nil for a namespace in no Environment.
	environment *fleetv1alpha1.Environment
}

// teamOf fails unless the owner is a namespace that may change things.
func teamOf(s *snapshot, o owner) (team, error) {
	if o.namespace == "" {
		return team{}, refuse("it belongs neither to a namespace nor to an administrator")
	}
	environment, err := s.environments.ForNamespace(o.namespace)
	if err != nil {
		return team{}, refuse("%v", err)
	}
	if environment == nil && o.lastEnvironment != "" {
		return team{}, refuse("namespace %s has left Environment %s, so nothing more is changed: list it in an Environment again, or remove the annotation %s from %s",
			o.namespace, o.lastEnvironment, AnnotationEnvironment, o.top)
	}
	return team{s, o.namespace, environment}, nil
}

func (t team) environmentName() string {
	if t.environment == nil {
		return ""
	}
	return t.environment.Name
}

// String says where the team is, for the end of a refusal.
func (t team) String() string {
	if t.environment == nil {
		return fmt.Sprintf("namespace %s is in no Environment", t.namespace)
	}
	return fmt.Sprintf("namespace %s is in Environment %s", t.namespace, t.environment.Name)
}

// useNamespace is the rule for the hub's namespaces: a team has its own, and those that its Environment
// shares. The empty name is that of cluster-scoped resources, which other rules decide on.
func (t team) useNamespace(namespace string) error {
	if namespace == "" || namespace == t.namespace {
		return nil
	}
	if err := t.refuseOtherEnvironment(namespace, "namespace "+namespace); err != nil {
		return err
	}
	switch {
	case namespace == t.hubNamespace:
		return refuse("%s is the hub's own namespace, and %s", namespace, t)
	case t.environment == nil:
		return refuse("namespace %s is not the claim's, and %s that could share it", namespace, t)
	case !t.environment.Shares(namespace):
		return refuse("namespace %s is neither the claim's nor in spec.sharedNamespaces of Environment %s", namespace, t.environment.Name)
	}
	return nil
}

// useNamespaceOf checks the namespace that a resource is in. A Namespace that an Environment lists counts as in itself.
func (t team) useNamespaceOf(ref lineage.Ref) error {
	if ref.GroupKind() == namespaceKind && len(t.environmentsListing(ref.Name)) > 0 {
		return t.useNamespace(ref.Name)
	}
	return t.useNamespace(ref.Namespace)
}

// refuseOtherEnvironment fails for a namespace that only other Environments list, which no Environment
// can share. The message calls it what.
func (t team) refuseOtherEnvironment(namespace, what string) error {
	listing := t.environmentsListing(namespace)
	if len(listing) == 0 || slices.Contains(listing, t.environmentName()) {
		return nil
	}
	return refuse("%s belongs to Environment %s, and %s", what, strings.Join(listing, ", "), t)
}

// keepsConnectionSecretsIn reports whether the team's connection secrets may be in a namespace that it
// cannot otherwise use. A Composition's author chose that namespace, and no claim can.
func (t team) keepsConnectionSecretsIn(namespace string) bool {
	return (t.connectionNamespaces.Has(namespace) || t.environment.Shares(namespace)) && t.refuseOtherEnvironment(namespace, "") == nil
}

// composeClaimIn is the rule for nested claims. Such a claim is fenced by its own namespace, so outside
// the Environment it would reach spokes that the team cannot.
func (t team) composeClaimIn(namespace string) error {
	if t.environment == nil || t.environment.HasNamespace(namespace) {
		return nil
	}
	return refuse("a claim in namespace %s would be outside Environment %s", namespace, t.environment.Name)
}

// useResourcesOf checks that the team may use what belongs to an owner.
func (t team) useResourcesOf(o owner) error {
	if o.administrator {
		return nil
	}
	if err := t.refuseOtherEnvironment(o.namespace, "its claim"); err != nil {
		return err
	}
	if o.namespace == "" || t.useNamespace(o.namespace) != nil {
		return refuse("its claim is in another namespace, which is not shared")
	}
	return nil
}

// useConfig is the rule for ProviderConfigs. An Environment's claims reach only its own spokes.
// Of other providers' ProviderConfigs they may also use those that belong to no Environment.
func (t team) useConfig(ref lineage.Ref, config metav1.Object) error {
	what := "spoke " + ref.Name
	if ref.Group != spokeKind.Group {
		what = fmt.Sprintf("ProviderConfig %s of %s", ref.Name, ref.Group)
	}
	m := t.selectors.Membership(fleetv1alpha1.SpokeMarksOf(config))
	switch own := t.environmentName(); {
	case slices.Contains(m.Members, own):
		return nil
	case own != "" && (m.Record() == own || m.Free() && ref.Group == spokeKind.Group):
		return refuse("%s does not match spec.spokes of Environment %s, whose claims reach no other spokes", what, own)
	case !m.Free():
		return refuse("%s %s, and %s", what, m, t)
	}
	// An invalid selector may have been meant to select this one. An empty selector stops only the
	// claims that are in no Environment.
	for i := range t.environments {
		if _, err := t.environments[i].SpokeSelector(); err != nil && (t.environment == nil || !errors.Is(err, fleetv1alpha1.ErrEmptySelector)) {
			return blocked.Waitingf("cannot tell whose %s is: %v", what, err)
		}
	}
	return nil
}
