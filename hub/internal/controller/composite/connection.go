package composite

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

func (c composite) connectionSecret(key client.ObjectKey) connection.Secret {
	return connection.Secret{Key: key, OwnerKind: c.ref.GroupVersionKind, Owner: c.object}
}

// childDetails returns a child's connection details.
func childDetails(ctx context.Context, read *reader, pass *fence.Checker, u *unstructured.Unstructured) (map[string][]byte, error) {
	key, ok := connection.KeyOf(u)
	if !ok {
		return nil, nil
	}
	secret, err := read.secret(ctx, key)
	if secret == nil {
		return nil, err
	}
	// A refused Secret reads as empty, so that a render can still move the child to another.
	err = pass.CheckRead(ctx, lineage.To(connection.SecretKind, secret))
	if fence.IsRefused(err) {
		return nil, nil
	}
	return secret.Data, err
}

// ownSecret returns the composite's connection secret or nil, if the fence lets the composite write it.
// It reads the store, as the Publisher does. The manager's cache may lack the last write, and a
// render from that would replace a password that the one before had generated.
func ownSecret(ctx context.Context, read *reader, pass *fence.Checker, key client.ObjectKey) (*corev1.Secret, error) {
	if err := pass.CheckWriteSecret(ctx, key.Namespace, key.Name); err != nil {
		return nil, err
	}
	return read.secretFrom(key, func(into *corev1.Secret) error {
		item, err := read.store.Get(ctx, connection.SecretKind, key)
		if err != nil {
			return err
		}
		return item.Decode(into)
	})
}

// publishedDetails returns what the composite has published in the Secret that next names.
func publishedDetails(ctx context.Context, read *reader, pass *fence.Checker, c composite, next *unstructured.Unstructured) (map[string][]byte, error) {
	key, ok := connection.KeyOf(next)
	if !ok {
		return nil, nil
	}
	secret, err := ownSecret(ctx, read, pass, key)
	if secret == nil || c.connectionSecret(key).CheckOwner(secret, secret.Type) != nil {
		return nil, err
	}
	return secret.Data, nil
}

// publish writes the composite's connection secret, and reports whether it changed one that existed.
func publish(ctx context.Context, to connection.Publisher, read *reader, c composite, rendered *rendering, mem *memory) (updated bool, _ error) {
	key, ok := connection.KeyOf(c.object)
	if !ok {
		return false, nil
	}
	live, err := ownSecret(ctx, read, rendered.pass, key)
	if err != nil {
		return false, err
	}
	wrote, err := to.Publish(ctx, c.connectionSecret(key), rendered.details)
	switch {
	case errors.Is(err, connection.ErrTaken):
		return false, stalledf("%w", err)
	case apierrors.IsAlreadyExists(err):
		return false, errStale
	case wrote:
		mem.publishedAt = timestamp(time.Now())
	}
	return wrote && live != nil, err
}

// allowedDetails returns the details that an XRD's connectionSecretKeys allow. An empty list allows all.
func allowedDetails(details map[string][]byte, allowed []string) map[string][]byte {
	details = maps.Clone(details)
	maps.DeleteFunc(details, func(key string, _ []byte) bool { return len(allowed) > 0 && !slices.Contains(allowed, key) })
	return details
}
