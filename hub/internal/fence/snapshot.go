package fence

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/changes"
)

// snapshotID stands for the snapshot among the things that a subject waits on. Every subject does.
var snapshotID = lineage.ID{}

// A snapshot holds what the rules need to know of the hub, whatever the subject. It is never changed.
type snapshot struct {
	// active is as Active says.
	active       bool
	hubNamespace string
	environments fleetv1alpha1.Environments
	selectors    fleetv1alpha1.SpokeSelectors
	// configGroups are the API groups that have a ProviderConfig kind.
	configGroups []string
	// connectionNamespaces are those that Compositions name for their connection secrets.
	connectionNamespaces sets.Set[string]
}

// environmentsListing returns the sorted names of the Environments that list a namespace.
func (s *snapshot) environmentsListing(namespace string) (names []string) {
	for i := range s.environments {
		if s.environments[i].HasNamespace(namespace) {
			names = append(names, s.environments[i].Name)
		}
	}
	slices.Sort(names)
	return names
}

// configGroupOf returns the API group of the ProviderConfig that the resources of a group use, or "".
// That is the group itself or the nearest above it: s3.aws.upbound.io uses that of aws.upbound.io.
func (s *snapshot) configGroupOf(group string) string {
	for group != "" && !slices.Contains(s.configGroups, group) {
		_, group, _ = strings.Cut(group, ".")
	}
	return group
}

// Active reports whether a hub's claims are fenced: it has an Environment, or a spoke that remembers
// one. So deleting the last Environment opens nothing.
func Active(ctx context.Context, cached client.Reader) (bool, error) {
	var environments fleetv1alpha1.EnvironmentList
	if err := cached.List(ctx, &environments, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("list Environments: %w", err)
	} else if len(environments.Items) > 0 {
		return true, nil
	}
	var spokes spokev1.ProviderConfigList
	if err := cached.List(ctx, &spokes, client.UnsafeDisableDeepCopy); err != nil {
		return false, fmt.Errorf("list ProviderConfigs: %w", err)
	}
	return slices.ContainsFunc(spokes.Items, func(spoke spokev1.ProviderConfig) bool { return remembersEnvironment(&spoke) }), nil
}

func remembersEnvironment(spoke *spokev1.ProviderConfig) bool {
	return spoke != nil && spoke.Annotations[fleetv1alpha1.AnnotationOwners] != ""
}

// snapshot returns the cached snapshot, or reads a new one.
func (f *Fence) snapshot(ctx context.Context) (_ *snapshot, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.cached != nil {
		return f.cached, nil
	}
	var environments fleetv1alpha1.EnvironmentList
	var revisions xpv1.CompositionRevisionList
	for _, list := range []client.ObjectList{&environments, &revisions} {
		if err := f.host.Client.List(ctx, list, client.UnsafeDisableDeepCopy); err != nil {
			return nil, fmt.Errorf("list %T: %w", list, err)
		}
	}
	s := &snapshot{hubNamespace: f.host.Namespace, environments: environments.Items, connectionNamespaces: sets.New[string]()}
	s.selectors = s.environments.SpokeSelectors()
	for i := range revisions.Items {
		s.connectionNamespaces.Insert(revisions.Items[i].Spec.WriteConnectionSecretsToNamespace)
	}
	if s.active, err = Active(ctx, f.host.Client); err != nil {
		return nil, err
	}
	if s.configGroups, err = configGroups(ctx, f.host.Client); err != nil {
		return nil, err
	}
	f.cached = s
	return s, nil
}

