package packages

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/names"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/apis/pkg/v1alpha1"
	"github.com/axle-hub/axle/apis/pkg/v1beta1"
	"github.com/axle-hub/axle/hub/internal/controller/packages/pki"
	"github.com/axle-hub/axle/hub/internal/controller/packages/workload"
)

const (
	defaultRuntimeConfig = "default"
	crossplaneAuthority  = "crossplane-root-ca"
)

// A site is all that a revision needs before it can run: its settings and its certificates.
type site struct {
	workload.Workload
	// authority is the certificate of the CA, as PEM.
	authority []byte
	// inherited is set while the certificates are those that Crossplane issued.
	inherited bool
}

func (p *pass) prepareSite(ctx context.Context, revision pkgv1.Revision) (*site, error) {
	routes, err := p.routes(ctx)
	if err != nil {
		return nil, err
	}
	contents := cmp.Or(revision.GetSpec().Contents, &pkgv1.Contents{})
	image := routes.resolve(revision.GetSpec().Image)
	if contents.RuntimeImage != "" {
		image = routes.resolve(contents.RuntimeImage)
	}
	s := &site{Workload: workload.Workload{
		Kind: p.Kind, Package: p.Name, Revision: revision.GetName(), Namespace: p.namespace,
		Owner: controllerRef(string(p.Kind)+"Revision", revision),
		Title: contents.Name, Image: image,
		PullPolicy:  p.pkg.GetSpec().PackagePullPolicy,
		PullSecrets: routes.pullSecrets(p.pkg.GetSpec(), image),
	}}
	if err := p.readRuntimeConfigs(ctx, &s.Workload); err != nil {
		return nil, err
	}
	return s, p.issueCertificates(ctx, s)
}

func (p *pass) readRuntimeConfigs(ctx context.Context, w *workload.Workload) error {
	spec := p.pkg.GetRuntime()
	if ref := spec.RuntimeConfigRef; ref != nil {
		var config v1beta1.DeploymentRuntimeConfig
		err := p.client.Get(ctx, client.ObjectKey{Name: ref.Name}, &config)
		if err != nil && (!apierrors.IsNotFound(err) || ref.Name != defaultRuntimeConfig) {
			return fmt.Errorf("read spec.runtimeConfigRef: %w", err)
		}
		w.Config = config.Spec
	}
	if ref := spec.ControllerConfigRef; ref != nil {
		w.Legacy = &v1alpha1.ControllerConfig{}
		if err := p.client.Get(ctx, client.ObjectKey{Name: ref.Name}, w.Legacy); err != nil {
			return fmt.Errorf("read spec.controllerConfigRef: %w", err)
		}
	}
	return nil
}

func (p *pass) issueCertificates(ctx context.Context, s *site) error {
	p.issuing.Lock() // The CA and the hub's client certificate are shared.
	defer p.issuing.Unlock()
	ca, err := p.authority(ctx)
	if err != nil {
		return err
	}
	s.authority = ca.PEM

	own := func(name string) *corev1.Secret {
		return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{
			Namespace: p.namespace, Name: name, OwnerReferences: []metav1.OwnerReference{controllerRef(string(p.Kind), p.pkg)},
		}}
	}
	server, caller := own(s.ServerSecret()), own(s.ClientSecret())
	callerName := p.Name
	if p.Kind == pkgv1.KindFunction {
		callerName = "axle-hub"
		caller = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.hubNamespace, Name: pkgv1.SecretFunctionClient}}
	}
	if err := p.issue(ctx, ca, server, x509.ExtKeyUsageServerAuth, s.Hosts()); err != nil {
		return err
	}
	s.Certificates = names.Hash(string(server.Data[corev1.TLSCertKey]))
	s.inherited = !pki.IssuedByAxle(server.Data)
	return p.issue(ctx, ca, caller, x509.ExtKeyUsageClientAuth, []string{callerName})
}

// issue fills the Secret, with what it already holds if that is still good.
func (p *pass) issue(ctx context.Context, ca *pki.Authority, secret *corev1.Secret, usage x509.ExtKeyUsage, hosts []string) error {
	at, owners := client.ObjectKeyFromObject(secret), secret.OwnerReferences
	err := p.client.Get(ctx, at, secret)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("read Secret %s: %w", at, err)
	}
	exists := err == nil
	if exists && len(owners) > 0 && !slices.ContainsFunc(secret.OwnerReferences, isPackageOwner) && secret.Data[pki.KeyCA] == nil {
		return fmt.Errorf("the Secret %s is in the way of the package's certificate", at)
	}
	if len(owners) > 0 {
		if err := p.mayAdopt(ctx, secret); err != nil {
			return err
		}
	}
	data, err := ca.Ensure(secret.Data, usage, hosts, time.Now())
	if err != nil {
		return fmt.Errorf("issue the certificate %s: %w", at, err)
	}
	if exists {
		return p.patch(ctx, secret, func() { secret.Data, secret.OwnerReferences = data, withOwners(secret, owners...) })
	}
	secret.Data = data
	return p.createSecret(ctx, secret)
}

// authority returns the CA. The first time, it takes over Crossplane's if there is one, so that
// running packages keep their certificates.
func (p *pass) authority(ctx context.Context) (*pki.Authority, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: p.namespace, Name: pkgv1.SecretAuthority}}
	err := p.client.Get(ctx, client.ObjectKeyFromObject(secret), secret)
	if apierrors.IsNotFound(err) {
		var former corev1.Secret
		if err := p.client.Get(ctx, client.ObjectKey{Namespace: p.namespace, Name: crossplaneAuthority}, &former); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("read Crossplane's CA: %w", err)
		}
		secret.Data = former.Data
		if _, err = pki.Load(secret.Data, time.Now()); err != nil {
			secret.Data, err = pki.Generate(time.Now())
		}
		if err == nil {
			err = p.createSecret(ctx, secret)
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

func (p *pass) createSecret(ctx context.Context, secret *corev1.Secret) error {
	if err := p.client.Create(ctx, secret); err != nil {
		return fmt.Errorf("create Secret %s: %w", client.ObjectKeyFromObject(secret), err)
	}
	return awaitCache(ctx, p.client, secret)
}
