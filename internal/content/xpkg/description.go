package xpkg

import (
	"errors"
	"fmt"
	"strings"

	"github.com/Masterminds/semver/v3"
	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/content/manifest"
)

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
	var named []pkgv1.Dependency
	for _, spelling := range []pkgv1.Dependency{
		{Kind: d.Kind, Package: d.Package},
		{Kind: pkgv1.KindConfiguration, Package: d.Configuration},
		{Kind: pkgv1.KindProvider, Package: d.Provider},
		{Kind: pkgv1.KindFunction, Package: d.Function},
	} {
		if spelling.Package != "" {
			named = append(named, spelling)
		}
	}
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
