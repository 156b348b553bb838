package claim

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/composition/xr"
)

const secretFieldManager = "axle"

// A secretCopier copies the connection secret of a claim's primary to the claim's namespace.
type secretCopier struct {
	kind      xr.Kind
	cache     client.Reader
	publisher connection.Publisher
}

// secretOf returns the Secret that the claim asks for. Whatever the claim says, that is in its own namespace.
func (c *secretCopier) secretOf(claim *unstructured.Unstructured) (_ connection.Secret, wanted bool) {
	key := client.ObjectKey{Namespace: claim.GetNamespace(), Name: field.Text(claim.Object, "spec", "writeConnectionSecretToRef", "name")}
	return connection.Secret{Key: key, OwnerKind: c.kind.Claim, Owner: claim, Copy: true}, key.Name != ""
}

// publish reports whether it wrote the claim's Secret. The primary may be nil.
func (c *secretCopier) publish(ctx context.Context, claim *unstructured.Unstructured, primary *composite) (wrote bool, _ error) {
	secret, wanted := c.secretOf(claim)
	if !wanted || primary == nil {
		return false, nil
	}
	source, err := c.source(ctx, claim, primary)
	if source == nil {
		return false, err
	}
	wrote, err = c.publisher.Publish(ctx, secret, source.Data)
	if errors.Is(err, connection.ErrTaken) {
		// The error names the Secret's owner, which the claim's team need not be allowed to know.
		return false, blocked.WaitingUpTo(foreignRecheck, "spec.writeConnectionSecretToRef names Secret %s, which exists and is not this claim's", secret.Key)
	}
	return wrote, err
}

// source returns the Secret that the composite wrote, or nil. One that the composite names and does
// not control could be anybody's. Its controller is matched by name, since a restore changes UIDs.
func (c *secretCopier) source(ctx context.Context, claim *unstructured.Unstructured, primary *composite) (*corev1.Secret, error) {
	key, named := connection.KeyOf(primary.decode())
	if !named {
		return nil, nil
	}
	secret := &corev1.Secret{}
	err := c.cache.Get(ctx, key, secret)
	// The claim must not turn Ready ahead of its secret only because the cache is behind.
	if apierrors.IsNotFound(err) && primary.ready() && !meta.IsStatusConditionTrue(status.Conditions(claim), keys.Ready) {
		err = c.publisher.Live.Get(ctx, key, secret)
	}
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("get Secret %s: %w", key, err)
	}
	if owner, _ := lineage.Controller(secret); err != nil || owner.GroupKind() != c.kind.Composite.GroupKind() || compositeKey(owner.Name) != primary.key {
		return nil, nil
	}
	return secret, nil
}

func (c *secretCopier) unpublish(ctx context.Context, claim *unstructured.Unstructured) error {
	if secret, wanted := c.secretOf(claim); wanted {
		return c.publisher.Unpublish(ctx, secret)
	}
	return nil
}
