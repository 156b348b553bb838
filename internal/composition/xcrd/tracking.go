package xcrd

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// safeguards are the keys with which a user tells Argo CD or Flux to leave a resource alone.
var safeguards = []string{"argocd.argoproj.io/sync-options", "argocd.argoproj.io/compare-options", "kustomize.toolkit.fluxcd.io/prune"}

func isTracking(key, _ string) bool {
	prefix, _, hasPrefix := strings.Cut(key, "/")
	ofTool := hasPrefix && (prefix == "argocd.argoproj.io" || strings.HasSuffix("."+prefix, ".fluxcd.io"))
	return key == "app.kubernetes.io/instance" || ofTool && !slices.Contains(safeguards, key)
}

// Untrack removes the labels and annotations by which Argo CD and Flux know their resources, and
// reports whether there were any. A generated CRD is in no repository, so either tool would prune
// one that had them, and every claim with it.
func Untrack(crd *metav1.ObjectMeta) bool {
	before := len(crd.Labels) + len(crd.Annotations)
	maps.DeleteFunc(crd.Labels, isTracking)
	maps.DeleteFunc(crd.Annotations, isTracking)
	return len(crd.Labels)+len(crd.Annotations) < before
}
