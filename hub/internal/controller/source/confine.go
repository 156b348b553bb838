package source

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/manifest"
)

const (
	annotationClusterWide   = "sealedsecrets.bitnami.com/cluster-wide"
	annotationNamespaceWide = "sealedsecrets.bitnami.com/namespace-wide"
)

// trustBundles are ConfigMaps that a platform puts in every namespace, and that pods trust.
var trustBundles = sets.New("kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert")

// reach is what a manifest could affect beyond itself.
type reach struct {
	// secrets are those that the hub writes for it, in its own namespace.
	secrets []string
	// renamable marks a SealedSecret whose ciphertext may have been sealed for another name.
	renamable bool
	// field is one that no confined Source may set, and why says what it would give.
	field, why string
}

func (r *reach) forbid(field, why string) {
	if r.field == "" {
		r.field, r.why = field, why
	}
}

func reachOf(doc manifest.Document) reach {
	var r reach
	r.readMetadata(doc.Object, "metadata")
	spec := child(doc.Object, "spec")
	if doc.GroupVersionKind().GroupKind() != kindSealedSecret {
		if spec["resourceRef"] != nil {
			r.forbid("spec.resourceRef", "it could bind a composite that is not the claim's")
		}
		for _, field := range []string{"writeConnectionSecretToRef", "publishConnectionDetailsTo"} {
			if name, ok := child(spec, field)["name"].(string); ok {
				r.secrets = append(r.secrets, name)
			}
		}
		return r
	}

	r.secrets = []string{doc.GetName()}
	r.readMetadata(doc.Object, "spec", "template", "metadata")
	template := child(spec, "template")
	for _, field := range []string{"name", "namespace"} {
		if value, _ := child(template, "metadata")[field].(string); value != "" && value != child(doc.Object, "metadata")[field] {
			r.forbid("spec.template.metadata."+field, "it differs from the SealedSecret's own")
		}
	}
	if kind, _ := template["type"].(string); kind == string(corev1.SecretTypeServiceAccountToken) || kind == string(corev1.SecretTypeBootstrapToken) {
		r.forbid("spec.template.type", "that type is a credential for the hub")
	}
	return r
}

func (r *reach) readMetadata(object map[string]any, path ...string) {
	meta, prefix := child(object, path...), strings.Join(path, ".")+"."
	if list, _ := meta["ownerReferences"].([]any); len(list) > 0 {
		r.forbid(prefix+"ownerReferences", "it could pass for another resource's child")
	}
	if list, _ := meta["finalizers"].([]any); len(list) > 0 {
		r.forbid(prefix+"finalizers", "it could block deletion")
	}
	for _, field := range []string{"labels", "annotations"} {
		for _, key := range slices.Sorted(maps.Keys(child(meta, field))) {
			if keys.IsState(key) {
				r.forbid(prefix+field+"["+key+"]", "it is the hub's own record")
			}
		}
	}
	annotations := child(meta, "annotations")
	if annotations[annotationClusterWide] == "true" {
		r.forbid(prefix+"annotations["+annotationClusterWide+"]", "it could unseal a copy of another Environment's secret")
	}
	r.renamable = r.renamable || annotations[annotationNamespaceWide] == "true"
}

// A confinement is what a Source with an Environment may touch. Nil allows everything.
type confinement struct {
	environment string
	// namespaces, unless empty, are the only ones of the Environment that it may touch.
	namespaces   []string
	environments fleet.Environments
	hubNamespace string
	claimKinds   sets.Set[schema.GroupKind]
}

// permits says why the Source may neither apply nor delete a resource, whatever is in it.
func (c *confinement) permits(id folder.ID) error {
	if c == nil {
		return nil
	}
	if err := c.permitsKind(id.GroupKind); err != nil {
		return err
	}
	owner, err := c.environments.ForNamespace(id.Namespace)
	switch {
	case err != nil:
		return err
	case owner == nil || owner.Name != c.environment:
		return fmt.Errorf("namespace %s is not in Environment %s", id.Namespace, c.environment)
	case len(c.namespaces) > 0 && !slices.Contains(c.namespaces, id.Namespace):
		return fmt.Errorf("namespace %s is not in the Source's spec.namespaces", id.Namespace)
	case id.Namespace == c.hubNamespace, id.Namespace == metav1.NamespaceSystem, id.Namespace == metav1.NamespacePublic:
		return fmt.Errorf("namespace %s holds the hub's own configuration", id.Namespace)
	case id.GroupKind == kindConfigMap && trustBundles.Has(id.Name):
		return errors.New("it tells the namespace's pods whom to trust")
	}
	return nil
}

func (c *confinement) permitsKind(kind schema.GroupKind) error {
	if c == nil || kind == kindConfigMap || kind == kindSealedSecret || c.claimKinds.Has(kind) {
		return nil
	}
	return fmt.Errorf("a Source confined to Environment %s may apply only claims, SealedSecrets and ConfigMaps, and no XRD offers %s as a claim", c.environment, kind)
}

// secretUsers names, for each Secret that holds credentials, a ProviderConfig or Source that uses it.
type secretUsers map[types.NamespacedName]string

// guards says why a confined Source may not affect a Secret.
func (u secretUsers) guards(namespace, name string) error {
	if user, used := u[types.NamespacedName{Namespace: namespace, Name: name}]; used {
		return fmt.Errorf("%s uses Secret %s/%s", user, namespace, name)
	}
	return nil
}

// admits says why the Source may not apply a manifest as id. live is the resource on the hub, or nil.
func (c *confinement) admits(res *resource, id folder.ID, live metav1.Object, users secretUsers) error {
	if c == nil {
		return nil
	}
	if err := c.permits(id); err != nil {
		return res.errorf("is refused: %w", err)
	}
	if res.reach.field != "" {
		return res.origin.Errorf(res.reach.field, "%s is refused: a confined Source may not set %s, since %s", id, res.reach.field, res.reach.why)
	}
	for _, name := range res.reach.secrets {
		if err := users.guards(id.Namespace, name); err != nil {
			return res.errorf("is refused: %w", err)
		}
	}
	if res.reach.renamable && slices.ContainsFunc(slices.Collect(maps.Keys(users)), func(s types.NamespacedName) bool { return s.Namespace == id.Namespace }) {
		return res.errorf("is refused: a namespace-wide SealedSecret could unseal a copy of the credentials in namespace %s", id.Namespace)
	}
	if live != nil {
		if owner := metav1.GetControllerOfNoCopy(live); owner != nil {
			return res.errorf("is refused: on the hub it belongs to %s %s", owner.Kind, owner.Name)
		}
	}
	return nil
}

// secretRefs finds each {name, namespace} under a key that ends in "secretRef", which is how every
// provider's ProviderConfig names its credentials.
func secretRefs(value any, found func(types.NamespacedName)) {
	switch v := value.(type) {
	case []any:
		for _, item := range v {
			secretRefs(item, found)
		}
	case map[string]any:
		for key, field := range v {
			name, _ := child(v, key)["name"].(string)
			namespace, _ := child(v, key)["namespace"].(string)
			if name != "" && strings.HasSuffix(strings.ToLower(key), "secretref") {
				found(types.NamespacedName{Namespace: namespace, Name: name})
			}
			secretRefs(field, found)
		}
	}
}
