package source

import (
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

const kindProviderConfig = "ProviderConfig"

var (
	kindNamespace         = schema.GroupKind{Kind: "Namespace"}
	kindConfigMap         = schema.GroupKind{Kind: "ConfigMap"}
	kindSecret            = schema.GroupKind{Kind: "Secret"}
	kindCRD               = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	kindSealedSecret      = schema.GroupKind{Group: "bitnami.com", Kind: "SealedSecret"}
	kindXRD               = schema.GroupKind{Group: "apiextensions.crossplane.io", Kind: "CompositeResourceDefinition"}
	kindComposition       = schema.GroupKind{Group: kindXRD.Group, Kind: "Composition"}
	kindEnvironmentConfig = schema.GroupKind{Group: kindXRD.Group, Kind: "EnvironmentConfig"}
	kindEnvironment       = schema.GroupKind{Group: fleet.GroupVersion.Group, Kind: "Environment"}
	kindSpoke             = schema.GroupKind{Group: spokev1.GroupVersion.Group, Kind: kindProviderConfig}
	kindObject            = objectv1.ObjectKind.GroupKind()
)

// xrdKinds are the kinds that XRDs define.
type xrdKinds struct {
	claims, composites sets.Set[schema.GroupKind]
	claimVersions      []schema.GroupVersionKind
}

func kindsOf(xrds []xpv1.CompositeResourceDefinition) xrdKinds {
	k := xrdKinds{claims: sets.New[schema.GroupKind](), composites: sets.New[schema.GroupKind]()}
	for i := range xrds {
		k.composites.Insert(xrds[i].CompositeGVK().GroupKind())
		if xrds[i].Spec.ClaimNames != nil {
			k.claims.Insert(xrds[i].ClaimGVK().GroupKind())
			k.claimVersions = append(k.claimVersions, xrds[i].ClaimGVK())
		}
	}
	return k
}

// has reports whether resources of the kind are claims or composites.
func (k xrdKinds) has(kind schema.GroupKind) bool {
	return k.claims.Has(kind) || k.composites.Has(kind)
}

// isHolder reports whether resources of the kind hold others: claims, composites and Objects do.
func (k xrdKinds) isHolder(kind schema.GroupKind) bool { return k.has(kind) || kind == kindObject }

// closesGate reports whether changing a resource of the kind can move a resource between holders.
func (k xrdKinds) closesGate(kind schema.GroupKind) bool {
	return k.isHolder(kind) || kind == kindComposition || kind == kindEnvironmentConfig
}

// A stage orders kinds. Stages are applied first to last, and pruned last to first.
type stage int

const (
	stageContainers  stage = iota // Namespaces and CRDs, which other resources live in
	stageCredentials              // Secrets, ConfigMaps and RBAC, which give access
	stageDefinitions              // XRDs, Compositions, Environments, ProviderConfigs and packages, which claims need
	stageInstances
	stageCount
)

func stageOf(kind schema.GroupKind) stage {
	switch {
	case kind == kindNamespace, kind == kindCRD:
		return stageContainers
	case kind == kindSecret, kind == kindSealedSecret, kind == kindConfigMap, kind.Kind == "ServiceAccount", kind.Group == "rbac.authorization.k8s.io":
		return stageCredentials
	case kind.Kind == "Usage", kind.Kind == "Source":
		return stageInstances
	case kind.Group == kindXRD.Group, kind.Group == "pkg.crossplane.io", kind.Group == fleet.GroupVersion.Group, kind.Kind == kindProviderConfig:
		return stageDefinitions
	}
	return stageInstances
}
