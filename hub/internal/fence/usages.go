package fence

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

// UsageKind is that of a Usage.
var UsageKind = v1beta1.GroupVersion.WithKind("Usage")

// Protect checks that the subject may keep a resource from being deleted. It waits for one that does not exist.
func (p *Pass) Protect(ctx context.Context, ref lineage.Ref) error {
	if !p.Fenced() {
		return nil
	}
	if err := p.check(func() error { return p.protect(ctx, ref) }); err != nil {
		return fmt.Errorf("may not protect %s: %w", ref, err)
	}
	return nil
}

// protect is stricter than read. Of an administrator's resources it allows only those that a
// ProviderConfig shows to be within the claim's reach.
func (p *Pass) protect(ctx context.Context, ref lineage.Ref) error {
	if err := p.read(ctx, ref); err != nil || ref.Kind == configKind {
		return err
	}
	item, err := p.get(ctx, ref)
	if err != nil || item == nil {
		return orAbsent(err)
	}
	if from, err := p.trace(ctx, ref, item); err != nil || from.namespace != "" {
		return err
	}
	_, provided, err := p.configKindFor(ref.Group)
	if err != nil || provided && usesConfig(item.Unstructured()) || ref.GroupKind() == objectv1.ObjectKind.GroupKind() {
		return err
	}
	return refuse("it is an administrator's, and %s", p.claims())
}

// protectedBy returns the resource that a Usage names. The Usage's own controller judges what a selector finds.
func protectedBy(u *unstructured.Unstructured) (ref lineage.Ref, named bool) {
	text := func(path ...string) string {
		value, _, _ := unstructured.NestedString(u.Object, append([]string{"spec", "of"}, path...)...)
		return value
	}
	if u.GroupVersionKind().GroupKind() == UsageKind.GroupKind() {
		ref = lineage.Ref{GroupVersionKind: schema.FromAPIVersionAndKind(text("apiVersion"), text("kind")), Name: text("resourceRef", "name")}
	}
	return ref, ref.Name != ""
}
