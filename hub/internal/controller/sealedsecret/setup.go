// Package sealedsecret unseals SealedSecrets, and keeps and renews the keys that open them.
//
// It has three controllers: the unsealer (controller.go, where to start reading), the renewer of the keys
// (keyring.go), and the publisher of the current certificate (publish.go). They share a keyring.
package sealedsecret

import (
	"context"
	"fmt"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/spf13/pflag"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/host"
)

// minRenewPeriod keeps apart the dates of two keys, which count whole seconds.
const minRenewPeriod = 2 * time.Second

var (
	failingGauge = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "axle_sealed_secrets_failing",
		Help: "SealedSecrets whose Secret cannot be made or updated.",
	})
	expiryGauge = promauto.With(metrics.Registry).NewGauge(prometheus.GaugeOpts{
		Name: "axle_sealing_certificate_expiry_timestamp_seconds",
		Help: "When the current sealing certificate expires, in Unix time. Zero while there is none.",
	})
)

// Options configures unsealing.
type Options struct {
	// Unseal is false where the Sealed Secrets controller does this work.
	Unseal bool
	// RenewPeriod is the age at which a key gets a successor. Zero means never.
	RenewPeriod time.Duration
	// CertificateAddress is where to serve the certificate. "0" means nowhere.
	CertificateAddress string
}

// AddFlags binds the options to flags, and sets their defaults.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	fs.BoolVar(&o.Unseal, "unseal", true, "Unseal SealedSecrets. Turn it off where the Sealed Secrets controller runs.")
	fs.DurationVar(&o.RenewPeriod, "sealing-key-renew-period", 30*24*time.Hour, "Make a new sealing key when the newest is this old; 0 never does. Old keys still unseal.")
	fs.StringVar(&o.CertificateAddress, "sealing-cert-bind-address", "0", `Address at which kubeseal can fetch /v1/cert.pem; "0" turns it off.`)
}

// Setup adds the controllers, the readiness check and the certificate's endpoint to the hub.
func Setup(_ context.Context, h *host.Host, o Options) error {
	if !o.Unseal {
		return nil
	}
	if o.RenewPeriod != 0 && o.RenewPeriod < minRenewPeriod {
		return fmt.Errorf("--sealing-key-renew-period must be 0 or at least %s", minRenewPeriod)
	}
	if err := bitnami.AddToScheme(h.Manager.GetScheme()); err != nil {
		return err
	}
	ring := &keyring{cache: h.Client, namespace: h.Namespace, log: h.Manager.GetLogger().WithName("sealed")}
	if err := h.Manager.AddReadyzCheck("sealing-key", ring.ready); err != nil {
		return err
	}
	if err := setupRenewer(h, ring, o.RenewPeriod); err != nil {
		return fmt.Errorf("set up the renewal of sealing keys: %w", err)
	}
	if err := setupUnsealer(h, ring); err != nil {
		return fmt.Errorf("set up unsealing: %w", err)
	}
	if err := setupPublisher(h, ring); err != nil {
		return fmt.Errorf("set up the publishing of the sealing certificate: %w", err)
	}
	return serveCertificate(h, ring, o.CertificateAddress)
}
