package register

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

// Spoke is how the hub is to know a spoke.
type Spoke struct {
	Name   string
	Labels map[string]string
	// SecretNamespace is where the hub unseals the kubeconfig.
	SecretNamespace string
}

// SecretName names the Secret that holds the kubeconfig.
func (s Spoke) SecretName() string { return s.Name + "-kubeconfig" }

// Validate refuses a name or a label that the hub's API server would.
func (s Spoke) Validate() error {
	// The name also becomes a label's value.
	if problems := append(validation.IsDNS1123Subdomain(s.Name), validation.IsValidLabelValue(s.Name)...); len(problems) > 0 {
		return fmt.Errorf("a spoke cannot be named %q: %s", s.Name, problems[0])
	}
	return metavalidation.ValidateLabels(s.Labels, field.NewPath("label")).ToAggregate()
}

// SealedSecret returns the YAML of the sealed kubeconfig.
func (s Spoke) SealedSecret(kubeconfig []byte, public *rsa.PublicKey) ([]byte, error) {
	secret := &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Namespace: s.SecretNamespace, Name: s.SecretName()},
		Data:       map[string][]byte{kubeconfigKey: kubeconfig},
	}
	sealed, err := sealing.Seal(secret, public, sealing.ScopeOf(secret))
	if err != nil {
		return nil, err
	}
	return yaml.Marshal(sealed)
}

// ProviderConfig returns the YAML of the spoke's record.
func (s Spoke) ProviderConfig() ([]byte, error) {
	return yaml.Marshal(map[string]any{
		"apiVersion": "kubernetes.crossplane.io/v1alpha1",
		"kind":       "ProviderConfig",
		"metadata":   metav1.ObjectMeta{Name: s.Name, Labels: s.Labels},
		"spec": map[string]any{"credentials": map[string]any{
			"source":    "Secret",
			"secretRef": map[string]string{"namespace": s.SecretNamespace, "name": s.SecretName(), "key": kubeconfigKey},
		}},
	})
}
