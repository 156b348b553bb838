package diff

import (
	"context"
	"io/fs"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/manifest"
)

const (
	groupDefinitions = "apiextensions.crossplane.io"
	groupKubernetes  = "kubernetes.crossplane.io"
)

var (
	kindXRD               = schema.GroupKind{Group: groupDefinitions, Kind: "CompositeResourceDefinition"}
	kindComposition       = schema.GroupKind{Group: groupDefinitions, Kind: "Composition"}
	kindEnvironmentConfig = schema.GroupKind{Group: groupDefinitions, Kind: "EnvironmentConfig"}
	kindSecret            = schema.GroupKind{Kind: "Secret"}
	kindObject            = schema.GroupKind{Group: groupKubernetes, Kind: "Object"}
	kindProviderConfig    = schema.GroupKind{Group: groupKubernetes, Kind: "ProviderConfig"}
	kindEnvironment       = fleetv1.GroupVersion.WithKind("Environment").GroupKind()
	kindSource            = fleetv1.GroupVersion.WithKind("Source").GroupKind()
)

// isDefinition reports whether a resource configures the hub. A diff does not list it, but shows its effects.
func isDefinition(u *unstructured.Unstructured) bool {
	return slices.Contains([]schema.GroupKind{kindXRD, kindComposition, kindEnvironmentConfig, kindProviderConfig, kindEnvironment, kindSource}, u.GroupVersionKind().GroupKind())
}

// hubState is what a hub would hold if it had applied the repository.
type hubState struct {
	xrds         offline.XRDs
	compositions []xpv1.Composition
	environments fleetv1.Environments
	configs      []spokev1.ProviderConfig
	all          map[folder.ID]manifest.Document

	// The rest is what the state was loaded from. definitionsOnDisk are the definitions in any file, before a build.
	repo              fs.FS
	definitionsOnDisk []manifest.Document
	folders           []sourceFolder
	// foldersByConvention is true if the folders were found by their names, for lack of Sources.
	foldersByConvention bool
}

// add stores a resource, and replaces any of the same name.
func (h *hubState) add(d manifest.Document) (err error) {
	if isDefinition(d.Unstructured) {
		d.SetNamespace("") // kustomize may have given it one
	}
	id := folder.IDOf(d.Unstructured)
	switch id.GroupKind {
	case kindXRD:
		h.xrds, err = replace(h.xrds, d)
	case kindComposition:
		h.compositions, err = replace(h.compositions, d)
	case kindEnvironment:
		h.environments, err = replace(h.environments, d)
	case kindProviderConfig:
		h.configs, err = replace(h.configs, d)
	}
	h.all[id] = d
	return err
}

func replace[T any, P interface {
	*T
	GetName() string
}](list []T, d manifest.Document) ([]T, error) {
	var item T
	if err := d.Decode(&item); err != nil {
		return list, err
	}
	return append(slices.DeleteFunc(list, func(other T) bool { return P(&other).GetName() == d.GetName() }), item), nil
}

func (h *hubState) isComposite(kind schema.GroupKind) bool {
	xrd, isClaim := h.xrds.Find(kind)
	return xrd != nil && !isClaim
}

// A repoLookup answers a render from the repository, and records where a hub might answer differently.
type repoLookup struct {
	*hubState
	dependencies []string
}

// Resources implements render.Lookup.
func (l *repoLookup) Resources(ctx context.Context, s render.Selector) ([]*unstructured.Unstructured, error) {
	kind := schema.FromAPIVersionAndKind(s.APIVersion, s.Kind).GroupKind()
	var candidates render.StaticResources
	for id, d := range l.all {
		if id.GroupKind == kind {
			candidates = append(candidates, d.Unstructured)
		}
	}
	found, err := candidates.Resources(ctx, s)
	if len(found) == 0 || kind != kindEnvironmentConfig {
		l.dependencies = append(l.dependencies, "the Composition reads "+s.String()+" on the hub")
	}
	return found, err
}

// Secret implements render.Secrets. It returns no data, since only the hub has the Secret.
func (l *repoLookup) Secret(_ context.Context, namespace, name string) (map[string][]byte, error) {
	l.dependencies = append(l.dependencies, "the Composition reads Secret "+namespace+"/"+name+" on the hub")
	return nil, nil
}
