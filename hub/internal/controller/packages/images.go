package packages

import (
	"cmp"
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
	"github.com/axle-hub/axle/internal/content/text"
	"github.com/axle-hub/axle/internal/content/xpkg"
	"github.com/axle-hub/axle/internal/trust/signature"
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

// An imageResolver applies the ImageConfigs and the default registry to image references.
type imageResolver struct {
	defaultRegistry string
	configs         []v1beta1.ImageConfig
}

func readImageResolver(ctx context.Context, cached client.Reader, defaultRegistry string) (imageResolver, error) {
	var list v1beta1.ImageConfigList
	if err := cached.List(ctx, &list); err != nil {
		return imageResolver{}, fmt.Errorf("list ImageConfigs: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b v1beta1.ImageConfig) int { return strings.Compare(a.Name, b.Name) })
	return imageResolver{defaultRegistry, list.Items}, nil
}

// longestMatch returns, of the ImageConfigs that have a feature, the one with the longest prefix of image.
func (r imageResolver) longestMatch(image string, has func(v1beta1.ImageConfigSpec) bool) (found *v1beta1.ImageConfig, prefix string) {
	for i, config := range r.configs {
		for _, match := range config.Spec.MatchImages {
			if has(config.Spec) && strings.HasPrefix(image, match.Prefix) && (found == nil || len(match.Prefix) > len(prefix)) {
				found, prefix = &r.configs[i], match.Prefix
			}
		}
	}
	return found, prefix
}

// qualify puts the default registry before an image that names none.
func (r imageResolver) qualify(image string) string {
	if _, err := xpkg.ParseReference(image, ""); err != nil && r.defaultRegistry != "" {
		return r.defaultRegistry + "/" + image
	}
	return image
}

// resolve applies the best rewrite, to the image as written or else under the default registry.
func (r imageResolver) resolve(image string) string {
	for _, form := range []string{image, r.qualify(image)} {
		if config, prefix := r.longestMatch(form, func(s v1beta1.ImageConfigSpec) bool { return s.RewriteImage != nil }); config != nil {
			return r.qualify(config.Spec.RewriteImage.Prefix + strings.TrimPrefix(form, prefix))
		}
	}
	return r.qualify(image)
}

// repository identifies a package, whatever its version and by whichever name it is asked for.
func (r imageResolver) repository(image string) string {
	repository, _, _ := xpkg.Split(r.resolve(image))
	return repository
}

// pullSecrets returns the package's own, and the one that an ImageConfig has for the resolved image.
func (r imageResolver) pullSecrets(spec *pkgv1.PackageSpec, resolved string) []corev1.LocalObjectReference {
	secrets := slices.Clone(spec.PackagePullSecrets)
	if config, _ := r.longestMatch(resolved, func(s v1beta1.ImageConfigSpec) bool {
		return s.Registry != nil && s.Registry.Authentication != nil
	}); config != nil {
		secrets = append(secrets, config.Spec.Registry.Authentication.PullSecretRef)
	}
	return secrets
}

// verification returns the ImageConfig that says who must have signed an image, or nil. One for the image as it
// was written counts too, so that adding a mirror turns no check off.
func (r imageResolver) verification(image string) *v1beta1.ImageConfig {
	for _, form := range []string{r.resolve(image), r.qualify(image), image} {
		if config, _ := r.longestMatch(form, func(s v1beta1.ImageConfigSpec) bool { return s.Verification != nil }); config != nil {
			return config
		}
	}
	return nil
}

// runtimeImage returns what a revision's pods run. A tag may have moved since its signature was checked, so
// an image that needs one is named by its digest.
func (r imageResolver) runtimeImage(revision *pkgv1.RevisionSpec) string {
	if revision.Contents != nil && revision.Contents.RuntimeImage != "" {
		return r.resolve(revision.Contents.RuntimeImage)
	}
	image := r.resolve(revision.Image)
	if _, _, digest := xpkg.Split(image); digest == "" && revision.Digest != "" && r.verification(revision.Image) != nil {
		return image + "@" + revision.Digest
	}
	return image
}

// reference returns where an image is pulled from.
func (r imageResolver) reference(image string) (name.Reference, error) {
	ref, err := xpkg.ParseReference(r.resolve(image), "")
	if err != nil {
		return nil, fmt.Errorf("%w: write REGISTRY/REPOSITORY:TAG, or give the hub a default with --package-registry", err)
	}
	return ref, nil
}

// A puller reads from registries with a package's pull secrets. It lasts for one reconcile.
type puller struct {
	*packageState
	resolver  imageResolver
	registry  xpkg.Registry
	secrets   client.Reader
	namespace string
	// trustedRoot is Options.TrustedRoot.
	trustedRoot string
	// pulled spares a second download. It is keyed by digest.
	pulled map[string]*xpkg.Package
}

// login returns an image's reference, and a client that is logged in to its registry.
func (p *puller) login(ctx context.Context, image string) (name.Reference, xpkg.Registry, error) {
	ref, err := p.resolver.reference(image)
	if err != nil {
		return nil, xpkg.Registry{}, err
	}
	logins := xpkg.Logins{}
	for _, named := range p.resolver.pullSecrets(p.pkg.GetSpec(), p.resolver.resolve(image)) {
		at, secret := client.ObjectKey{Namespace: p.namespace, Name: named.Name}, &corev1.Secret{}
		err := p.secrets.Get(ctx, at, secret)
		if err == nil {
			err = logins.Add(secret)
		}
		if err != nil {
			return nil, xpkg.Registry{}, fmt.Errorf("read the pull secret %s: %w", at, err)
		}
	}
	return ref, p.registry.WithLogins(logins), nil
}

func (p *puller) digest(ctx context.Context, image string) (string, error) {
	ref, registry, err := p.login(ctx, image)
	if err != nil {
		return "", err
	}
	return registry.Digest(ctx, ref)
}

func (p *puller) pull(ctx context.Context, image, digest string) (*xpkg.Package, error) {
	if pulled := p.pulled[digest]; pulled != nil {
		return pulled, nil
	}
	ref, registry, err := p.login(ctx, image)
	if err != nil {
		return nil, err
	}
	if config := p.resolver.verification(image); config != nil {
		if err := registry.Verify(ctx, ref, digest, p.policy(ctx, config.Spec.Verification)); err != nil {
			return nil, fmt.Errorf("verify %s as ImageConfig %s asks: %w", image, config.Name, err)
		}
	}
	pulled, err := registry.Pull(ctx, ref, digest)
	if err != nil {
		return nil, err
	}
	if pulled.Kind != p.Kind {
		return nil, fmt.Errorf("%s is a %s, not a %s", image, pulled.Kind, p.Kind)
	}
	p.pulled[digest] = pulled
	return pulled, nil
}

func (p *puller) policy(ctx context.Context, verification *v1beta1.Verification) signature.Policy {
	return signature.Policy{
		Authorities: cmp.Or(verification.Cosign, &v1beta1.Cosign{}).Authorities, TrustedRoot: p.trustedRoot,
		Key: func(ref v1beta1.SecretKeyReference) ([]byte, error) {
			at, secret := client.ObjectKey{Namespace: p.namespace, Name: ref.Name}, &corev1.Secret{}
			if err := p.secrets.Get(ctx, at, secret); err != nil {
				return nil, fmt.Errorf("read the key in Secret %s: %w", at, err)
			}
			return text.Decode(secret.Data[ref.Key])
		},
	}
}

// contents pulls an image and sums it up, with its objects under the names that they will have.
func (p *puller) contents(ctx context.Context, image, digest string) (*pkgv1.Contents, error) {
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
