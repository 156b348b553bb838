package composite

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/apiextensions/v1beta1"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/fair"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
	"github.com/axle-hub/axle/internal/composition/function/remote"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

// Options configure the composite controllers.
type Options struct {
	// FunctionTimeout bounds one call to a function that is not built in. Zero means the default.
	FunctionTimeout time.Duration
}

// AddFlags binds the options to flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.DurationVar(&o.FunctionTimeout, "function-timeout", remote.DefaultTimeout, "How long a composition function may take to answer one call.")
}

// workers is per kind of composite. They mostly wait for the API server.
const workers = 12

// A Factory runs a controller for each kind of composite, and holds what they share.
type Factory struct {
	h         *host.Host
	functions *remote.Client
	kinds     kindCache
}

// NewFactory must be called before the manager starts.
func NewFactory(h *host.Host, o Options) (*Factory, error) {
	known := h.Manager.GetScheme()
	if err := errors.Join(v1.AddToScheme(known), v1beta1.AddToScheme(known), pkgv1.AddToScheme(known), fence.AddToScheme(h)); err != nil {
		return nil, err
	}
	f := &Factory{h: h}
	f.functions = remote.NewClient(f.endpoint, cmp.Or(o.FunctionTimeout, remote.DefaultTimeout))
	return f, nil
}

// Run reconciles the composites of an XRD until ctx ends, and returns once every worker has stopped.
// After an error the caller must cancel ctx, to end the watches that did start.
func (f *Factory) Run(ctx context.Context, xrd *v1.CompositeResourceDefinition) error {
	kind := xrd.CompositeGVK()
	label := kind.GroupKind().String()
	r := &reconciler{h: f.h, kind: kind, shape: xcrd.ShapeOf(xrd), kinds: &f.kinds}
	r.queue = fair.NewController(fair.Options[lineage.ID]{Kind: label, Workers: workers, Lane: r.index.lane, Watch: r.watch, Reconciler: r})
	r.composer = composer{
		h: f.h, xrd: xrd, functions: f.functions, wake: r.queue.Add,
		seconds: renderSeconds.WithLabelValues(label), errors: renderErrors.WithLabelValues(label),
	}
	r.write = writer{
		store: f.h.Store, live: f.h.Reader, retained: f.h.Retained,
		secrets: connection.Publisher{Store: f.h.Store, Live: f.h.Reader, FieldManager: secretFieldManager},
	}
	r.status = statusWriter{store: f.h.Store, events: f.h.Events, queueBusy: r.queue.Busy}
	defer renderSeconds.DeleteLabelValues(label)
	defer renderErrors.DeleteLabelValues(label)
	return r.queue.Start(ctx)
}

// Close closes the connections to functions.
func (f *Factory) Close() { f.functions.Close() }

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
