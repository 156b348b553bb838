package fence

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

var secretKind = schema.GroupKind{Kind: "Secret"}

// A secretUse is what a claim's descendant does with a Secret.
type secretUse int

const (
	// reading copies from one that exists.
	reading secretUse = iota
	// naming composes it, or leaves it to a provider, which may read it or make it.
	naming
	// publishing writes connection details to it.
	publishing
)

// ConnectionSecretType is the type of every connection secret.
const ConnectionSecretType corev1.SecretType = "connection.crossplane.io/v1alpha1"

// WriteSecret checks that the subject may write a connection secret.
func (p *Pass) WriteSecret(ctx context.Context, namespace, name string) error {
	if !p.Fenced() {
		return nil
	}
	if err := p.check(func() error { return p.useSecret(ctx, namespace, name, publishing) }); err != nil {
		return fmt.Errorf("may not write Secret %s/%s: %w", namespace, name, err)
	}
	return nil
}

// useSecret is the rule for Secrets. One in a shared namespace is open to all, unless it was written for
// another namespace's claim or is another Environment's credential. In a namespace that only holds
// connection secrets, a claim has those that were written for the claims of its own namespace.
func (p *Pass) useSecret(ctx context.Context, namespace, name string, use secretUse) error {
	if namespace == p.namespace {
		return nil
	}
	closed := p.useNamespace(namespace)
	if closed != nil && !p.holdsConnectionSecrets(namespace) {
		return closed
	}
	p.fence.waiting.Add(p.subject, secretID(namespace, name))
	secret := &corev1.Secret{}
	err := p.fence.h.Client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, secret)
	switch {
	case apierrors.IsNotFound(err) && closed != nil && use != publishing:
		return blocked.Waitingf("it is not yet a connection secret of the claim: %v", closed)
	case apierrors.IsNotFound(err) && use == reading:
		return orAbsent(nil)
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
	if closed != nil && (use != publishing || owned || !connection) {
		return closed
	}
	return p.notCredential(ctx, namespace, name)
}

// useSecretOf reports whether a Secret's owner descends from a claim of the subject's namespace, and
// fails if the subject may not read that owner.
func (p *Pass) useSecretOf(ctx context.Context, owner lineage.Ref) (mine bool, err error) {
	if owner.ID() == p.subject {
		return true, nil
	}
	if namespaced, err := p.fence.resources.Namespaced(owner.GroupVersionKind); err != nil || namespaced {
		return false, err // The owner is a claim beside the Secret.
	}
	if err := p.read(ctx, owner); err != nil {
		return false, fmt.Errorf("it was written for %s: %w", owner, err)
	}
	return p.descends(ctx, owner), nil
}

// descends reports whether a resource is proved to come from a claim of the subject's namespace.
func (p *Pass) descends(ctx context.Context, ref lineage.Ref) bool {
	item, err := p.get(ctx, ref)
	if err != nil || item == nil {
		return false
	}
	from, err := p.trace(ctx, ref, item)
	return err == nil && from.namespace == p.namespace
}

// notCredential fails for a Secret that a ProviderConfig uses which the subject may not.
func (p *Pass) notCredential(ctx context.Context, namespace, name string) error {
	secret := secretRef{corev1.SecretReference{Namespace: namespace, Name: name}, naming}
	for _, group := range p.configGroups {
		kind, err := configKindIn(p.fence.h.Client.RESTMapper(), group)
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
			if err := p.judgeConfig(ref, config); err != nil && !p.descends(ctx, ref) {
				return fmt.Errorf("it is a ProviderConfig's credential: %w", err)
			}
		}
	}
	return nil
}

func secretID(namespace, name string) lineage.ID {
	return lineage.ID{GroupKind: secretKind, Namespace: namespace, Name: name}
}
