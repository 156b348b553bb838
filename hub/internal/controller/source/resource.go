package source

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kjson "k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// A resource is one manifest of a folder, ready to apply but for its namespace.
type resource struct {
	stated  folder.ID // as the manifest has it
	version string
	json    []byte
	digest  string
	values  int // how many mappings, lists and scalars json has
	// generates is true if it is from a chart that generates values.
	generates bool
	// origin gives positions for errors. It has no content.
	origin manifest.Document
	reach  reach
}

// newResource takes over doc, and drops from it what a Source never applies.
func newResource(doc manifest.Document) (*resource, error) {
	res := &resource{stated: folder.IDOf(doc.Unstructured), version: doc.GroupVersionKind().Version, origin: doc, reach: reachOf(doc)}
	res.origin.Unstructured = nil
	if res.stated.GroupKind == kindSecret {
		if err := foldStringData(doc); err != nil {
			return nil, err
		}
	}
	// People commit what `kubectl get` printed. These fields are the hub's, and mean nothing here.
	delete(doc.Object, "status")
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		unstructured.RemoveNestedField(doc.Object, "metadata", name)
	}
	for _, name := range []string{"labels", "annotations"} {
		pairs := field.Map(doc.Object, "metadata", name)
		for key, value := range pairs {
			if keys.IsState(key) || key == corev1.LastAppliedConfigAnnotation {
				delete(pairs, key)
			} else if value == nil {
				pairs[key] = ""
			}
		}
	}
	converge.DropPlaceholders(doc.Object)
	var err error
	if res.json, err = json.Marshal(doc.Object); err != nil {
		return nil, doc.Errorf("", "%w", err)
	}
	res.digest = digest(res.json)
	return res, nil
}

// foldStringData does to a Secret what the API server would, so that it can be compared and pruned
// by key. It also finds the faults whose message from the API server would quote a value.
func foldStringData(doc manifest.Document) error {
	data := map[string]any{}
	for _, name := range []string{"data", "stringData"} {
		pairs, ok := doc.Object[name].(map[string]any)
		if !ok && doc.Object[name] != nil {
			return doc.Errorf(name, "%s is not a mapping", name)
		}
		for _, key := range slices.Sorted(maps.Keys(pairs)) {
			text, ok := pairs[key].(string)
			if !ok && pairs[key] != nil {
				return doc.Errorf(name+"["+key+"]", "the value of %s is not text: put it in quotes", key)
			}
			value := []byte(text)
			if name == "data" {
				var err error
				if value, err = base64.StdEncoding.DecodeString(text); err != nil {
					return doc.Errorf(name+"["+key+"]", "the value of %s is not base64", key)
				}
			}
			data[key] = base64.StdEncoding.EncodeToString(value)
		}
		delete(doc.Object, name)
	}
	if len(data) > 0 {
		doc.Object["data"] = data
	}
	return nil
}

// manifest returns what the Source of that name applies.
func (r *resource) manifest(source, namespace string) *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	_ = kjson.Unmarshal(r.json, &u.Object) // it was encoded from such a map
	u.SetNamespace(namespace)
	annotations := map[string]string{fleet.AnnotationSource: source, keys.AnnotationApplied: r.digest}
	maps.Copy(annotations, u.GetAnnotations())
	u.SetAnnotations(annotations)
	return u
}

// errorf places an error at the resource's manifest.
func (r *resource) errorf(format string, args ...any) error {
	return r.origin.Errorf("", "%s "+format, append([]any{r.stated}, args...)...)
}

// fingerprint sums up the values that an object has in the fields that a manifest sets. A list
// counts as one value, since the API server replaces most lists whole.
func fingerprint(manifest, object map[string]any) string {
	projected, _ := project(manifest, object).(map[string]any)
	// The store has one version for all Objects.
	delete(projected, "apiVersion")
	text, _ := json.Marshal(projected) // both came from JSON
	return digest(text)
}

// project returns the parts of value that shape has too.
func project(shape, value any) any {
	fields, isMap := shape.(map[string]any)
	values, alsoMap := value.(map[string]any)
	if !isMap || !alsoMap {
		return value
	}
	projected := make(map[string]any, len(fields))
	for name, inner := range fields {
		if inner != nil {
			projected[name] = project(inner, values[name])
		}
	}
	return projected
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return base64.RawURLEncoding.EncodeToString(sum[:9])
}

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
