package fence

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

var namespaceKind = schema.GroupKind{Kind: "Namespace"}

// Read checks that the subject may copy from a resource on the hub. It waits for one that does not exist.
func (p *Pass) Read(ctx context.Context, ref lineage.Ref) error {
	if !p.Fenced() {
		return nil
	}
	if err := p.check(func() error { return p.read(ctx, ref) }); err != nil {
		return fmt.Errorf("may not read %s: %w", ref, err)
	}
	return nil
}

func (p *Pass) read(ctx context.Context, ref lineage.Ref) error {
	switch {
	case ref.GroupKind() == secretKind:
		return p.useSecret(ctx, ref.Namespace, ref.Name, reading)
	case ref.Group == fleetv1alpha1.GroupVersion.Group && (ref.Kind != "Environment" || ref.Name != p.Environment()):
		return refuse("it describes other Environments or teams, and %s", p.claims())
	}
	if err := p.useHome(ref); err != nil {
		return err
	}
	item, err := p.get(ctx, ref)
	if err != nil || item == nil {
		return orAbsent(err)
	}
	// The namespace that a reference gives for a cluster-scoped kind means nothing.
	ref.Namespace = item.GetNamespace()
	if ref.Kind == configKind {
		return p.judgeConfig(ref, item)
	}
	from, err := p.trace(ctx, ref, item)
	if err != nil || from.namespace == p.namespace {
		return err
	}
	if err := p.useClaimsOf(from.namespace); err != nil {
		return err
	}
	// An administrator's Object shows what is on its spoke.
	return p.useConfigsOf(ctx, item.Unstructured())
}

// useHome checks the namespace that a resource is in. A Namespace that an Environment lists counts as in itself.
func (p *Pass) useHome(ref lineage.Ref) error {
	if ref.GroupKind() == namespaceKind && len(p.owners(ref.Name)) > 0 {
		return p.useNamespace(ref.Name)
	}
	return p.useNamespace(ref.Namespace)
}

// Compose checks that the subject, a composite, may create or change a resource.
func (p *Pass) Compose(ctx context.Context, u *unstructured.Unstructured) error {
	if !p.Fenced() {
		return nil
	}
	if protected, named := protectedBy(u); named {
		return p.Protect(ctx, protected)
	}
	return p.check(func() error {
		ref := lineage.To(u.GroupVersionKind(), u)
		if err := p.useHome(ref); err != nil {
			return err
		}
		if ref.GroupKind() == secretKind {
			return p.useSecret(ctx, ref.Namespace, ref.Name, naming)
		}
		if err := p.useConfigsOf(ctx, u); err != nil {
			return err
		}
		// A wait for one Secret must not hide the refusal of another.
		var waiting error
		for _, secret := range secretsNamedBy(u) {
			if err := p.useSecret(ctx, secret.Namespace, secret.Name, secret.use); err != nil {
				waiting = fmt.Errorf("may not use Secret %s/%s: %w", secret.Namespace, secret.Name, err)
				if !blocked.IsWaiting(err) {
					break
				}
			}
		}
		return waiting
	})
}
