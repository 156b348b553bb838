package packages

import (
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/names"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/controller/packages/pki"
)

// crossplaneAuthority names the Secret with Crossplane's CA.
const crossplaneAuthority = "crossplane-root-ca"

// A certificateIssuer keeps the Secrets with the certificates of Providers and Functions.
type certificateIssuer struct {
	hub                     writer
	live                    client.Reader
	namespace, hubNamespace string
	// mu is held while issuing, because all packages share the CA and the hub's client certificate.
	mu sync.Mutex
}

// issue makes sure of a package's server and client certificates, and records them in rt.
func (c *certificateIssuer) issue(ctx context.Context, p *packageState, rt *packageRuntime) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	ca, err := c.authority(ctx)
	if err != nil {
		return err
	}
	rt.caBundle = ca.PEM

	owned := func(name string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: c.namespace, Name: name, OwnerReferences: []metav1.OwnerReference{controllerRef(string(p.Kind), p.pkg)},
		}}
	}
	server, caller := owned(rt.ServerSecret()), owned(rt.ClientSecret())
	callerName := p.Name
	if p.Kind == pkgv1.KindFunction {
		callerName = "axle-hub"
		caller = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.hubNamespace, Name: pkgv1.SecretFunctionClient}}
	}
	if err := c.ensure(ctx, p, ca, server, x509.ExtKeyUsageServerAuth, rt.Hosts()); err != nil {
		return err
	}
	rt.Certificates = names.Hash(string(server.Data[corev1.TLSCertKey]))
	rt.issuedByCrossplane = !pki.IssuedByAxle(server.Data)
	return c.ensure(ctx, p, ca, caller, x509.ExtKeyUsageClientAuth, []string{callerName})
}

// ensure gives the Secret a certificate, unless the one that it has is still good.
func (c *certificateIssuer) ensure(ctx context.Context, p *packageState, ca *pki.Authority, secret *corev1.Secret, usage x509.ExtKeyUsage, hosts []string) error {
	at, owners := client.ObjectKeyFromObject(secret), secret.OwnerReferences
	err := c.hub.client.Get(ctx, at, secret)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read Secret %s: %w", at, err)
	}
	exists := err == nil
	if len(owners) > 0 {
		if exists && !slices.ContainsFunc(secret.OwnerReferences, isPackageOwner) && secret.Data[pki.KeyCA] == nil {
			return fmt.Errorf("the Secret %s is in the way of the package's certificate", at)
		}
		if err := checkAdoption(ctx, c.live, p, secret); err != nil {
			return err
		}
	}
	data, err := ca.Ensure(secret.Data, usage, hosts, time.Now())
	if err != nil {
		return fmt.Errorf("issue the certificate %s: %w", at, err)
	}
	if exists {
		return c.hub.patch(ctx, secret, func() { secret.Data, secret.OwnerReferences = data, withOwners(secret, owners...) })
	}
	secret.Data = data
	return c.hub.create(ctx, "Secret", secret)
}

// authority returns the CA. The first time, it takes over Crossplane's if there is one, so that
// running packages keep their certificates.
func (c *certificateIssuer) authority(ctx context.Context) (*pki.Authority, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.namespace, Name: pkgv1.SecretAuthority}}
	err := c.hub.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		var former corev1.Secret
		if err := c.hub.client.Get(ctx, client.ObjectKey{Namespace: c.namespace, Name: crossplaneAuthority}, &former); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read Crossplane's CA: %w", err)
		}
		secret.Data = former.Data
		if _, err = pki.Load(secret.Data, time.Now()); err != nil {
			secret.Data, err = pki.Generate(time.Now())
		}
		if err == nil {
			err = c.hub.create(ctx, "Secret", secret)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("get the CA of packages: %w", err)
	}
	ca, err := pki.Load(secret.Data, time.Now())
	if err != nil {
		return nil, fmt.Errorf("the CA in Secret %s/%s cannot be used, so delete it to get a new one: %w", secret.Namespace, secret.Name, err)
	}
	return ca, nil
}
