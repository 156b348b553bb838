package source

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/gitrepo"
)

// A snapshot is what one reconcile decides from, beside the Source's resources.
type snapshot struct {
	source *fleet.Source
	// revision is nil while the Source is suspended, and until its first poll has ended.
	revision     *revision
	hubNamespace string
	kinds        xrdKinds
	// sources, sorted by name, and environments belong to the cache, and must not be changed.
	sources      []fleet.Source
	environments fleet.Environments
}

func takeSnapshot(ctx context.Context, h *host.Host, src *fleet.Source) (*snapshot, error) {
	var sources fleet.SourceList
	var environments fleet.EnvironmentList
	var xrds xpv1.CompositeResourceDefinitionList
	list := func(into client.ObjectList) error { return h.Client.List(ctx, into, client.UnsafeDisableDeepCopy) }
	if err := errors.Join(list(&sources), list(&environments), list(&xrds)); err != nil {
		return nil, err
	}
	slices.SortFunc(sources.Items, func(a, b fleet.Source) int { return cmp.Compare(a.Name, b.Name) })
	return &snapshot{source: src, hubNamespace: h.Namespace, kinds: kindsOf(xrds.Items), sources: sources.Items, environments: environments.Items}, nil
}

// confirmed reports whether someone has confirmed the deletions of this very revision.
func (s *snapshot) confirmed() bool {
	return s.source.Annotations[fleet.AnnotationConfirmed] == s.revision.id
}

// confinementOf returns nil for a Source that is not confined.
func (s *snapshot) confinementOf(src *fleet.Source) *confinement {
	if src.Spec.Environment == "" {
		return nil
	}
	return &confinement{src.Spec.Environment, src.Spec.Namespaces, s.environments, s.hubNamespace, s.kinds.claims}
}

// refusal says why nothing can be applied or pruned, whatever the hub holds.
func (s *snapshot) refusal() *blocked.Error {
	if name := s.source.Spec.Environment; s.revision.failure == nil && name != "" && s.environments.Named(name) == nil {
		return stalledf(fleet.ReasonOutsideEnvironment, "Environment %s does not exist", name)
	}
	return s.revision.failure
}

// readInput returns what the Source's poller is to work from.
func readInput(ctx context.Context, hub client.Reader, snap *snapshot) (input, error) {
	src, spec := snap.source, snap.source.Spec
	in := input{
		remote: gitrepo.Remote{URL: spec.Git.URL}, ref: spec.Git.Ref, interval: time.Minute, suspended: spec.Suspend,
		source: src.Name, tenant: tenantOf(src), confined: spec.Environment != "",
	}
	in.dir, in.options = folder.ForSource(src, snap.environments.Named(spec.Environment))
	if spec.Interval != nil {
		in.interval = spec.Interval.Duration
	}
	if spec.Git.SecretRef == nil {
		return in, nil
	}
	secret, key := &corev1.Secret{}, fence.SourceSecret(*spec.Git.SecretRef, snap.hubNamespace)
	if err := hub.Get(ctx, key, secret); apierrors.IsNotFound(err) {
		in.unusable = fmt.Sprintf("Secret %s does not exist", key)
	} else if err != nil {
		return in, fmt.Errorf("read Secret %s: %w", key, err)
	}
	text := func(key string) string { return string(secret.Data[key]) }
	in.remote.Credentials = gitrepo.Credentials{
		Username: text("username"), Password: text("password"), BearerToken: text("bearerToken"), CA: text("ca.crt"),
		Identity: text("identity"), KnownHosts: text("known_hosts"),
		GitHubApp: gitrepo.GitHubApp{
			ID: text("githubAppID"), InstallationID: text("githubAppInstallationID"),
			PrivateKey: text("githubAppPrivateKey"), BaseURL: text("githubAppBaseURL"),
		},
	}
	return in, nil
}

const kindProviderConfig = "ProviderConfig"

var (
	kindNamespace         = schema.GroupKind{Kind: "Namespace"}
	kindConfigMap         = schema.GroupKind{Kind: "ConfigMap"}
	kindSecret            = schema.GroupKind{Kind: "Secret"}
	kindCRD               = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	kindSealedSecret      = schema.GroupKind{Group: "bitnami.com", Kind: "SealedSecret"}
	kindXRD               = schema.GroupKind{Group: "apiextensions.crossplane.io", Kind: "CompositeResourceDefinition"}
	kindComposition       = schema.GroupKind{Group: kindXRD.Group, Kind: "Composition"}
	kindEnvironmentConfig = schema.GroupKind{Group: kindXRD.Group, Kind: "EnvironmentConfig"}
	kindEnvironment       = schema.GroupKind{Group: fleet.GroupVersion.Group, Kind: "Environment"}
	kindSpoke             = schema.GroupKind{Group: spokev1.GroupVersion.Group, Kind: kindProviderConfig}
	kindObject            = objectv1.ObjectKind.GroupKind()
)

// xrdKinds are the kinds that XRDs define.
type xrdKinds struct {
	claims, composites sets.Set[schema.GroupKind]
	claimVersions      []schema.GroupVersionKind
}

func kindsOf(xrds []xpv1.CompositeResourceDefinition) xrdKinds {
	k := xrdKinds{claims: sets.New[schema.GroupKind](), composites: sets.New[schema.GroupKind]()}
	for i := range xrds {
		k.composites.Insert(xrds[i].CompositeGVK().GroupKind())
		if xrds[i].Spec.ClaimNames != nil {
			k.claims.Insert(xrds[i].ClaimGVK().GroupKind())
			k.claimVersions = append(k.claimVersions, xrds[i].ClaimGVK())
		}
	}
	return k
}

// has reports whether resources of the kind are claims or composites.
func (k xrdKinds) has(kind schema.GroupKind) bool {
	return k.claims.Has(kind) || k.composites.Has(kind)
}

// isHolder reports whether resources of the kind hold others: claims, composites and Objects do.
func (k xrdKinds) isHolder(kind schema.GroupKind) bool { return k.has(kind) || kind == kindObject }

// closesGate reports whether changing a resource of the kind can move a resource between holders.
func (k xrdKinds) closesGate(kind schema.GroupKind) bool {
	return k.isHolder(kind) || kind == kindComposition || kind == kindEnvironmentConfig
}

// A stage orders kinds. Stages are applied first to last, and pruned last to first.
type stage int

const (
	stageContainers  stage = iota // Namespaces and CRDs, which other resources live in
	stageCredentials              // Secrets, ConfigMaps and RBAC, which give access
	stageDefinitions              // XRDs, Compositions, Environments, ProviderConfigs and packages, which claims need
	stageInstances
	stageCount
)

func stageOf(kind schema.GroupKind) stage {
	switch {
	case kind == kindNamespace, kind == kindCRD:
		return stageContainers
	case kind == kindSecret, kind == kindSealedSecret, kind == kindConfigMap, kind.Kind == "ServiceAccount", kind.Group == "rbac.authorization.k8s.io":
		return stageCredentials
	case kind.Kind == "Usage", kind.Kind == "Source":
		return stageInstances
	case kind.Group == kindXRD.Group, kind.Group == "pkg.crossplane.io", kind.Group == fleet.GroupVersion.Group, kind.Kind == kindProviderConfig:
		return stageDefinitions
	}
	return stageInstances
}
