package source

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// annotationChanged is the time (RFC 3339) at which a Source last changed a resource that its gate
// waits for. It is part of that write, and tells a restarted hub what it was waiting for.
const annotationChanged = keys.StatePrefix + "changed"

// maxAuthor bounds the name of a commit's author in an annotation.
const maxAuthor = 64

// annotation is empty for a resource that does not exist.
func annotation(live *store.Item, key string) string {
	if live == nil {
		return ""
	}
	return live.Annotations[key]
}

// appliedBy names the Source that last applied a resource, and appliedDigest is that of its manifest.
func appliedBy(live *store.Item) string     { return annotation(live, fleet.AnnotationSource) }
func appliedDigest(live *store.Item) string { return annotation(live, keys.AnnotationApplied) }

// drainedBy names the Source that drains a spoke.
func drainedBy(spoke *store.Item) string { return annotation(spoke, keys.AnnotationPrunedBy) }

// isComposed goes by an annotation that no manifest can carry.
func isComposed(live *store.Item) bool { return annotation(live, lineage.AnnotationParent) != "" }

func isRetained(live *store.Item) bool { return annotation(live, removal.AnnotationRetained) != "" }

// adopts reports whether a resource that a Source is about to apply was there before Axle. made is
// the UID of one that the Source is known to have made, whatever has become of its annotations.
func adopts(live *store.Item, made types.UID) bool {
	switch {
	case live == nil:
		return false
	case removal.OriginOf(live) == deletion.Adopted:
		return true
	}
	return appliedBy(live) == "" && !isComposed(live) && !isRetained(live) && live.UID != made
}

// deployerPrefixes start the labels and annotations that kubectl apply, Helm, Argo CD and Flux leave.
var deployerPrefixes = []string{
	compare.LastApplied, "meta.helm.sh/", "argocd.argoproj.io/tracking-id", "kustomize.toolkit.fluxcd.io/name", "helm.toolkit.fluxcd.io/name",
}

// mayBeShared reports whether another tool may hold fields of a resource. The cache has no managed
// fields, and the resources that only a Source has written are not worth a read.
func mayBeShared(live *store.Item) bool {
	for _, pairs := range []map[string]string{live.Annotations, live.Labels} {
		for key := range pairs {
			if slices.ContainsFunc(deployerPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
				return true
			}
		}
	}
	return live.Annotations[keys.AnnotationAdopted] != ""
}

// markedManifest returns what to apply: the manifest with the hub's annotations. They hold for the
// resource that the cache shows, so the write is refused if the API server has another, or none.
func markedManifest(snap *snapshot, d *desiredResource, now time.Time) *unstructured.Unstructured {
	u := d.manifest(snap.source.Name, d.id.Namespace)
	if d.live == nil {
		u.SetResourceVersion(converge.OnlyCreate)
	} else {
		u.SetUID(d.live.UID)
	}

	marks := map[string]string{annotationChanged: annotation(d.live, annotationChanged)}
	if d.isChange(snap.kinds) {
		marks[annotationChanged] = now.UTC().Format(time.RFC3339)
	}
	if adopts(d.live, d.made) {
		marks[keys.AnnotationAdopted] = "true"
	}
	// The history of a claim shows which commit last changed each resource that its render reads.
	if kind := d.id.GroupKind; snap.kinds.claims.Has(kind) || kind == kindComposition || kind == kindEnvironmentConfig || kind == kindEnvironment {
		commit, author := snap.revision.commit, strings.ToValidUTF8(fmt.Sprintf("%.*s", maxAuthor, snap.revision.author), "?")
		if d.isApplied() {
			commit, author = annotation(d.live, keys.AnnotationCommit), annotation(d.live, keys.AnnotationAuthor)
		}
		marks[keys.AnnotationCommit], marks[keys.AnnotationAuthor] = commit, author
	}
	maps.DeleteFunc(marks, func(_, value string) bool { return value == "" })
	maps.Copy(marks, u.GetAnnotations())
	u.SetAnnotations(marks)
	return u
}
