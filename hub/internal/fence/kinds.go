package fence

import (
	"context"
	"fmt"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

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
