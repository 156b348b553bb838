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
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/gitrepo"
)

const kindProviderConfig = "ProviderConfig"

// surroundings are what a pass reads of the hub beside the Source's resources. They are the cache's
// own values, and must not be changed.
type surroundings struct {
	sources                    []fleet.Source
	environments               fleet.Environments
	claimKinds, compositeKinds sets.Set[schema.GroupKind]
	claimVersions              []schema.GroupVersionKind
}

func (r *reconciler) survey(ctx context.Context) (surroundings, error) {
	var sources fleet.SourceList
	var environments fleet.EnvironmentList
	var xrds xpv1.CompositeResourceDefinitionList
	list := func(into client.ObjectList) error { return r.Client.List(ctx, into, client.UnsafeDisableDeepCopy) }
	if err := errors.Join(list(&sources), list(&environments), list(&xrds)); err != nil {
		return surroundings{}, err
	}
	slices.SortFunc(sources.Items, func(a, b fleet.Source) int { return cmp.Compare(a.Name, b.Name) })
	s := surroundings{sources: sources.Items, environments: environments.Items, claimKinds: sets.New[schema.GroupKind](), compositeKinds: sets.New[schema.GroupKind]()}
	for i := range xrds.Items {
		s.compositeKinds.Insert(xrds.Items[i].CompositeGVK().GroupKind())
		if xrds.Items[i].Spec.ClaimNames != nil {
			s.claimKinds.Insert(xrds.Items[i].ClaimGVK().GroupKind())
			s.claimVersions = append(s.claimVersions, xrds.Items[i].ClaimGVK())
		}
	}
	return s, nil
}

func (p *pass) confinementOf(src *fleet.Source) *confinement {
	if src.Spec.Environment == "" {
		return nil
	}
	return &confinement{src.Spec.Environment, src.Spec.Namespaces, p.environments, p.Namespace, p.claimKinds}
}

func secretKey(ref fleet.SourceSecretRef, hubNamespace string) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, hubNamespace), Name: ref.Name}
}

func (p *pass) inputOf(ctx context.Context) (input, error) {
	spec := p.src.Spec
	in := input{remote: gitrepo.Remote{URL: spec.Git.URL}, ref: spec.Git.Ref, interval: time.Minute, suspended: spec.Suspend}
	in.dir, in.options = folder.ForSource(p.src, p.environments.Named(spec.Environment))
	if spec.Interval != nil {
		in.interval = spec.Interval.Duration
	}
	if spec.Git.SecretRef == nil {
		return in, nil
	}
	secret, key := &corev1.Secret{}, secretKey(*spec.Git.SecretRef, p.Namespace)
	if err := p.Client.Get(ctx, key, secret); apierrors.IsNotFound(err) {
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

// loadSecretUsers finds the Secrets that Sources and the ProviderConfigs of all providers use.
func (p *pass) loadSecretUsers(ctx context.Context) error {
	if p.users != nil || p.limits == nil {
		return nil
	}
	users := secretUsers{}
	// Of several users the first by name is kept, so that a message does not change between passes.
	add := func(key types.NamespacedName, user string) {
		if known, ok := users[key]; !ok || user < known {
			users[key] = user
		}
	}
	for i := range p.sources {
		src := &p.sources[i]
		if ref := src.Spec.Git.SecretRef; ref != nil {
			add(secretKey(*ref, p.Namespace), "Source "+src.Name)
		}
		if hook := src.Spec.Webhook; hook != nil {
			add(secretKey(hook.SecretRef, p.Namespace), "Source "+src.Name)
		}
	}
	configs, err := p.providerConfigs(ctx)
	if err != nil {
		return fmt.Errorf("find the Secrets that ProviderConfigs use: %w", err)
	}
	for _, config := range configs {
		var fields struct {
			Spec map[string]any `json:"spec"`
		}
		if err := config.Decode(&fields); err != nil {
			return fmt.Errorf("read ProviderConfig %s: %w", config.Name, err)
		}
		secretRefs(fields.Spec, func(key types.NamespacedName) {
			key.Namespace = cmp.Or(key.Namespace, config.Namespace)
			add(key, "ProviderConfig "+config.Name)
		})
	}
	p.users = users
	return nil
}

func (p *pass) providerConfigs(ctx context.Context) ([]*store.Item, error) {
	kinds, err := fence.ConfigKinds(ctx, p.Client)
	if err != nil {
		return nil, err
	}
	var all []*store.Item
	for _, kind := range kinds {
		p.watch(kind)
		items, err := p.Store.List(ctx, kind)
		if err != nil {
			return nil, err
		}
		all = append(all, items...)
	}
	return all, nil
}
