package xcrd

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
)

// ScopeOf returns the scope of the XRD that a composite's CRD was generated from. The XRD itself may
// have lost its spec.scope: Crossplane 1's API prunes it, and only Crossplane 2's defaults it.
func ScopeOf(crd *extv1.CustomResourceDefinition) v1.Scope {
	if crd.Spec.Scope == extv1.NamespaceScoped {
		return v1.ScopeNamespaced
	}
	// Crossplane 2 keeps its own fields under spec.crossplane.
	spec := rootOf(storageVersion(crd)).Properties["spec"].Properties
	if has(spec, "crossplane") && !has(spec, "resourceRefs") {
		return v1.ScopeCluster
	}
	return v1.ScopeLegacyCluster
}

// CheckScope fails unless an XRD and its composite's CRD, which may be nil, are both LegacyCluster.
func CheckScope(xrd *v1.CompositeResourceDefinition, crd *extv1.CustomResourceDefinition) error {
	if scope := xrd.Spec.Scope; scope != "" && scope != v1.ScopeLegacyCluster {
		return fmt.Errorf("its scope is %s, and Axle supports only %s", scope, v1.ScopeLegacyCluster)
	}
	if crd != nil && ScopeOf(crd) != v1.ScopeLegacyCluster {
		return fmt.Errorf("its CRD %s was made for the scope %s, and Axle supports only %s", crd.Name, ScopeOf(crd), v1.ScopeLegacyCluster)
	}
	return nil
}

// VersionsOf returns XRD versions with the author's fields of a composite's CRD.
func VersionsOf(crd *extv1.CustomResourceDefinition) ([]v1.CompositeResourceDefinitionVersion, error) {
	own := compositeAdditions(&v1.CompositeResourceDefinition{})
	var versions []v1.CompositeResourceDefinitionVersion
	for _, version := range OwnVersions(crd) {
		root := rootOf(&version).DeepCopy()
		spec, status := root.Properties["spec"].Properties, root.Properties["status"].Properties
		if isHubsFleet(spec["fleet"]) {
			delete(spec, "fleet")
		}
		deleteFields(spec, own.spec)
		deleteFields(status, statusFields())
		raw, err := json.Marshal(root)
		if err != nil {
			return nil, fmt.Errorf("encode version %s of CRD %s: %w", version.Name, crd.Name, err)
		}
		versions = append(versions, v1.CompositeResourceDefinitionVersion{
			Name: version.Name, Served: version.Served, Referenceable: version.Storage,
			Schema: &v1.CompositeResourceValidation{OpenAPIV3Schema: runtime.RawExtension{Raw: raw}},
		})
	}
	return versions, nil
}

// isHubsFleet tells the hub's spec.fleet from an author's. It goes by the fields that every release has,
// since an older hub may have made the CRD.
func isHubsFleet(fleet schema) bool {
	return has(fleet.Properties, "spoke") && has(fleet.Properties, "values") && has(fleet.Properties, "driftPolicy")
}

func has(all fields, name string) bool {
	_, ok := all[name]
	return ok
}

func deleteFields[V any](from map[string]V, names fields) {
	maps.DeleteFunc(from, func(name string, _ V) bool { return has(names, name) })
}

func storageVersion(crd *extv1.CustomResourceDefinition) *extv1.CustomResourceDefinitionVersion {
	if i := slices.IndexFunc(crd.Spec.Versions, func(v extv1.CustomResourceDefinitionVersion) bool { return v.Storage }); i >= 0 {
		return &crd.Spec.Versions[i]
	}
	return nil
}

func rootOf(version *extv1.CustomResourceDefinitionVersion) *schema {
	if version == nil || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
		return &schema{}
	}
	return version.Schema.OpenAPIV3Schema
}
