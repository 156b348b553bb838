package fence

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

const defaultConfig = "default"

func waitForAbsent() error { return blocked.Waitingf("it does not exist") }

// access has the rules that depend on other resources of the hub.
type access struct {
	subject lineage.ID
	team    team
	hub     reader
}

// read is the rule for copying from a resource.
func (a access) read(ctx context.Context, ref lineage.Ref) error {
	switch {
	case ref.GroupKind() == secretKind:
		return a.useSecret(ctx, client.ObjectKey{Namespace: ref.Namespace, Name: ref.Name}, reading)
	case ref.Group == fleetv1alpha1.GroupVersion.Group && (ref.Kind != "Environment" || ref.Name != a.team.environmentName()):
		return refuse("it describes other Environments or teams, and %s", a.team)
	}
	if err := a.team.useNamespaceOf(ref); err != nil {
		return err
	}
	item, err := a.hub.get(ctx, ref)
	if item == nil {
		return cmp.Or(err, waitForAbsent())
	}
	// The namespace that a reference gives for a cluster-scoped kind means nothing.
	ref.Namespace = item.GetNamespace()
	if ref.Kind == configKind {
		return a.team.useConfig(ref, item)
	}
	o, err := findOwner(ctx, a.hub, a.subject, ref, item)
	if err != nil || o.isClaimIn(a.team.namespace) {
		return err
	}
	if err := a.team.useResourcesOf(o); err != nil {
		return err
	}
	// The status of an Object or a managed resource shows what is behind its ProviderConfig.
	return a.useConfigsOf(ctx, item.Unstructured())
}

// protect is the rule for Usages, and is stricter than read. Of the resources that descend from no
// claim it allows only those that a ProviderConfig shows to be within the team's reach.
func (a access) protect(ctx context.Context, ref lineage.Ref) error {
	if err := a.read(ctx, ref); err != nil || ref.Kind == configKind {
		return err
	}
	item, err := a.hub.get(ctx, ref)
	if item == nil {
		return cmp.Or(err, waitForAbsent())
	}
	if o, err := findOwner(ctx, a.hub, a.subject, ref, item); err != nil || o.claimed {
		return err
	}
	if ref.GroupKind() == objectv1.ObjectKind.GroupKind() || a.team.configGroupOf(ref.Group) != "" && isManaged(item.Unstructured()) {
		return nil
	}
	return refuse("it is an administrator's, and %s", a.team)
}

// compose is the rule for creating or changing a resource.
func (a access) compose(ctx context.Context, u *unstructured.Unstructured) error {
	ref := lineage.To(u.GroupVersionKind(), u)
	if err := a.team.useNamespaceOf(ref); err != nil {
		return err
	}
	if ref.GroupKind() == secretKind {
		return a.useSecret(ctx, client.ObjectKeyFromObject(u), naming)
	}
	if err := a.useConfigsOf(ctx, u); err != nil {
		return err
	}
	// A wait for one Secret must not hide the refusal of another.
	var last error
	for _, secret := range secretsNamedBy(u) {
		if err := a.useSecret(ctx, secret.key, secret.use); err != nil {
			last = fmt.Errorf("may not use Secret %s: %w", secret.key, err)
			if !blocked.IsWaiting(err) {
				break
			}
		}
	}
	return last
}

// useConfig wakes the subject even if it passes, since a ProviderConfig can move to another Environment.
func (a access) useConfig(ctx context.Context, ref lineage.Ref) error {
	a.hub.wakeOn(ref.ID())
	config, err := a.hub.get(ctx, ref)
	if config == nil {
		return cmp.Or(err, blocked.Waitingf("waiting for ProviderConfig %s of %s: its labels decide who may use it", ref.Name, ref.Group))
	}
	return a.team.useConfig(ref, config)
}

// useConfigsOf checks the ProviderConfig through which a provider would act on a resource.
func (a access) useConfigsOf(ctx context.Context, u *unstructured.Unstructured) error {
	group := a.team.configGroupOf(u.GroupVersionKind().Group)
	if group == "" || !isManaged(u) {
		return nil
	}
	kind, err := a.hub.configKind(group)
	if err != nil {
		return err
	}
	name := cmp.Or(field.Text(u.Object, "spec", "providerConfigRef", "name"), defaultConfig)
	if err := a.useConfig(ctx, lineage.Ref{GroupVersionKind: kind, Name: name}); err != nil {
		return err
	}
	// Older providers still read this field.
	if name := field.Text(u.Object, "spec", "providerRef", "name"); name != "" {
		return a.useConfig(ctx, lineage.Ref{GroupVersionKind: kind, Name: name})
	}
	return nil
}

// isManaged reports whether a provider would act on a resource.
func isManaged(u *unstructured.Unstructured) bool {
	spec := field.Map(u.Object, "spec")
	return spec["forProvider"] != nil || spec["providerConfigRef"] != nil
}

// protectedBy returns the resource that a Usage names. The Usage controller checks what a selector finds.
func protectedBy(u *unstructured.Unstructured) (ref lineage.Ref, named bool) {
	if u.GroupVersionKind().GroupKind() == UsageKind.GroupKind() {
		of := field.Map(u.Object, "spec", "of")
		ref.GroupVersionKind = schema.FromAPIVersionAndKind(field.Text(of, "apiVersion"), field.Text(of, "kind"))
		ref.Name = field.Text(of, "resourceRef", "name")
	}
	return ref, ref.Name != ""
}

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
