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
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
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
	}
	return in, nil
}
