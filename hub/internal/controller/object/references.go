package object

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery/mirror"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/servable"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Where an Object has its manifest, and the mirror of its resource.
const (
	manifestPath = "spec.forProvider.manifest"
	mirrorPath   = "status.atProvider.manifest"
)

var errNotReported = blocked.Waitingf("waiting for a referenced Object's spoke to report a value that its status leaves out")

// identityPaths are the fields of a manifest that the Object's status and messages show.
var identityPaths = []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}

// A reference is an entry of spec.references, in any of its spellings. It copies the referent's field
// from to the manifest's field to, or nothing if from is empty.
type reference struct {
	ref      lineage.Ref
	from, to string
}

// A referent is what was found for a reference.
type referent struct {
	reference
	// err is why the reference cannot be followed.
	err error
	// resource is set if the reference copies a value, and report if needsReport says so.
	resource *unstructured.Unstructured
	report   *converge.Report
}

// resolved is a manifest with the values of its references in place. It is never stored.
type resolved struct {
	manifest *unstructured.Unstructured
	// sensitive lists the manifest's paths whose values came from a Secret.
	sensitive []string
	// versions identifies the values that were copied, without giving a secret one away.
	versions []string
}

func manifestOf(object *objectv1.Object) (*unstructured.Unstructured, error) {
	manifest := &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(object.Spec.ForProvider.Manifest.Raw, &manifest.Object); err != nil || manifest.Object == nil {
		return nil, invalidf("%s is not a resource", manifestPath)
	}
	return manifest, nil
}

func referencesOf(entries []objectv1.Reference) (references []reference, _ error) {
	for i, r := range entries {
		if r.DependsOn != nil {
			references = append(references, reference{ref: refOf(*r.DependsOn)})
		}
		if f := r.PatchesFrom; f != nil {
			references = append(references, reference{refOf(f.ResourceReference), f.FieldPath, cmp.Or(r.ToFieldPath, f.FieldPath)})
		}
		if f := r.FromObject; f != nil && r.ToFieldPath == "" {
			references = append(references, reference{ref: refOf(f.ResourceReference)})
		} else if f != nil {
			to, inside := cutPathPrefix(r.ToFieldPath, manifestPath)
			if !inside || to == "" {
				return nil, invalidf("references[%d].toFieldPath must lead into %s", i, manifestPath)
			}
			references = append(references, reference{refOf(f.ResourceReference), f.FieldPath, to})
		}
	}
	return references, nil
}

// refOf names an Object at the version that the hub caches, since all versions share one schema.
func refOf(r objectv1.ResourceReference) lineage.Ref {
	kind := schema.FromAPIVersionAndKind(cmp.Or(r.APIVersion, objectv1.ObjectKind.GroupVersion().String()), cmp.Or(r.Kind, objectv1.ObjectKind.Kind))
	if kind.GroupKind() == objectv1.ObjectKind.GroupKind() {
		return objectRef(r.Name)
	}
	return lineage.Ref{GroupVersionKind: kind, Namespace: r.Namespace, Name: r.Name}
}

// resolveManifest copies the referents' values into manifest, and checks the result. The error is that of
// the first reference that fails.
func resolveManifest(manifest *unstructured.Unstructured, defaultName string, referents []referent) (resolved, error) {
	r := resolved{manifest: manifest}
	for _, from := range referents {
		if from.err != nil {
			return r, from.err
		}
		if from.from == "" {
			continue
		}
		value, version, secret, err := from.value()
		if err != nil {
			return r, err
		}
		if secret && slices.ContainsFunc(identityPaths, func(identity string) bool { return hasPathPrefix(identity, from.to) }) {
			return r, invalidf("a secret value of %s cannot go to %s, which is shown in the status", from.ref, from.to)
		}
		if err := fieldpath.Pave(manifest.Object).SetValue(from.to, value); err != nil {
			return r, invalidf("the value of %s cannot go to %s: %v", from.ref, from.to, err)
		}
		if secret {
			r.sensitive = append(r.sensitive, from.to)
		}
		r.versions = append(r.versions, version)
	}
	if manifest.GetAPIVersion() == "" || manifest.GetKind() == "" {
		return r, invalidf("%s needs an apiVersion and a kind", manifestPath)
	}
	if fault := servable.Check(manifest); fault != nil {
		return r, invalidf("%s.%s: %s", manifestPath, fault.Field, fault.Message)
	}
	manifest.SetName(cmp.Or(manifest.GetName(), defaultName))
	return r, nil
}

