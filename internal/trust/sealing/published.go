package sealing

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// The hub publishes its current certificate in a ConfigMap of its namespace. RBAC cannot give the
// certificate in a key's Secret without the private key.
const (
	CertificateConfigMap = "axle-sealing-certificate"
	CertificateKey       = "cert.pem"
)

// PublishedCertificate returns that of the hub in the namespace, as PEM.
func PublishedCertificate(ctx context.Context, r client.Reader, namespace string) ([]byte, error) {
	var published corev1.ConfigMap
	switch err := r.Get(ctx, client.ObjectKey{Namespace: namespace, Name: CertificateConfigMap}, &published); {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("you may not read the sealing certificate: that takes the ClusterRole axle:tenant, bound in the hub's namespace or in all (%w)", err)
	case apierrors.IsNotFound(err):
		return nil, fmt.Errorf("there is no sealing certificate in namespace %s: a hub publishes one there, unless it runs with --unseal=false", namespace)
	case err != nil:
		return nil, fmt.Errorf("get the sealing certificate: %w", err)
	}
	pem := []byte(published.Data[CertificateKey])
	if _, err := ParseCertificate(pem); err != nil {
		return nil, fmt.Errorf("read the certificate in ConfigMap %s/%s: %w", namespace, CertificateConfigMap, err)
	}
	return pem, nil
}
