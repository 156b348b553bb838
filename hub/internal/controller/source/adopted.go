package source

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/compare"
)

// deployersKeys start the labels and annotations that kubectl apply, Helm, Argo CD and Flux leave.
var deployersKeys = []string{
	compare.LastApplied, "meta.helm.sh/", "argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name",
}

// mayBeShared reports whether another tool may hold fields of a resource. The cache has no managed
// fields, and the resources that only a Source has written are not worth a read.
func mayBeShared(live *store.Item) bool {
	for _, pairs := range []map[string]string{live.Annotations, live.Labels} {
		for key := range pairs {
			for _, prefix := range deployersKeys {
				if strings.HasPrefix(key, prefix) {
					return true
				}
			}
		}
	}
	return live.Annotations[keys.AnnotationAdopted] != ""
}

// disown comes before the apply of a changed manifest. It takes the fields which that drops from the
// tool that the resource was adopted from, so that the API server removes them.
func (p *pass) disown(ctx context.Context, e *entry) error {
	if holderOf(e.live) == "" || e.live.Annotations[keys.AnnotationApplied] == e.digest || !mayBeShared(e.live) {
		return nil
	}
	live := &unstructured.Unstructured{}
	live.SetGroupVersionKind(e.live.GroupVersionKind())
	if err := p.Reader.Get(ctx, e.live.Key(), live); err != nil {
		return fmt.Errorf("read its managed fields: %w", err)
	}
	entries, changed := compare.Disown(live.Object, p.marked(e).Object, fieldManager, nil, compare.Manager.Deploys)
	if !changed {
		return nil
	}
	read := &store.Item{PartialObjectMetadata: e.live.PartialObjectMetadata}
	read.ResourceVersion = live.GetResourceVersion()
	if _, err := p.Store.PatchMetadata(ctx, read, map[string]any{"managedFields": entries}, fieldManager); err != nil {
		return fmt.Errorf("take over its fields: %w", err)
	}
	return nil
}
