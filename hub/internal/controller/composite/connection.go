package composite

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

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

// publishedDetails returns what the composite has published in the Secret that next names.
func publishedDetails(ctx context.Context, read *reader, pass *fence.Checker, c composite, next *unstructured.Unstructured) (map[string][]byte, error) {
	key, ok := connection.KeyOf(next)
	if !ok {
		return nil, nil
	}
	if err := pass.CheckWriteSecret(ctx, key.Namespace, key.Name); err != nil {
		return nil, err
	}
	secret, err := read.secret(ctx, key)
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
	if err := rendered.pass.CheckWriteSecret(ctx, key.Namespace, key.Name); err != nil {
		return false, err
	}
	live, err := read.secret(ctx, key)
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
