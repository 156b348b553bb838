package sealing

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"slices"

	upstream "github.com/bitnami/sealed-secrets/pkg/apis/sealedsecrets/v1alpha1"
	"github.com/bitnami/sealed-secrets/pkg/crypto"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
)

// Scope says under which names a sealed value opens. It is a command-line flag's value.
type Scope = upstream.SealingScope

// ScopeOf returns the scope that a Secret's or a SealedSecret's annotations ask for.
func ScopeOf(o metav1.Object) Scope { return upstream.SecretScope(o) }

// Seal encrypts each value of a Secret.
func Seal(secret *corev1.Secret, public *rsa.PublicKey, scope Scope) (*bitnami.SealedSecret, error) {
	if secret.Name == "" {
		return nil, errors.New("the Secret has no name")
	}
	if secret.Namespace == "" && scope != upstream.ClusterWideScope {
		return nil, fmt.Errorf("the Secret has no namespace, which the scope %s binds it to", scope.String())
	}
	values := map[string][]byte{}
	maps.Copy(values, secret.Data)
	for key, value := range secret.StringData {
		values[key] = []byte(value)
	}
	encrypted := map[string]string{}
	for key, value := range values {
		sealed, err := crypto.HybridEncrypt(rand.Reader, public, value, upstream.EncryptionLabel(secret.Namespace, secret.Name, scope))
		if err != nil {
			return nil, fmt.Errorf("seal %q: %w", key, err)
		}
		encrypted[key] = base64.StdEncoding.EncodeToString(sealed)
	}

	annotations := upstream.UpdateScopeAnnotations(maps.Clone(secret.Annotations), scope)
	upstream.StripLastAppliedAnnotations(annotations) // they repeat the values
	maps.DeleteFunc(annotations, func(key, _ string) bool { return keys.IsState(key) })
	return &bitnami.SealedSecret{
		TypeMeta:   metav1.TypeMeta{APIVersion: bitnami.GroupVersion.String(), Kind: bitnami.SealedSecretKind},
		ObjectMeta: metav1.ObjectMeta{Namespace: secret.Namespace, Name: secret.Name, Annotations: upstream.UpdateScopeAnnotations(nil, scope)},
		Spec: bitnami.SealedSecretSpec{
			EncryptedData: encrypted,
			Template: bitnami.SecretTemplate{
				Metadata:  bitnami.SecretMetadata{Namespace: secret.Namespace, Name: secret.Name, Labels: secret.Labels, Annotations: annotations},
				Type:      string(secret.Type),
				Immutable: secret.Immutable,
			},
		},
	}, nil
}

// Why a SealedSecret does not open.
var (
	ErrMalformed = errors.New("is not what kubeseal or axle seal writes")
	ErrWrongName = errors.New("was sealed for another name")
	ErrNoKey     = errors.New("was sealed for another key, or for another name")
)

// Open decrypts every value, or none.
func (k Keys) Open(s *bitnami.SealedSecret) (map[string][]byte, error) {
	if s.Spec.Data != "" {
		return nil, fmt.Errorf("spec.data %w: it is an obsolete format, so seal the Secret again", ErrMalformed)
	}
	wanted := binding{s.Namespace, s.Name, ScopeOf(s)}
	values := map[string][]byte{}
	for _, name := range slices.Sorted(maps.Keys(s.Spec.EncryptedData)) {
		sealed, err := base64.StdEncoding.DecodeString(s.Spec.EncryptedData[name])
		if err != nil {
			return nil, fmt.Errorf("the value %q %w: %w", name, ErrMalformed, err)
		}
		value, ok := k.open(sealed, wanted)
		if !ok {
			return nil, fmt.Errorf("the value %q %w", name, k.diagnose(sealed, wanted, s.Spec.Template.Metadata))
		}
		values[name] = value
	}
	return values, nil
}

// A binding is the name that a value is sealed for.
type binding struct {
	namespace, name string
	scope           Scope
}

func (b binding) String() string {
	switch b.scope {
	case upstream.ClusterWideScope:
		return "any name (scope cluster-wide)"
	case upstream.NamespaceWideScope:
		return fmt.Sprintf("any name in %s (scope namespace-wide)", b.namespace)
	default:
		return fmt.Sprintf("%s/%s (scope strict)", b.namespace, b.name)
	}
}

func (k Keys) open(sealed []byte, b binding) ([]byte, bool) {
	label := upstream.EncryptionLabel(b.namespace, b.name, b.scope)
	for _, key := range slices.Backward(k) {
		if value, err := crypto.HybridDecrypt(rand.Reader, map[string]*rsa.PrivateKey{key.Fingerprint: key.private}, sealed, label); err == nil {
			return value, true
		}
	}
	return nil, false
}

// diagnose says why a value did not open. A wrong key and a wrong name fail alike, so it tries the likely mistakes:
// an edited name or namespace, of which the template keeps the original, and a lost scope annotation.
func (k Keys) diagnose(sealed []byte, wanted binding, original bitnami.SecretMetadata) error {
	for _, scope := range []Scope{upstream.StrictScope, upstream.NamespaceWideScope, upstream.ClusterWideScope} {
		for _, b := range slices.Compact([]binding{{original.Namespace, original.Name, scope}, {wanted.namespace, wanted.name, scope}}) {
			if _, ok := k.open(sealed, b); ok {
				return fmt.Errorf("%w: for %s, not for %s", ErrWrongName, b, wanted)
			}
		}
	}
	return fmt.Errorf("%w than %s: seal it again with the certificate from \"axle cert\", or add its key with \"axle keys import\"", ErrNoKey, wanted)
}
