package fence

import (
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

const connectionField = "writeConnectionSecretToRef"

// A secretRef is a Secret on the hub that a resource names.
type secretRef struct {
	corev1.SecretReference
	use secretUse
}

// secretsNamedBy returns the Secrets on the hub that a provider would read or write for a resource.
func secretsNamedBy(u *unstructured.Unstructured) []secretRef {
	spec, _ := u.Object["spec"].(map[string]any)
	if u.GroupVersionKind().GroupKind() == objectv1.ObjectKind.GroupKind() || (spec["forProvider"] == nil && u.GetKind() != configKind) {
		// Other references are to a spoke, or are parameters that are checked where they are used.
		spec = map[string]any{connectionField: spec[connectionField]}
	}
	return secretsIn("", spec)
}

// secretsIn finds references by Crossplane's convention: a namespace and a name in a field such as
// passwordSecretRef or secretKeyRef.
func secretsIn(field string, value any) (found []secretRef) {
	switch value := value.(type) {
	case []any:
		for _, entry := range value {
			found = append(found, secretsIn(field, entry)...)
		}
	case map[string]any:
		namespace, _ := value["namespace"].(string)
		name, _ := value["name"].(string)
		if namespace != "" && name != "" && strings.Contains(strings.ToLower(field), "secret") {
			use := naming
			if field == connectionField {
				use = publishing
			}
			return []secretRef{{corev1.SecretReference{Namespace: namespace, Name: name}, use}}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			found = append(found, secretsIn(key, value[key])...)
		}
	}
	return found
}

// credentials remembers the Secrets that each ProviderConfig names, to spare decoding a whole fleet.
type credentials struct{ byConfig sync.Map }

type namedSecrets struct {
	uid        types.UID
	generation int64
	secrets    []secretRef
}

func (c *credentials) of(id lineage.ID, config *store.Item) []secretRef {
	cached, _ := c.byConfig.Load(id)
	known, _ := cached.(namedSecrets)
	if known.uid != config.GetUID() || known.generation != config.GetGeneration() {
		known = namedSecrets{config.GetUID(), config.GetGeneration(), secretsNamedBy(config.Unstructured())}
		c.byConfig.Store(id, known)
	}
	return known.secrets
}
