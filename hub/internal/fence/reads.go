package fence

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/lineage"
)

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
	if ref.Group == corev1.GroupName && ref.Kind == secretKind {
		return p.useSecret(ctx, ref.Namespace, ref.Name, true)
	}
	if err := p.useNamespace(ref.Namespace); err != nil {
		return err
	}
	item, err := p.get(ctx, ref)
	if err != nil {
		return err
	}
	if item == nil {
		return wait("it does not exist")
	}
	// The namespace that a reference gives for a cluster-scoped kind means nothing.
	ref.Namespace = item.GetNamespace()
	if ref.Kind == configKind {
		return p.judgeConfig(ref, item.GetLabels())
	}
	from, err := p.trace(ctx, ref, item)
	if err != nil || p.own(from.namespace) {
		return err
	}
	if err := p.foreign("its claim", p.owners(from.namespace)); err != nil {
		return err
	}
	// An administrator's Object shows what is on its spoke.
	return p.useConfigsOf(ctx, item.Unstructured())
}

func (p *Pass) useNamespace(namespace string) error {
	return p.foreign("namespace "+namespace, p.owners(namespace))
}

// Compose checks that the subject, a composite, may create or change a resource.
func (p *Pass) Compose(ctx context.Context, u *unstructured.Unstructured) error {
	if !p.Fenced() {
		return nil
	}
	return p.check(func() error {
		gvk := u.GroupVersionKind()
		if err := p.useNamespace(u.GetNamespace()); err != nil {
			return err
		}
		if gvk.Group == corev1.GroupName && gvk.Kind == secretKind {
			return p.useSecret(ctx, u.GetNamespace(), u.GetName(), false)
		}
		if err := p.useConfigsOf(ctx, u); err != nil {
			return err
		}
		for _, secret := range secretsNamedBy(u) {
			if err := p.useSecret(ctx, secret.Namespace, secret.Name, false); err != nil {
				return fmt.Errorf("may not use Secret %s/%s: %w", secret.Namespace, secret.Name, err)
			}
		}
		return nil
	})
}

// Claim checks that the subject may compose a claim in a namespace. That claim is fenced by its own
// namespace, so anywhere else it would reach spokes that the subject cannot.
func (p *Pass) Claim(namespace string) error {
	if !p.Fenced() || p.environment == nil || p.own(namespace) {
		return nil
	}
	return refuse("a claim in namespace %s would be outside Environment %s", namespace, p.environment.Name)
}

// secretsNamedBy returns the Secrets on the hub that a provider would read or write for a resource.
func secretsNamedBy(u *unstructured.Unstructured) []corev1.SecretReference {
	spec, _ := u.Object["spec"].(map[string]any)
	if u.GroupVersionKind().GroupKind() == objectv1.ObjectKind.GroupKind() || (spec["forProvider"] == nil && u.GetKind() != configKind) {
		// Other references are to a spoke, or are parameters that are checked where they are used.
		spec = map[string]any{"writeConnectionSecretToRef": spec["writeConnectionSecretToRef"]}
	}
	return secretsIn("", spec)
}

// secretsIn finds references by Crossplane's convention: a namespace and a name in a field such as
// passwordSecretRef or secretKeyRef.
func secretsIn(field string, value any) (found []corev1.SecretReference) {
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			found = append(found, secretsIn(field, entry)...)
		}
	case map[string]any:
		namespace, _ := value["namespace"].(string)
		name, _ := value["name"].(string)
		if namespace != "" && name != "" && strings.Contains(strings.ToLower(field), "secret") {
			return []corev1.SecretReference{{Namespace: namespace, Name: name}}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, secretsIn(key, value[key])...)
		}
	}
	return found
}
