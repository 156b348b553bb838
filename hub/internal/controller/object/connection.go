package object

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/client"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/converge"
)

// A secretPublisher writes and deletes the connection secrets of Objects.
type secretPublisher struct {
	hub       *hubReader
	publisher connection.Publisher
}

func connectionSecretOf(s *snapshot) (_ connection.Secret, ok bool) {
	to := s.object.Spec.WriteConnectionSecretToRef
	if to == nil {
		return connection.Secret{}, false
	}
	return connection.Secret{Key: client.ObjectKey{Namespace: to.Namespace, Name: to.Name}, OwnerKind: objectv1.ObjectKind, Owner: s.item}, true
}

// publish writes the report's connection details. It creates the Secret only once the resource is in place.
func (p secretPublisher) publish(ctx context.Context, s *snapshot, pass *fence.Checker, report *converge.Report) error {
	secret, ok := connectionSecretOf(s)
	if !ok {
		return nil
	}
	if err := pass.CheckWriteSecret(ctx, secret.Key.Namespace, secret.Key.Name); err != nil {
		return err
	}
	ref := lineage.Ref{GroupVersionKind: connection.SecretKind, Namespace: secret.Key.Namespace, Name: secret.Key.Name}
	if existing, err := p.hub.get(ctx, s.id, ref); err != nil || (existing == nil && !report.Current) {
		return err
	}
	_, err := p.publisher.Publish(ctx, secret, report.Details)
	if errors.Is(err, connection.ErrTaken) {
		return invalidf("%s exists already, and is not this Object's connection secret", ref)
	}
	return err
}

func (p secretPublisher) unpublish(ctx context.Context, s *snapshot) error {
	if secret, ok := connectionSecretOf(s); ok {
		return p.publisher.Unpublish(ctx, secret)
	}
	return nil
}