// value returns the referenced field. What an Object's status omits or redacts is taken from its report.
func (r referent) value() (value any, version string, secret bool, err error) {
	source := r.resource
	if r.readsTruncatedMirror(source) || r.readsRedacted(source) && mirror.Withheld(source) {
		if len(r.report.Live) == 0 {
			return nil, "", false, errNotReported
		}
		source = mirror.With(source, r.report.Live)
	}
	if hasPathPrefix(r.from, mirrorPath) && r.readsRedacted(source) {
		if len(r.report.Unredacted) == 0 {
			return nil, "", false, errNotReported
		}
		source = mirror.With(source, r.report.Unredacted)
		value, _, err = r.read(source)
		return value, versionOf(field.Map(source.Object, "status", "atProvider", "manifest")), true, err
	}
	value, text, err := r.read(source)
	if err != nil {
		return nil, "", false, err
	}
	// The tracer replaces every secret in the source. A value that changes with that is secret.
	var tracer redact.Tracer
	if _, traced, _ := r.read(&unstructured.Unstructured{Object: tracer.ScrambleResource(source.Object)}); traced != text {
		return value, versionOf(source.Object), true, nil
	}
	return value, text, false, nil
}

// needsReport reports whether source is an Object whose status lacks the referenced value.
func (r reference) needsReport(source *unstructured.Unstructured) bool {
	return r.readsTruncatedMirror(source) || r.readsRedacted(source)
}

func (r reference) readsTruncatedMirror(source *unstructured.Unstructured) bool {
	return mirror.Truncated(source) && (r.from == "status" || hasPathPrefix(r.from, "status.atProvider"))
}

func (r reference) readsRedacted(source *unstructured.Unstructured) bool {
	if r.ref.GroupVersionKind != objectv1.ObjectKind || !hasPathPrefix(r.from, "status") {
		return false
	}
	_, text, _ := r.read(source) // A field that cannot be read has no text.
	return strings.Contains(text, redact.Placeholder)
}

// read returns the referenced field of a resource, also as JSON.
func (r reference) read(source *unstructured.Unstructured) (value any, text string, err error) {
	if value, err = fieldpath.Pave(source.Object).GetValue(r.from); fieldpath.IsNotFound(err) {
		return nil, "", blocked.Waitingf("waiting for the field %s of %s", r.from, r.ref)
	} else if err != nil {
		return nil, "", invalidf("the field %s of %s cannot be read: %v", r.from, r.ref, err)
	}
	encoded, _ := json.Marshal(value) // It was unmarshalled from JSON.
	return value, string(encoded), nil
}

func versionOf(resource map[string]any) string {
	return field.Text(resource, "metadata", "uid") + field.Text(resource, "metadata", "resourceVersion")
}

// cutPathPrefix returns the rest of a field path that starts with prefix, however either is spelt.
func cutPathPrefix(path, prefix string) (rest string, ok bool) {
	segments, err := fieldpath.Parse(path)
	start, _ := fieldpath.Parse(prefix)
	if err != nil || len(segments) < len(start) || !slices.Equal(segments[:len(start)], start) {
		return "", false
	}
	return segments[len(start):].String(), true
}

func hasPathPrefix(path, prefix string) bool {
	_, ok := cutPathPrefix(path, prefix)
	return ok
}
