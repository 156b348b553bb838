// Package xpkg reads, builds, pulls and pushes packages in Crossplane's format: an OCI image whose file
// package.yaml holds a description of the package and the objects that it installs.
//
// Start at Package in package.go. registry.go pulls and pushes, image.go reads an image, and build.go makes one
// from a folder.
package xpkg

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/content/manifest"
)

// Limits on a package. The largest providers hold about a thousand CRDs in 50 MiB.
const (
	maxStreamBytes  = 128 << 20
	maxObjects      = 4000
	maxDependencies = 256
	maxLayers       = 256
	// maxImageBytes bounds the unpacked layers that are searched for package.yaml.
	maxImageBytes = 2 << 30
)

// The kinds that packages hold.
var (
	CRD               = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	XRD               = schema.GroupKind{Group: "apiextensions.crossplane.io", Kind: "CompositeResourceDefinition"}
	Composition       = schema.GroupKind{Group: "apiextensions.crossplane.io", Kind: "Composition"}
	ValidatingWebhook = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}
	MutatingWebhook   = schema.GroupKind{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}
)

var allowedKinds = map[pkgv1.Kind][]schema.GroupKind{
	pkgv1.KindConfiguration: {XRD, Composition},
	pkgv1.KindProvider:      {CRD, ValidatingWebhook, MutatingWebhook},
	pkgv1.KindFunction:      {CRD},
}

// A Package is the checked content of an image or a folder.
type Package struct {
	Kind pkgv1.Kind
	// Contents is without its list of objects, whose names may depend on where they are installed.
	Contents pkgv1.Contents
	Objects  []Object

	description []byte
}

// An Object is something that a package installs. It stays JSON, which is a fraction of the size of maps.
type Object struct {
	pkgv1.ObjectReference
	json     []byte
	position manifest.Position
}

// KindOf returns the group and kind of the object that ref names.
func KindOf(ref pkgv1.ObjectReference) schema.GroupKind {
	return schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupKind()
}

// Holds reports whether a type of package may hold such an object.
func Holds(kind pkgv1.Kind, ref pkgv1.ObjectReference) bool {
	return slices.Contains(allowedKinds[kind], KindOf(ref))
}

// Decode returns a copy of the object.
func (o Object) Decode() (*unstructured.Unstructured, error) {
	u := &unstructured.Unstructured{}
	return u, u.UnmarshalJSON(o.json)
}

// add adds a document: the package's description, or one of its objects.
func (p *Package) add(doc manifest.Document) error {
	data, err := doc.MarshalJSON()
	if err != nil {
		return doc.Errorf("", "%w", err)
	}
	if doc.GroupVersionKind().Group == metaGroup {
		if p.description != nil {
			return doc.Errorf("", "a second description of the package; the first is of %s %s", p.Kind, p.Contents.Name)
		}
		p.description = data
		return p.describe(doc)
	}
	if len(p.Objects) == maxObjects {
		return fmt.Errorf("more objects than the limit of %d", maxObjects)
	}
	p.Objects = append(p.Objects, Object{
		ObjectReference: pkgv1.ObjectReference{APIVersion: doc.GetAPIVersion(), Kind: doc.GetKind(), Name: doc.GetName()},
		json:            data,
		position:        doc.Position(),
	})
	return nil
}

// check validates the package once all its documents have been added.
func (p *Package) check() error {
	if p.description == nil {
		return errors.New("no description of the package: it needs a Configuration, Provider or Function of " + metaGroup)
	}
	seen := map[string]manifest.Position{}
	for _, o := range p.Objects {
		id := o.Kind + " " + o.Name
		if allowed := allowedKinds[p.Kind]; !Holds(p.Kind, o.ObjectReference) {
			kinds := make([]string, len(allowed))
			for i, kind := range allowed {
				kinds[i] = kind.Kind
			}
			return fmt.Errorf("%s: a %s cannot hold %s (%s), only: %s", o.position, p.Kind, id, o.APIVersion, strings.Join(kinds, ", "))
		}
		if o.Name == "" {
			return fmt.Errorf("%s: the %s has no name", o.position, o.Kind)
		}
		if first, twice := seen[id]; twice {
			return fmt.Errorf("%s: %s is also at %s", o.position, id, first)
		}
		seen[id] = o.position
	}
	return nil
}