// watchSnapshot drops the snapshot whenever it is outdated.
func (f *Fence) watchSnapshot(ctx context.Context) error {
	cache := f.host.Manager.GetCache()
	return errors.Join(
		changes.Follow(ctx, cache, &fleetv1alpha1.Environment{}, func(before, after *fleetv1alpha1.Environment) {
			f.invalidateIf(func(*snapshot) bool {
				return before == nil || after == nil || !slices.Equal(before.Spec.Namespaces, after.Spec.Namespaces) ||
					!slices.Equal(before.Spec.SharedNamespaces, after.Spec.SharedNamespaces) || !equality.Semantic.DeepEqual(before.Spec.Spokes, after.Spec.Spokes)
			})
		}),
		changes.Follow(ctx, cache, &spokev1.ProviderConfig{}, func(before, after *spokev1.ProviderConfig) {
			f.invalidateIf(func(s *snapshot) bool {
				return len(s.environments) == 0 && remembersEnvironment(before) != remembersEnvironment(after)
			})
		}),
		changes.Follow(ctx, cache, &xpv1.CompositionRevision{}, func(_, after *xpv1.CompositionRevision) {
			f.invalidateIf(func(s *snapshot) bool {
				return s.active && after != nil && after.Spec.WriteConnectionSecretsToNamespace != "" &&
					!s.connectionNamespaces.Has(after.Spec.WriteConnectionSecretsToNamespace)
			})
		}),
		changes.Follow(ctx, cache, changes.Metadata(CRDKind), func(before, after *metav1.PartialObjectMetadata) {
			f.invalidateIf(func(*snapshot) bool {
				return before == nil && IsConfigCRD(after) || after == nil && IsConfigCRD(before)
			})
		}))
}

// invalidateIf forgets the snapshot and wakes every subject that was checked against it.
func (f *Fence) invalidateIf(outdated func(*snapshot) bool) {
	f.mu.Lock()
	drop := f.cached != nil && outdated(f.cached)
	if drop {
		f.cached = nil
	}
	f.mu.Unlock()
	if drop {
		f.waiting.Wake(snapshotID, f.wake)
	}
}

const (
	configKind      = "ProviderConfig"
	configCRDPrefix = "providerconfigs."
)

var (
	// CRDKind is the kind whose metadata tells which providers are installed.
	CRDKind = extv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")
	// UsageKind is that of a Usage.
	UsageKind = v1beta1.GroupVersion.WithKind("Usage")
	// SourceKind is that of a Source.
	SourceKind = fleetv1alpha1.GroupVersion.WithKind("Source")

	spokeKind     = schema.GroupVersionKind{Group: "kubernetes.crossplane.io", Version: "v1alpha1", Kind: configKind}
	namespaceKind = schema.GroupKind{Kind: "Namespace"}
	secretKind    = schema.GroupKind{Kind: "Secret"}
)

// IsConfigCRD reports whether a CRD is that of a provider's ProviderConfig.
func IsConfigCRD(crd metav1.Object) bool { return strings.HasPrefix(crd.GetName(), configCRDPrefix) }

// ConfigKinds returns the ProviderConfig kind of each provider, as far as it is served yet.
func ConfigKinds(ctx context.Context, cached client.Client) (kinds []schema.GroupVersionKind, _ error) {
	groups, err := configGroups(ctx, cached)
	if err != nil {
		return nil, err
	}
	for _, group := range groups {
		if kind, err := configKindIn(cached.RESTMapper(), group); err == nil {
			kinds = append(kinds, kind)
		} else if !meta.IsNoMatchError(err) {
			return kinds, err
		}
	}
	return kinds, nil
}

// configGroups returns the sorted API groups that have a CRD for ProviderConfigs.
func configGroups(ctx context.Context, cached client.Reader) (groups []string, _ error) {
	crds := &metav1.PartialObjectMetadataList{}
	crds.SetGroupVersionKind(CRDKind.GroupVersion().WithKind(CRDKind.Kind + "List"))
	if err := cached.List(ctx, crds, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("list CRDs: %w", err)
	}
	for i := range crds.Items {
		if group, ok := strings.CutPrefix(crds.Items[i].Name, configCRDPrefix); ok {
			groups = append(groups, group)
		}
	}
	slices.Sort(groups)
	return groups, nil
}

func configKindIn(mapper meta.RESTMapper, group string) (schema.GroupVersionKind, error) {
	if group == spokeKind.Group {
		return spokeKind, nil
	}
	mapping, err := mapper.RESTMapping(schema.GroupKind{Group: group, Kind: configKind})
	if err != nil {
		return schema.GroupVersionKind{}, fmt.Errorf("find the ProviderConfigs of %s: %w", group, err)
	}
	return mapping.GroupVersionKind, nil
}
