package object

import (
	"cmp"
	"context"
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
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge/servable"
	"github.com/axle-hub/axle/internal/trust/redact"
)

// Where an Object has its manifest, and the mirror of its resource.
const (
	manifestPath = "spec.forProvider.manifest"
	mirrorPath   = "status.atProvider.manifest"
)

// resolved is a manifest with the values of its references in place. It is never stored.
type resolved struct {
	manifest  *unstructured.Unstructured
	referents []*store.Item
	// sensitive lists the manifest's paths whose values came from a Secret.
	sensitive []string
	// versions identifies the values that were copied, and gives no secret one away.
	versions []string
}

// A link is a reference in any of its spellings. It copies nothing if from is empty.
type link struct {
	ref      lineage.Ref
	from, to string
}

func linksOf(references []objectv1.Reference) (links []link, err error) {
	for i, r := range references {
		if r.DependsOn != nil {
			links = append(links, link{ref: refOf(*r.DependsOn)})
		}
		if f := r.PatchesFrom; f != nil {
			links = append(links, link{refOf(f.ResourceReference), f.FieldPath, cmp.Or(r.ToFieldPath, f.FieldPath)})
		}
		if f := r.FromObject; f != nil && r.ToFieldPath == "" {
			links = append(links, link{ref: refOf(f.ResourceReference)})
		} else if f != nil {
			to, inside := below(r.ToFieldPath, manifestPath)
			if !inside || to == "" {
				return nil, invalidf("references[%d].toFieldPath must lead into %s", i, manifestPath)
			}
			links = append(links, link{refOf(f.ResourceReference), f.FieldPath, to})
		}
	}
	return links, nil
}

// refOf reads an Object at the version that the hub caches, since all versions share one schema.
func refOf(r objectv1.ResourceReference) lineage.Ref {
	kind := schema.FromAPIVersionAndKind(cmp.Or(r.APIVersion, objectv1.ObjectKind.GroupVersion().String()), cmp.Or(r.Kind, objectv1.ObjectKind.Kind))
	if kind.GroupKind() == objectv1.ObjectKind.GroupKind() {
		return lineage.Ref{GroupVersionKind: objectv1.ObjectKind, Name: r.Name}
	}
	return lineage.Ref{GroupVersionKind: kind, Namespace: r.Namespace, Name: r.Name}
}

// below returns the rest of a field path that starts with prefix, however either is spelt.
func below(path, prefix string) (rest string, ok bool) {
	segments, err := fieldpath.Parse(path)
	start, _ := fieldpath.Parse(prefix)
	if err != nil || len(segments) < len(start) || !slices.Equal(segments[:len(start)], start) {
		return "", false
	}
	return segments[len(start):].String(), true
}

// resolve returns the referents that exist even with an error, so that they can be held meanwhile.
func (t *turn) resolve(ctx context.Context) (r resolved, err error) {
	r.manifest = &unstructured.Unstructured{}
	if err := utiljson.Unmarshal(t.object.Spec.ForProvider.Manifest.Raw, &r.manifest.Object); err != nil || r.manifest.Object == nil {
		return r, invalidf("%s is not a resource", manifestPath)
	}
	links, err := linksOf(t.object.Spec.References)
	for _, l := range links {
		err = cmp.Or(err, t.follow(ctx, l, &r))
	}
	if err != nil {
		return r, err
	}
	if r.manifest.GetAPIVersion() == "" || r.manifest.GetKind() == "" {
		return r, invalidf("%s needs an apiVersion and a kind", manifestPath)
	}
	if fault := servable.Check(r.manifest); fault != nil {
		return r, invalidf("%s.%s: %s", manifestPath, fault.Field, fault.Message)
	}
	r.manifest.SetName(cmp.Or(r.manifest.GetName(), t.item.Name))
	return r, nil
}

