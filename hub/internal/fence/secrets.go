package fence

import (
	"context"
	"fmt"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/lineage"
	"github.com/axle-hub/axle/hub/internal/store"
)

const secretKind = "Secret"

// ConnectionSecretType is the type of every connection secret.
const ConnectionSecretType corev1.SecretType = "connection.crossplane.io/v1alpha1"

// WriteSecret checks that the subject may write a connection secret.
func (p *Pass) WriteSecret(ctx context.Context, namespace, name string) error {
	if !p.Fenced() {
		return nil
	}
	if err := p.check(func() error { return p.useSecret(ctx, namespace, name, false) }); err != nil {
		return fmt.Errorf("may not write Secret %s/%s: %w", namespace, name, err)
	}
	return nil
}

// useSecret is the rule for Secrets. One in a shared namespace is open to all, unless it is another
// Environment's connection secret or credential, or the hub's own.
func (p *Pass) useSecret(ctx context.Context, namespace, name string, mustExist bool) error {
	if p.own(namespace) {
		return nil
	}
	if err := p.useNamespace(namespace); err != nil {
		return err
	}
	p.fence.waiting.Add(p.subject, secretID(namespace, name))
	secret := &corev1.Secret{}
	err := p.fence.h.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
	switch {
	case apierrors.IsNotFound(err) && mustExist:
		return wait("it does not exist")
	case apierrors.IsNotFound(err):
		return p.notCredential(ctx, namespace, name)
	case err != nil:
		return fmt.Errorf("read Secret %s/%s: %w", namespace, name, err)
	}
	owner, owned := lineage.Parent(secret)
	connection := secret.Type == ConnectionSecretType
	if owned && (connection || lineage.Composed(secret)) {
		if mine, err := p.useSecretOf(ctx, owner); mine || err != nil {
			return err
		}
	}
	// A connection secret without an owner is one that a restore stripped, which its writer takes back.
	if namespace == p.fence.h.Namespace && (mustExist || owned || !connection) {
		return refuse("it is in the hub's own namespace, and %s", p.claims())
	}
	return p.notCredential(ctx, namespace, name)
}

// useSecretOf reports whether a Secret's owner descends from one of the Environment's claims, and
// fails if the subject may not read that owner.
func (p *Pass) useSecretOf(ctx context.Context, owner lineage.Ref) (mine bool, err error) {
	if owner.ID() == p.subject {
		return true, nil
	}
	if namespaced, err := p.fence.resources.Namespaced(owner.GroupVersionKind); err != nil || namespaced {
		return false, err // The owner is a claim beside the Secret, in no Environment.
	}
	if err := p.read(ctx, owner); err != nil {
		return false, fmt.Errorf("it was written for %s: %w", owner, err)
	}
	return p.descends(ctx, owner), nil
}

// descends reports whether a resource is proved to come from one of the Environment's claims.
func (p *Pass) descends(ctx context.Context, ref lineage.Ref) bool {
	item, err := p.get(ctx, ref)
	if err != nil || item == nil {
		return false
	}
	from, err := p.trace(ctx, ref, item)
	return err == nil && p.own(from.namespace)
}

// notCredential fails for a Secret that a ProviderConfig uses which the subject may not.
func (p *Pass) notCredential(ctx context.Context, namespace, name string) error {
	secret := corev1.SecretReference{Namespace: namespace, Name: name}
	for _, group := range p.configGroups {
		kind, err := p.configKindIn(group)
		if err != nil {
			return err
		}
		if p.recording {
			p.fence.waiting.Add(p.subject, lineage.ID{GroupKind: kind.GroupKind()})
		}
		configs, err := p.fence.resources.List(ctx, kind)
		if err != nil {
			return err
		}
		for _, config := range configs {
			ref := lineage.To(kind, config)
			if !slices.Contains(p.fence.credentials.of(ref.ID(), config), secret) {
				continue
			}
			if err := p.judgeConfig(ref, config.GetLabels()); err != nil && !p.descends(ctx, ref) {
				return fmt.Errorf("it is a ProviderConfig's credential: %w", err)
			}
		}
	}
	return nil
}

func secretID(namespace, name string) lineage.ID {
	return lineage.Ref{GroupVersionKind: corev1.SchemeGroupVersion.WithKind(secretKind), Namespace: namespace, Name: name}.ID()
}

// credentials remembers the Secrets that each ProviderConfig names, to spare decoding a whole fleet.
type credentials struct{ byConfig sync.Map }

type namedSecrets struct {
	uid        types.UID
	generation int64
	secrets    []corev1.SecretReference
}

func (c *credentials) of(id lineage.ID, config *store.Item) []corev1.SecretReference {
	cached, _ := c.byConfig.Load(id)
	known, _ := cached.(namedSecrets)
	if known.uid != config.GetUID() || known.generation != config.GetGeneration() {
		known = namedSecrets{config.GetUID(), config.GetGeneration(), secretsNamedBy(config.Unstructured())}
		c.byConfig.Store(id, known)
	}
	return known.secrets
}
