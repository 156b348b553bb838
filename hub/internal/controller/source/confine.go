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

	"github.com/axle-hub/axle/apis/field"
	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/fence"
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
	// forbidden is the first field that no confined Source may set, and why says what it would give.
	forbidden, why string
}

func (r *reach) forbid(path, why string) {
	if r.forbidden == "" {
		r.forbidden, r.why = path, why
	}
}

func reachOf(doc manifest.Document) reach {
	var r reach
	r.readMetadata(doc.Object, "metadata")
	spec := field.Map(doc.Object, "spec")
	if doc.GroupVersionKind().GroupKind() != kindSealedSecret {
		if spec["resourceRef"] != nil {
			r.forbid("spec.resourceRef", "it could bind a composite that is not the claim's")
		}
		for _, name := range []string{"writeConnectionSecretToRef", "publishConnectionDetailsTo"} {
			if secret, ok := field.Get(spec, name, "name").(string); ok {
				r.secrets = append(r.secrets, secret)
			}
		}
		return r
	}

	r.secrets = []string{doc.GetName()}
	r.readMetadata(doc.Object, "spec", "template", "metadata")
	template := field.Map(spec, "template")
	for _, name := range []string{"name", "namespace"} {
		if value := field.Text(template, "metadata", name); value != "" && value != field.Text(doc.Object, "metadata", name) {
			r.forbid("spec.template.metadata."+name, "it differs from the SealedSecret's own")
		}
	}
	if kind := field.Text(template, "type"); kind == string(corev1.SecretTypeServiceAccountToken) || kind == string(corev1.SecretTypeBootstrapToken) {
		r.forbid("spec.template.type", "that type is a credential for the hub")
	}
	return r
}

func (r *reach) readMetadata(object map[string]any, path ...string) {
	meta, prefix := field.Map(object, path...), strings.Join(path, ".")+"."
	if len(field.List(meta, "ownerReferences")) > 0 {
		r.forbid(prefix+"ownerReferences", "it could pass for another resource's child")
	}
	if len(field.List(meta, "finalizers")) > 0 {
		r.forbid(prefix+"finalizers", "it could block deletion")
	}
	for _, name := range []string{"labels", "annotations"} {
		for _, key := range slices.Sorted(maps.Keys(field.Map(meta, name))) {
			if keys.IsState(key) {
				r.forbid(prefix+name+"["+key+"]", "it is the hub's own record")
			}
		}
	}
	annotations := field.Map(meta, "annotations")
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

// refuseCredential says why a confined Source may not affect a Secret.
func refuseCredential(credentials fence.Credentials, namespace, name string) error {
	if users := credentials[types.NamespacedName{Namespace: namespace, Name: name}]; len(users) > 0 {
		return fmt.Errorf("%s %s uses Secret %s/%s", users[0].Kind, users[0].Name, namespace, name)
	}
	return nil
}

// admits says why the Source may not apply a manifest.
func (c *confinement) admits(d *desiredResource, credentials fence.Credentials) error {
	if c == nil {
		return nil
	}
	if err := c.permits(d.id); err != nil {
		return d.errorf("is refused: %w", err)
	}
	if d.reach.forbidden != "" {
		return d.origin.Errorf(d.reach.forbidden, "%s is refused: a confined Source may not set %s, since %s", d.id, d.reach.forbidden, d.reach.why)
	}
	for _, name := range d.reach.secrets {
		if err := refuseCredential(credentials, d.id.Namespace, name); err != nil {
			return d.errorf("is refused: %w", err)
		}
	}
	if d.reach.renamable && slices.ContainsFunc(slices.Collect(maps.Keys(credentials)), func(s types.NamespacedName) bool { return s.Namespace == d.id.Namespace }) {
		return d.errorf("is refused: a namespace-wide SealedSecret could unseal a copy of the credentials in namespace %s", d.id.Namespace)
	}
	if d.live != nil {
		if owner := metav1.GetControllerOfNoCopy(d.live); owner != nil {
			return d.errorf("is refused: on the hub it belongs to %s %s", owner.Kind, owner.Name)
		}
	}
	return nil
}
