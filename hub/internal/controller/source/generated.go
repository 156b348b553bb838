package source

import (
	"context"
	"crypto/sha256"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/content/generated"
)

const keyGenerated = "values.json"

// readRecord returns the Secret with a Source's generated values. One that does not exist has no resourceVersion.
// It is in the hub's namespace, which backups hold and confined Sources cannot reach. It has no owner, since
// the Source's resources may outlast the Source.
func (l *loader) readRecord(ctx context.Context, from client.Reader, source string) (*corev1.Secret, error) {
	sum := sha256.Sum256([]byte(source))
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
		Namespace: l.Namespace, Name: fmt.Sprintf("axle-generated-%x", sum[:8]), Annotations: map[string]string{keys.AnnotationGeneratedFor: source},
	}}
	if err := from.Get(ctx, client.ObjectKeyFromObject(secret), secret); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("read Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return secret, nil
}

// writeRecord fails if the Secret is no longer as it was read.
func (l *loader) writeRecord(ctx context.Context, secret *corev1.Secret, record generated.Record) (err error) {
	if secret.Data = map[string][]byte{keyGenerated: record}; secret.ResourceVersion == "" {
		err = l.Client.Create(ctx, secret)
	} else {
		err = l.Client.Update(ctx, secret)
	}
	if err != nil {
		return fmt.Errorf("keep the generated values in Secret %s/%s: %w", secret.Namespace, secret.Name, err)
	}
	return nil
}

// applied returns, as JSON, what the hub has of a revision's resources that may hold generated values.
func (l *loader) applied(ctx context.Context, in input, rev *revision) (all [][]byte, _ error) {
	for _, res := range rev.resources {
		if !rev.generates[res.stated] {
			continue
		}
		live, err := l.live(ctx, res, rev.namespace)
		switch {
		case apierrors.IsNotFound(err), meta.IsNoMatchError(err), apierrors.IsForbidden(err):
			continue
		case err != nil:
			return nil, fmt.Errorf("read %s: %w", res.stated, err)
		case in.confined && live.GetAnnotations()[fleet.AnnotationSource] != in.source:
			continue // A team's chart must not learn another's password by naming its Secret.
		}
		live.SetNamespace(res.stated.Namespace)
		live.SetManagedFields(nil)
		text, err := live.MarshalJSON()
		if err != nil {
			return nil, err
		}
		all = append(all, text)
	}
	return all, nil
}

// live reads from the API server, as a cached read would start a watch before the confinement has been checked.
func (l *loader) live(ctx context.Context, res *resource, namespace string) (*unstructured.Unstructured, error) {
	gvk, in := res.stated.WithVersion(res.version), scopeCluster
	if namespaced, err := l.Store.Namespaced(gvk); err != nil {
		return nil, err
	} else if namespaced {
		in = scopeNamespace
	}
	id := in.place(res.stated, namespace)
	return l.Store.Live(ctx, gvk, types.NamespacedName{Namespace: id.Namespace, Name: id.Name})
}
