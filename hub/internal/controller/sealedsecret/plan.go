package sealedsecret

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	upstream "github.com/bitnami/sealed-secrets/pkg/apis/sealedsecrets/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	bitnami "github.com/axle-hub/axle/apis/bitnami/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/content/safetemplate"
)

// annotationOrigin holds an origin, as JSON, on each Secret that the hub unsealed.
const annotationOrigin = keys.StatePrefix + "unsealed"

// An origin ties a Secret to its SealedSecret by name, which outlasts the UIDs and owner references
// that a restore changes or strips. It lists the template's keys so that they can be taken off
// again, while labels and annotations added by others stay.
type origin struct {
	From        string   `json:"from,omitempty"`
	Labels      []string `json:"labels,omitempty"`
	Annotations []string `json:"annotations,omitempty"`
	// Data identifies the ciphertexts and templates that the data came from.
	Data string `json:"data"`
}

var errNotOwned = errors.New("exists and does not belong to this SealedSecret")

// nextSecret decides what the Secret should be. existing is nil if there is none, and is not changed.
func nextSecret(s *bitnami.SealedSecret, c content, existing *corev1.Secret) (*corev1.Secret, error) {
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: s.Name}, Type: corev1.SecretTypeOpaque}
	if existing != nil {
		secret = existing.DeepCopy()
	}
	var was origin
	_ = json.Unmarshal([]byte(secret.Annotations[annotationOrigin]), &was) // One that cannot be read counts as absent.

	// The Secret's own annotations are its consent to being taken over, or shared.
	owned := existing == nil || belongsTo(secret, was, s) || secret.Annotations[upstream.SealedSecretManagedAnnotation] == "true"
	shared := secret.Annotations[upstream.SealedSecretPatchAnnotation] == "true"
	if !owned && !shared {
		return nil, fmt.Errorf("the Secret %s %w: delete it, or annotate it %s=true", s.Name, errNotOwned, upstream.SealedSecretManagedAnnotation)
	}

	template := s.Spec.Template
	values, source := maps.Clone(c.values), names.Hash(fmt.Sprintf("%q%q", s.Spec.EncryptedData, template.Data))
	for _, key := range c.volatile {
		// Such a template gives another value after each restart of the hub. The old one stays until its source changes.
		if value, ok := secret.Data[key]; ok && was.Data == source {
			values[key] = value
		}
	}
	if !shared {
		secret.Data = nil
	}
	secret.Data = merged(secret.Data, nil, values)
	secret.Type = cmp.Or(corev1.SecretType(template.Type), secret.Type)
	secret.Immutable = cmp.Or(template.Immutable, secret.Immutable)
	labels, annotations := withoutState(template.Metadata.Labels), withoutState(template.Metadata.Annotations)
	secret.Labels = merged(secret.Labels, was.Labels, labels)
	secret.Annotations = merged(secret.Annotations, was.Annotations, annotations)

	now := origin{Data: source}
	if owned {
		now.From, now.Labels, now.Annotations = nameOf(s), slices.Sorted(maps.Keys(labels)), slices.Sorted(maps.Keys(annotations))
		secret.OwnerReferences = ownersFor(s, secret)
	}
	record, err := json.Marshal(now)
	secret.Annotations[annotationOrigin] = string(record)
	return secret, err
}

func nameOf(s *bitnami.SealedSecret) string { return s.Namespace + "/" + s.Name }

// belongsTo goes by the name of the controller, or by the origin if the Secret has no controller.
func belongsTo(secret *corev1.Secret, o origin, s *bitnami.SealedSecret) bool {
	if owner := metav1.GetControllerOf(secret); owner != nil {
		return owner.APIVersion == bitnami.GroupVersion.String() && owner.Kind == bitnami.SealedSecretKind && owner.Name == s.Name
	}
	return o.From == nameOf(s)
}

// ownersFor makes s the controller, so that deleting it deletes the Secret, unless its template says not to.
func ownersFor(s *bitnami.SealedSecret, secret *corev1.Secret) []metav1.OwnerReference {
	owners := lineage.WithoutController(secret)
	if s.Spec.Template.Metadata.Annotations[upstream.SealedSecretSkipSetOwnerReferencesAnnotation] == "true" {
		return owners
	}
	return append(owners, metav1.OwnerReference{
		APIVersion: bitnami.GroupVersion.String(), Kind: bitnami.SealedSecretKind, Name: s.Name, UID: s.UID, Controller: new(true),
	})
}

// merged changes and returns into, or a new map if that is nil.
func merged[V any](into map[string]V, remove []string, add map[string]V) map[string]V {
	if into == nil {
		into = map[string]V{}
	}
	for _, key := range remove {
		delete(into, key)
	}
	maps.Copy(into, add)
	return into
}

// withoutState drops the keys under which the hub keeps its own records, which no template may set.
func withoutState(m map[string]string) map[string]string {
	m = maps.Clone(m)
	maps.DeleteFunc(m, func(key, _ string) bool { return keys.IsState(key) })
	return m
}

// templatesTimeout bounds all the templates of one SealedSecret together.
const templatesTimeout = 10 * time.Second

var errTemplate = errors.New("the template")

// content is the data of a Secret.
type content struct {
	values map[string][]byte
	// volatile names the values that come out differently each time, such as a salted hash.
	volatile []string
}

// withTemplates adds the output of each template to the decrypted values, which win over a template
// of the same key. A template sees the decrypted values, and the text of the other templates.
func withTemplates(ctx context.Context, unsealed map[string][]byte, templates map[string]string) (content, error) {
	ctx, cancel := context.WithTimeout(ctx, templatesTimeout)
	defer cancel()
	input := merged(nil, nil, templates)
	for key, value := range unsealed {
		input[key] = string(value)
	}
	c := content{values: maps.Clone(unsealed)}
	size := 0
	for _, key := range slices.Sorted(maps.Keys(templates)) {
		if _, sealed := unsealed[key]; sealed {
			continue
		}
		template, err := safetemplate.Compile(key, templates[key], safetemplate.Options{})
		if err != nil {
			return content{}, fmt.Errorf("%w %q does not parse: %w", errTemplate, key, err)
		}
		out, err := template.Execute(ctx, input)
		if err != nil {
			return content{}, fmt.Errorf("%w %q fails, or passes a limit on time or size; the cause is withheld, as it may quote a secret", errTemplate, key)
		}
		if size += len(out); size > corev1.MaxSecretSize {
			return content{}, fmt.Errorf("%w %q takes the Secret past its limit of 1 MiB", errTemplate, key)
		}
		c.values[key] = out
		if again, _ := template.Execute(ctx, input); !bytes.Equal(out, again) {
			c.volatile = append(c.volatile, key)
		}
	}
	return c, nil
}
