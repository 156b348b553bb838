package spoke

import (
	"crypto/rsa"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/trust/sealing"
)

const kubeconfigKey = "kubeconfig"

// A registration is what goes into the two manifests that make a spoke known to the hub.
type registration struct {
	Name   string
	Labels map[string]string
	// SecretNamespace is where the hub unseals the kubeconfig.
	SecretNamespace string
}

// secretName names the Secret that holds the kubeconfig.
func (r registration) secretName() string { return r.Name + "-kubeconfig" }

// validate refuses a name or a label that the hub's API server would.
func (r registration) validate() error {
	// The name also becomes a label's value.
	if problems := append(validation.IsDNS1123Subdomain(r.Name), validation.IsValidLabelValue(r.Name)...); len(problems) > 0 {
		return fmt.Errorf("a spoke cannot be named %q: %s", r.Name, problems[0])
	}
	return metavalidation.ValidateLabels(r.Labels, field.NewPath("label")).ToAggregate()
}

// sealedSecret returns the YAML of the sealed kubeconfig.
func (r registration) sealedSecret(kubeconfig []byte, public *rsa.PublicKey) ([]byte, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: r.SecretNamespace, Name: r.secretName()},
		Data:       map[string][]byte{kubeconfigKey: kubeconfig},
	}
	sealed, err := sealing.Seal(secret, public, sealing.ScopeOf(secret))
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(sealed)
}

// providerConfig returns the YAML of the spoke's ProviderConfig.
func (r registration) providerConfig() ([]byte, error) {
	return yaml.Marshal(map[string]any{
		"apiVersion": "kubernetes.crossplane.io/v1alpha1",
		"kind":       "ProviderConfig",
		"metadata":   metav1.ObjectMeta{Name: r.Name, Labels: r.Labels},
		"spec": map[string]any{"credentials": map[string]any{
			"source":    "Secret",
			"secretRef": map[string]string{"namespace": r.SecretNamespace, "name": r.secretName(), "key": kubeconfigKey},
		}},
	})
}
