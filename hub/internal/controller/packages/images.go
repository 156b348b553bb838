package packages

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/apis/pkg/v1beta1"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

const builtInProvider = "provider-kubernetes"

// builtIn names the part of the hub that stands in for a package, or returns "".
func builtIn(kind pkgv1.Kind, image string) string {
	repository, _, _ := xpkg.Split(image)
	switch base := path.Base(repository); {
	case kind == pkgv1.KindProvider && strings.HasPrefix(base, builtInProvider):
		return builtInProvider
	case kind == pkgv1.KindFunction && render.IsBuiltin(base):
		return base
	}
	return ""
}

// routes says where images really are.
type routes struct {
	defaultRegistry string
	configs         []v1beta1.ImageConfig
}

func (p *pass) routes(ctx context.Context) (routes, error) {
	var list v1beta1.ImageConfigList
	if err := p.client.List(ctx, &list); err != nil {
		return routes{}, fmt.Errorf("list ImageConfigs: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b v1beta1.ImageConfig) int { return strings.Compare(a.Name, b.Name) })
	return routes{p.options.Registry, list.Items}, nil
}

// best returns, of the ImageConfigs that have a feature, the one with the longest prefix of image.
func (r routes) best(image string, has func(v1beta1.ImageConfigSpec) bool) (found *v1beta1.ImageConfig, prefix string) {
	for i, config := range r.configs {
		for _, match := range config.Spec.MatchImages {
			if has(config.Spec) && strings.HasPrefix(image, match.Prefix) && (found == nil || len(match.Prefix) > len(prefix)) {
				found, prefix = &r.configs[i], match.Prefix
			}
		}
	}
	return found, prefix
}

func (r routes) qualify(image string) string {
	if _, err := xpkg.ParseReference(image, ""); err != nil && r.defaultRegistry != "" {
		return r.defaultRegistry + "/" + image
	}
	return image
}

// resolve applies the best rewrite, to the image as written or else under the default registry.
func (r routes) resolve(image string) string {
	for _, form := range []string{image, r.qualify(image)} {
		if config, prefix := r.best(form, func(s v1beta1.ImageConfigSpec) bool { return s.RewriteImage != nil }); config != nil {
			return r.qualify(config.Spec.RewriteImage.Prefix + strings.TrimPrefix(form, prefix))
		}
	}
	return r.qualify(image)
}

// repository identifies a package, whatever its version and by whichever name it is asked for.
func (r routes) repository(image string) string {
	repository, _, _ := xpkg.Split(r.resolve(image))
	return repository
}

// pullSecrets returns the package's own, and the one that an ImageConfig has for the resolved image.
func (r routes) pullSecrets(spec *pkgv1.PackageSpec, resolved string) []corev1.LocalObjectReference {
	secrets := slices.Clone(spec.PackagePullSecrets)
	if config, _ := r.best(resolved, func(s v1beta1.ImageConfigSpec) bool {
		return s.Registry != nil && s.Registry.Authentication != nil
	}); config != nil {
		secrets = append(secrets, config.Spec.Registry.Authentication.PullSecretRef)
	}
	return secrets
}

// A location is an image, and a way in to its registry.
type location struct {
	ref      name.Reference
	registry xpkg.Registry
}

func (p *pass) locate(ctx context.Context, image string) (location, error) {
	routes, err := p.routes(ctx)
	if err != nil {
		return location{}, err
	}
	resolved := routes.resolve(image)
	for _, form := range []string{image, routes.qualify(image), resolved} {
		if config, _ := routes.best(form, func(s v1beta1.ImageConfigSpec) bool { return s.Verification != nil }); config != nil {
			return location{}, fmt.Errorf("ImageConfig %s asks for the signature of %s to be verified, which Axle cannot do", config.Name, image)
		}
	}
	ref, err := xpkg.ParseReference(resolved, "")
	if err != nil {
		return location{}, fmt.Errorf("%w: write REGISTRY/REPOSITORY:TAG, or give the hub a default with --package-registry", err)
	}
	logins := xpkg.Logins{}
	for _, named := range routes.pullSecrets(p.pkg.GetSpec(), resolved) {
		at, secret := client.ObjectKey{Namespace: p.namespace, Name: named.Name}, &corev1.Secret{}
		err := p.client.Get(ctx, at, secret)
		if err == nil {
			err = logins.Add(secret)
		}
		if err != nil {
			return location{}, fmt.Errorf("read the pull secret %s: %w", at, err)
		}
	}
	return location{ref, p.registry.WithLogins(logins)}, nil
}

func (p *pass) pull(ctx context.Context, image, digest string) (*xpkg.Package, error) {
	if pulled := p.pulled[digest]; pulled != nil {
		return pulled, nil
	}
	from, err := p.locate(ctx, image)
	if err != nil {
		return nil, err
	}
	pulled, err := from.registry.Pull(ctx, from.ref, digest)
	if err != nil {
		return nil, err
	}
	if pulled.Kind != p.Kind {
		return nil, fmt.Errorf("%s is a %s, not a %s", image, pulled.Kind, p.Kind)
	}
	p.pulled[digest] = pulled
	return pulled, nil
}

// contents pulls an image and sums it up, with its objects under the names that they will have.
func (p *pass) contents(ctx context.Context, image, digest string) (*pkgv1.Contents, error) {
	pulled, err := p.pull(ctx, image, digest)
	if err != nil {
		return nil, err
	}
	contents := pulled.Contents.DeepCopy()
	for _, o := range pulled.Objects {
		ref := p.installedAs(o.ObjectReference)
		if slices.Contains(contents.Objects, ref) {
			return nil, fmt.Errorf("%s holds more than one %s", image, ref.Kind)
		}
		contents.Objects = append(contents.Objects, ref)
	}
	return contents, nil
}
