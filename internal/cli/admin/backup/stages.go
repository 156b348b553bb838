package backup

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
)

// A stage is a set of resources that can be restored together. A hub may be running, so a resource
// that makes it act comes after everything that it then reads.
type stage int

const (
	stageKinds stage = iota
	stageSecrets
	stageSettings
	stageRules
	stageResources
	stageDefinitions
	stagePackages
	stageRetained
	stageSources
)

var stageNames = [...]string{
	stageKinds:       "namespaces and CRDs",
	stageSecrets:     "keys, Secrets and ConfigMaps",
	stageSettings:    "revisions, ProviderConfigs and other settings",
	stageRules:       "Compositions and Environments",
	stageResources:   "claims, composites and their resources",
	stageDefinitions: "XRDs",
	stagePackages:    "packages",
	stageRetained:    "RetainedResources",
	stageSources:     "Sources",
}

func stageOf(u *unstructured.Unstructured) stage {
	switch kind := idOf(u).GroupKind; {
	case kind == namespaceKind.GroupKind() || kind == crdKind.GroupKind():
		return stageKinds
	case kind == secretKind.GroupKind() || kind == configMapKind.GroupKind():
		return stageSecrets
	case kind == environmentKind.GroupKind() || kind == xpv1.GroupVersion.WithKind("Composition").GroupKind():
		return stageRules
	case kind == xrdKind.GroupKind():
		return stageDefinitions // Only now do the controllers of claims and composites start.
	case kind == retainedKind.GroupKind():
		return stageRetained // The record of a resource on the hub must find that resource.
	case kind == sourceKind.GroupKind():
		return stageSources
	case kind.Group == pkgv1.GroupVersion.Group && slices.Contains([]pkgv1.Kind{pkgv1.KindConfiguration, pkgv1.KindProvider, pkgv1.KindFunction}, pkgv1.Kind(kind.Kind)):
		return stagePackages
	case kind.Group == pkgv1.GroupVersion.Group || kind.Group == xpv1.GroupVersion.Group || strings.HasSuffix(kind.Kind, "ProviderConfig"):
		return stageSettings
	}
	return stageResources
}

func groupByStage(resources []*unstructured.Unstructured) (stages [len(stageNames)][]*unstructured.Unstructured) {
	for _, u := range resources {
		stages[stageOf(u)] = append(stages[stageOf(u)], u)
	}
	return stages
}
