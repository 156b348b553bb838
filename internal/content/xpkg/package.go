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

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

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

const (
	metaGroup   = "meta.pkg.crossplane.io"
	labelFamily = "pkg.crossplane.io/provider-family"
)

// description is crossplane.yaml, in any of its versions.
type description struct {
	Spec struct {
		Crossplane struct {
			Version string `json:"version"`
		} `json:"crossplane"`
		DependsOn  []dependency `json:"dependsOn"`
		Image      string       `json:"image"`
		Controller struct {
			Image              string `json:"image"`
			PermissionRequests []any  `json:"permissionRequests"`
		} `json:"controller"`
	} `json:"spec"`
}

type dependency struct {
	Kind          pkgv1.Kind `json:"kind"`
	Package       string     `json:"package"`
	Configuration string     `json:"configuration"`
	Provider      string     `json:"provider"`
	Function      string     `json:"function"`
	Version       string     `json:"version"`
}

func (p *Package) describe(doc manifest.Document) error {
	p.Kind = pkgv1.Kind(doc.GetKind())
	if allowedKinds[p.Kind] == nil {
		return doc.Errorf("kind", "%s is not a type of package: use Configuration, Provider or Function", p.Kind)
	}
	if doc.GetName() == "" {
		return doc.Errorf("metadata.name", "the package has no name")
	}
	if problems := validation.IsDNS1123Subdomain(doc.GetName()); len(problems) > 0 {
		return doc.Errorf("metadata.name", "%q cannot name a package: %s", doc.GetName(), problems[0])
	}
	var d description
	if err := doc.Decode(&d); err != nil {
		return err
	}
	p.Contents = pkgv1.Contents{Name: doc.GetName(), Crossplane: d.Spec.Crossplane.Version, RuntimeImage: d.Spec.Image}
	if p.Kind == pkgv1.KindProvider {
		p.Contents.Family = doc.GetLabels()[labelFamily]
		p.Contents.RuntimeImage = d.Spec.Controller.Image
		p.Contents.RequestsPermissions = len(d.Spec.Controller.PermissionRequests) > 0
	}
	if p.Contents.Crossplane != "" {
		if _, err := semver.NewConstraint(p.Contents.Crossplane); err != nil {
			return doc.Errorf("spec.crossplane.version", "spec.crossplane.version: %w", err)
		}
	}
	if len(d.Spec.DependsOn) > maxDependencies {
		return doc.Errorf("spec.dependsOn", "more dependencies than the limit of %d", maxDependencies)
	}
	for i, written := range d.Spec.DependsOn {
		parsed, err := written.parse()
		if err != nil {
			path := fmt.Sprintf("spec.dependsOn[%d]", i)
			return doc.Errorf(path, "%s: %w", path, err)
		}
		p.Contents.DependsOn = append(p.Contents.DependsOn, parsed)
	}
	return nil
}

func (d dependency) parse() (pkgv1.Dependency, error) {
	spellings := []pkgv1.Dependency{
		{Kind: d.Kind, Package: d.Package},
		{Kind: pkgv1.KindConfiguration, Package: d.Configuration},
		{Kind: pkgv1.KindProvider, Package: d.Provider},
		{Kind: pkgv1.KindFunction, Package: d.Function},
	}
	named := slices.DeleteFunc(spellings, func(s pkgv1.Dependency) bool { return s.Package == "" })
	if len(named) != 1 || allowedKinds[named[0].Kind] == nil {
		return pkgv1.Dependency{}, errors.New("give one of configuration, provider and function, or package with such a kind")
	}
	parsed := named[0]
	parsed.Version = d.Version
	if _, err := name.NewRepository(parsed.Package); err != nil {
		return parsed, fmt.Errorf("give a repository, without tag or digest: %w", err)
	}
	var err error
	if IsDigest(d.Version) {
		_, err = v1.NewHash(d.Version)
	} else {
		_, err = semver.NewConstraint(d.Version)
	}
	if err != nil {
		return parsed, fmt.Errorf("version %q is neither a range of versions nor a digest", d.Version)
	}
	return parsed, nil
}

// IsDigest reports whether a dependency's version, or a reference's identifier, is a digest.
func IsDigest(version string) bool { return strings.HasPrefix(version, "sha256:") }
