package composite

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/composition/function/remote"
	"github.com/axle-hub/axle/internal/composition/render"
)

// Annotations on a Function that runs elsewhere.
const (
	// annotationTLSSecret names the Secret in the hub's namespace with the tls.crt, tls.key and ca.crt to call it with.
	annotationTLSSecret = "axle.dev/tls-secret"
	// annotationInsecure, if "true", calls it without TLS.
	annotationInsecure = "axle.dev/insecure"
)

// endpoint returns the address of a Function, and the client certificate to call it with.
func (f *Factory) endpoint(ctx context.Context, name string) (remote.Endpoint, error) {
	function := &pkgv1.Function{}
	err := f.h.Client.Get(ctx, client.ObjectKey{Name: name}, function, client.UnsafeDisableDeepCopy)
	switch {
	case apierrors.IsNotFound(err):
		return remote.Endpoint{}, fmt.Errorf("there is no Function %s: %w", name, render.ErrUnknownFunction)
	case err != nil:
		return remote.Endpoint{}, fmt.Errorf("read Function %s: %w", name, err)
	case function.Endpoint() == "" && function.Status.BuiltIn != "":
		return remote.Endpoint{}, render.AliasError(function.Status.BuiltIn)
	case function.Endpoint() == "":
		return remote.Endpoint{}, fmt.Errorf("the Function %s has no endpoint yet", name)
	case function.Annotations[annotationInsecure] == "true":
		return remote.Endpoint{Target: function.Endpoint(), Insecure: true}, nil
	}
	key := client.ObjectKey{Namespace: f.h.Namespace, Name: cmp.Or(function.Annotations[annotationTLSSecret], pkgv1.SecretFunctionClient)}
	secret := &corev1.Secret{}
	if err := f.h.Client.Get(ctx, key, secret); err != nil {
		return remote.Endpoint{}, fmt.Errorf("read the client certificate for Function %s (see its annotations %s and %s): %w", name, annotationTLSSecret, annotationInsecure, err)
	}
	config, err := clientTLS(secret.Data)
	if err != nil {
		return remote.Endpoint{}, fmt.Errorf("read Secret %s: %w", key, err)
	}
	return remote.Endpoint{Target: function.Endpoint(), TLS: config, Version: key.Name + "@" + secret.ResourceVersion}, nil
}

func clientTLS(data map[string][]byte) (*tls.Config, error) {
	certificate, err := tls.X509KeyPair(data[corev1.TLSCertKey], data[corev1.TLSPrivateKeyKey])
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(data[corev1.ServiceAccountRootCAKey]) {
		return nil, fmt.Errorf("%s holds no certificate", corev1.ServiceAccountRootCAKey)
	}
	return &tls.Config{Certificates: []tls.Certificate{certificate}, RootCAs: roots, MinVersion: tls.VersionTLS12}, nil
}
