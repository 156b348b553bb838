package fence

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

// A secretUse is what a subject does with a Secret.
type secretUse int

const (
	// reading copies from one that exists.
	reading secretUse = iota
	// naming composes it, or leaves it to a provider, which may read it or make it.
	naming
	// publishing writes connection details to it.
	publishing
)

// useSecret is the rule for Secrets. One in a shared namespace is open to all, unless it was written for
// another namespace's claim, or is the credential of another Environment or of a Source. In a namespace
// that only holds connection secrets, a team has those that were written for its own claims.
func (a access) useSecret(ctx context.Context, key types.NamespacedName, use secretUse) error {
	if key.Namespace == a.team.namespace {
		return nil
	}
	closed := a.team.useNamespace(key.Namespace)
	if closed != nil && !a.team.keepsConnectionSecretsIn(key.Namespace) {
		return closed
	}
	secret, err := a.hub.secret(ctx, key)
	switch {
	case err != nil:
		return err
	case secret == nil && closed != nil && use != publishing:
		return blocked.Waitingf("it is not yet a connection secret of the claim: %v", closed)
	case secret == nil && use == reading:
		return waitForAbsent()
	case secret == nil:
		return a.refuseCredential(ctx, key)
	}
	writer, hasWriter := lineage.Parent(secret)
	isConnection := secret.Type == connection.SecretType
	if hasWriter && (isConnection || lineage.Composed(secret)) {
		if own, err := a.useSecretWrittenFor(ctx, writer); own || err != nil {
			return err
		}
	}
	// A connection secret without an owner is one that a restore stripped, which its writer takes back.
	if takesBack := use == publishing && isConnection && !hasWriter; closed != nil && !takesBack {
		return closed
	}
	return a.refuseCredential(ctx, key)
}

// useSecretWrittenFor fails if the team may not read the resource that a Secret was written for. It
// reports whether that resource descends from one of the team's claims.
func (a access) useSecretWrittenFor(ctx context.Context, writer lineage.Ref) (own bool, err error) {
	if writer.ID() == a.subject {
		return true, nil
	}
	if writer.Namespace == "" {
		// A namespaced owner is then a claim beside the Secret, and the rule for their namespace decides.
		if namespaced, err := a.hub.namespaced(writer.GroupVersionKind); err != nil || namespaced {
			return false, err
		}
	}
	if err := a.read(ctx, writer); err != nil {
		return false, fmt.Errorf("it was written for %s: %w", writer, err)
	}
	item, _ := a.hub.get(ctx, writer) // What cannot be read is not proved to be the team's.
	return item != nil && a.descendsFromOwnClaim(ctx, writer, item), nil
}

func (a access) descendsFromOwnClaim(ctx context.Context, ref lineage.Ref, item resource) bool {
	o, err := findOwner(ctx, a.hub, a.subject, ref, item)
	return err == nil && o.isClaimIn(a.team.namespace)
}

// refuseCredential fails for the credential of a Source, or of a ProviderConfig that the team may not
// use, unless the team has composed that.
func (a access) refuseCredential(ctx context.Context, key types.NamespacedName) error {
	ofSources, err := a.hub.sourceCredentials(ctx)
	if err != nil {
		return err
	}
	for _, ref := range ofSources[key] {
		source, err := a.hub.get(ctx, ref)
		if source == nil || !a.descendsFromOwnClaim(ctx, ref, source) {
			return cmp.Or(err, refuse("it is a Source's credential"))
		}
	}
	for _, group := range a.team.configGroups {
		credentials, err := a.hub.credentials(ctx, group)
		if err != nil {
			return err
		}
		for _, ref := range credentials[key] {
			config, err := a.hub.get(ctx, ref)
			if err != nil {
				return err
			}
			if config == nil {
				continue
			}
			if err := a.team.useConfig(ref, config); err != nil && !a.descendsFromOwnClaim(ctx, ref, config) {
				return fmt.Errorf("it is a ProviderConfig's credential: %w", err)
			}
		}
	}
	return nil
}

func secretID(key types.NamespacedName) lineage.ID {
	return lineage.ID{GroupKind: secretKind, Namespace: key.Namespace, Name: key.Name}
}
