// Package capabilities describes a cluster to a chart, as Helm's .Capabilities. Discover reads them from a cluster,
// and Capabilities.Helm converts them.
package capabilities

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"helm.sh/helm/v4/pkg/chart/common"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
)

// Capabilities are a cluster's version and APIs. The zero value stands for Helm's defaults.
type Capabilities struct {
	// KubeVersion is empty for Helm's default.
	KubeVersion string
	// Served is what a cluster serves, sorted. Without any, Helm's default list counts.
	Served []API
	// APIVersions are further ones, as GROUP/VERSION or GROUP/VERSION/KIND.
	APIVersions []string
}

// An API is one kind in one version. Only GroupVersion is set if its kinds could not be listed.
type API struct {
	GroupVersion, Kind string
	// Resource is PLURAL.GROUP, which is also the name of its CRD.
	Resource string
}

// AddFlags adds the flags that `helm template` has for capabilities.
func (c *Capabilities) AddFlags(flags *pflag.FlagSet) {
	flags.StringVar(&c.KubeVersion, "kube-version", "", "the Kubernetes version for a chart's .Capabilities.KubeVersion")
	flags.StringSliceVarP(&c.APIVersions, "api-versions", "a", nil, "GROUP/VERSION or GROUP/VERSION/KIND to add to a chart's .Capabilities.APIVersions")
}

// Discover reads a cluster's capabilities. An aggregated API whose server is down keeps the kinds that it has in
// last, so that no chart drops its resources because of an outage.
func Discover(cluster discovery.DiscoveryInterface, last Capabilities) (Capabilities, error) {
	version, err := cluster.ServerVersion()
	if err != nil {
		return last, fmt.Errorf("ask for the Kubernetes version: %w", err)
	}
	c := Capabilities{KubeVersion: version.GitVersion}
	_, lists, err := cluster.ServerGroupsAndResources()
	if partial, ok := errors.AsType[*discovery.ErrGroupDiscoveryFailed](err); ok {
		for down := range partial.Groups {
			known := slices.DeleteFunc(slices.Clone(last.Served), func(api API) bool { return api.GroupVersion != down.String() })
			if c.Served = append(c.Served, known...); len(known) == 0 {
				c.Served = append(c.Served, API{GroupVersion: down.String()})
			}
		}
	} else if err != nil {
		return last, fmt.Errorf("ask for the API versions: %w", err)
	}
	for _, list := range lists {
		group := schema.FromAPIVersionAndKind(list.GroupVersion, "").Group
		for _, resource := range list.APIResources {
			plural, _, _ := strings.Cut(resource.Name, "/")
			c.Served = append(c.Served, API{list.GroupVersion, resource.Kind, plural + "." + group})
		}
	}
	slices.SortFunc(c.Served, func(a, b API) int {
		return cmp.Or(cmp.Compare(a.GroupVersion, b.GroupVersion), cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Resource, b.Resource))
	})
	c.Served = slices.Compact(c.Served)
	return c, nil
}

// Without returns the capabilities of the same cluster without some CRDs.
func (c Capabilities) Without(crds []string) Capabilities {
	c.Served = slices.DeleteFunc(slices.Clone(c.Served), func(api API) bool { return slices.Contains(crds, api.Resource) })
	return c
}

// Helm returns the capabilities in the form that a chart sees.
func (c Capabilities) Helm() (*common.Capabilities, error) {
	helm := common.DefaultCapabilities.Copy()
	if c.KubeVersion != "" {
		version, err := common.ParseKubeVersion(c.KubeVersion)
		if err != nil {
			return nil, fmt.Errorf("the Kubernetes version %q is not of the form 1.34 or v1.34.2", c.KubeVersion)
		}
		helm.KubeVersion = *version
	}
	versions := slices.Clone(c.APIVersions)
	if len(c.Served) == 0 {
		versions = append(versions, helm.APIVersions...)
	}
	for _, api := range c.Served {
		if versions = append(versions, api.GroupVersion); api.Kind != "" {
			versions = append(versions, api.GroupVersion+"/"+api.Kind)
		}
	}
	slices.Sort(versions)
	helm.APIVersions = slices.Compact(versions)
	return helm, nil
}
