package fence

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

// Credentials maps each Secret that holds credentials to the resources that use it. Neither a claim
// nor a confined Source may touch another's.
type Credentials map[types.NamespacedName][]lineage.Ref

// Add keeps a Secret's users sorted, so that a message which names the first does not change between reconciles.
func (c Credentials) Add(secret types.NamespacedName, users ...lineage.Ref) {
	c[secret] = append(c[secret], users...)
	slices.SortFunc(c[secret], func(a, b lineage.Ref) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
}

// SourceCredentials returns the Secrets that Sources use for git and for their webhooks.
func SourceCredentials(hubNamespace string, sources ...fleetv1alpha1.Source) Credentials {
	credentials := Credentials{}
	for i := range sources {
		spec, user := &sources[i].Spec, lineage.To(SourceKind, &sources[i])
		if spec.Git.SecretRef != nil {
			credentials.Add(SourceSecret(*spec.Git.SecretRef, hubNamespace), user)
		}
		if spec.Webhook != nil {
			credentials.Add(SourceSecret(spec.Webhook.SecretRef, hubNamespace), user)
		}
	}
	return credentials
}

// SourceSecret returns the Secret that a Source's reference names.
func SourceSecret(ref fleetv1alpha1.SourceSecretRef, hubNamespace string) types.NamespacedName {
	return types.NamespacedName{Namespace: cmp.Or(ref.Namespace, hubNamespace), Name: ref.Name}
}

// A CredentialIndex finds the credentials of ProviderConfigs. It decodes each only when its spec has
// changed, since a fleet has thousands. The zero value is ready, and safe for concurrent use.
type CredentialIndex struct{ byKind sync.Map }

// indexedKind is replaced, and never changed.
type indexedKind struct {
	secrets     map[specVersion][]secretRef
	credentials Credentials
}

type specVersion struct {
	uid        types.UID
	generation int64
}

// Of returns the credentials of configs, which are all that exist of a kind. The result must not be changed.
func (x *CredentialIndex) Of(kind schema.GroupVersionKind, configs []*store.Item) Credentials {
	stored, _ := x.byKind.Load(kind)
	last, _ := stored.(indexedKind)
	isNew := func(config *store.Item) bool {
		_, known := last.secrets[specVersion{config.UID, config.Generation}]
		return !known
	}
	if len(configs) == len(last.secrets) && !slices.ContainsFunc(configs, isNew) {
		return last.credentials
	}
	next := indexedKind{make(map[specVersion][]secretRef, len(configs)), Credentials{}}
	for _, config := range configs {
		version := specVersion{config.UID, config.Generation}
		if next.secrets[version] = last.secrets[version]; isNew(config) {
			next.secrets[version] = credentialsOf(config.Unstructured())
		}
		for _, secret := range next.secrets[version] {
			next.credentials.Add(secret.key, lineage.To(kind, config))
		}
	}
	x.byKind.Store(kind, next)
	return next.credentials
}

// credentialsOf returns the Secrets that a ProviderConfig names. A namespaced one may leave out their namespace.
func credentialsOf(config *unstructured.Unstructured) []secretRef {
	found := secretsIn("", config.Object["spec"], config.GetNamespace())
	return slices.DeleteFunc(found, func(s secretRef) bool { return s.use == publishing })
}

const connectionField = "writeConnectionSecretToRef"

// A secretRef is a Secret on the hub that a resource names.
type secretRef struct {
	key types.NamespacedName
	use secretUse
}

// secretsNamedBy returns the Secrets on the hub that a provider would read or write for a resource.
func secretsNamedBy(u *unstructured.Unstructured) []secretRef {
	spec := field.Map(u.Object, "spec")
	if u.GroupVersionKind().GroupKind() == objectv1.ObjectKind.GroupKind() || (spec["forProvider"] == nil && u.GetKind() != configKind) {
		// Other references are to Secrets on a spoke, or are parameters that are checked where they are used.
		return secretsIn(connectionField, spec[connectionField], "")
	}
	return secretsIn("", spec, "")
}

// secretsIn finds references by Crossplane's convention: a namespace and a name in a field such as
// passwordSecretRef or secretKeyRef. key is the field that holds value.
func secretsIn(key string, value any, defaultNamespace string) (found []secretRef) {
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			found = append(found, secretsIn(key, entry, defaultNamespace)...)
		}
	case map[string]any:
		secret := types.NamespacedName{Namespace: cmp.Or(field.Text(value, "namespace"), defaultNamespace), Name: field.Text(value, "name")}
		if secret.Namespace != "" && secret.Name != "" && strings.Contains(strings.ToLower(key), "secret") {
			if key == connectionField {
				return []secretRef{{secret, publishing}}
			}
			found = []secretRef{{secret, naming}}
		}
		for _, inner := range slices.Sorted(maps.Keys(value)) {
			found = append(found, secretsIn(inner, value[inner], defaultNamespace)...)
		}
	}
	return found
}