func (t *turn) follow(ctx context.Context, l link, r *resolved) error {
	namespaced, err := t.resources.Namespaced(l.ref.GroupVersionKind)
	if err == nil && !namespaced {
		l.ref.Namespace = ""
	} else if err == nil && l.ref.Namespace == "" {
		return invalidf("the reference to %s needs a namespace", l.ref)
	}
	source, err := t.read(ctx, l.ref)
	if err != nil {
		return err
	}
	if source == nil {
		return waitf("waiting for %s, which does not exist", l.ref)
	}
	if err := t.pass.Read(ctx, l.ref); err != nil {
		return err
	}
	r.referents = append(r.referents, source)
	if l.from == "" {
		return nil
	}
	value, version, secret, err := t.valueAt(l, source.Unstructured())
	if err != nil {
		return err
	}
	if secret && slices.ContainsFunc([]string{"apiVersion", "kind", "metadata.name", "metadata.namespace"}, func(identity string) bool {
		_, covered := below(identity, l.to)
		return covered
	}) {
		return invalidf("a secret value of %s cannot go to %s, which is shown in the status", l.ref, l.to)
	}
	if err := fieldpath.Pave(r.manifest.Object).SetValue(l.to, value); err != nil {
		return invalidf("the value of %s cannot go to %s: %v", l.ref, l.to, err)
	}
	if secret {
		r.sensitive = append(r.sensitive, l.to)
	}
	r.versions = append(r.versions, version)
	return nil
}

// valueAt reads a link's field. What an Object's status hides or omits is taken from its engine's report.
func (t *turn) valueAt(l link, source *unstructured.Unstructured) (value any, version string, secret bool, err error) {
	if _, mirrored := below(l.from, "status.atProvider"); (mirrored || l.from == "status") && mirror.Cut(source) {
		t.waiting.Add(t.item.Name, reportOf(l.ref.Name))
		live := mirror.Report(t.h.Fleet, source).Live
		if len(live) == 0 {
			return nil, "", false, errUnseen
		}
		source = mirror.With(source, live)
	}
	value, text, err := l.read(source)
	hidden := func() bool {
		_, inStatus := below(l.from, "status")
		return err == nil && inStatus && l.ref.GroupVersionKind == objectv1.ObjectKind && strings.Contains(text, redact.Placeholder)
	}
	if hidden() {
		t.waiting.Add(t.item.Name, reportOf(l.ref.Name))
		report := mirror.Report(t.h.Fleet, source)
		if mirror.Withheld(source) {
			if len(report.Live) == 0 {
				return nil, "", false, errUnseen
			}
			source = mirror.With(source, report.Live)
			value, text, err = l.read(source)
		}
		if _, mirrored := below(l.from, mirrorPath); mirrored && hidden() {
			if len(report.Unredacted) == 0 {
				return nil, "", false, errUnseen
			}
			source = mirror.With(source, report.Unredacted)
			value, _, err = l.read(source)
			return value, versionOf(field.Map(source.Object, "status", "atProvider", "manifest")), true, err
		}
	}
	if err != nil {
		return nil, "", false, err
	}
	// A value is secret if it would be another with other secrets.
	var tracer redact.Tracer
	if _, other, _ := l.read(&unstructured.Unstructured{Object: tracer.Resource(source.Object)}); other != text {
		return value, versionOf(source.Object), true, nil
	}
	return value, text, false, nil
}

// read returns the link's field of a resource, also as JSON.
func (l link) read(source *unstructured.Unstructured) (value any, text string, err error) {
	if value, err = fieldpath.Pave(source.Object).GetValue(l.from); fieldpath.IsNotFound(err) {
		return nil, "", waitf("waiting for the field %s of %s", l.from, l.ref)
	} else if err != nil {
		return nil, "", invalidf("the field %s of %s cannot be read: %v", l.from, l.ref, err)
	}
	encoded, _ := json.Marshal(value) // It was unmarshalled from JSON.
	return value, string(encoded), nil
}

func versionOf(resource map[string]any) string {
	return field.Text(resource, "metadata", "uid") + field.Text(resource, "metadata", "resourceVersion")
}

// errUnseen is the wait for a value that only a report can give.
var errUnseen = waitf("waiting for a referenced Object's spoke to report a value that its status leaves out")

func isSecret(u *unstructured.Unstructured) bool {
	return u.GroupVersionKind() == secretKind
}
