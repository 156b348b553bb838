package backup

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/converge/storageversion"
	"github.com/axle-hub/axle/internal/trust/authority"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

// Scope says where a hub keeps its state.
type Scope struct {
	// Namespace is the hub's.
	Namespace string
	// ExtraNamespaces names further namespaces to take all Secrets and ConfigMaps from.
	ExtraNamespaces []string
}

// A collector gathers the resources of a backup.
type collector struct {
	hub       client.Client
	resources []*unstructured.Unstructured
	// seen holds what has been added, or looked for.
	seen map[resourceID]bool
}

// Take reads the hub's state. It changes nothing, and hub must not be a cache.
func Take(ctx context.Context, hub client.Client, scope Scope) (*Backup, error) {
	if begun, err := unfinishedRestore(ctx, hub, scope.Namespace); err != nil {
		return nil, err
	} else if begun != "" {
		return nil, fmt.Errorf("this hub is partly restored from the backup of %s: finish that, or delete ConfigMap %s/%s", begun, scope.Namespace, markerName)
	}
	started := time.Now().UTC()
	c := &collector{hub: hub, seen: map[resourceID]bool{}}
	if err := c.addCustomResources(ctx); err != nil {
		return nil, err
	}
	if err := c.addSecrets(ctx, scope); err != nil {
		return nil, err
	}
	if err := c.addReferenced(ctx); err != nil {
		return nil, err
	}
	for _, u := range c.resources {
		makePortable(u)
	}
	return &Backup{Created: started, Namespace: scope.Namespace, Resources: c.resources}, nil
}

func (c *collector) add(resources ...*unstructured.Unstructured) {
	for _, u := range resources {
		if !c.seen[idOf(u)] {
			c.seen[idOf(u)] = true
			c.resources = append(c.resources, u)
		}
	}
}

func (c *collector) addCustomResources(ctx context.Context) error {
	own, err := crds.All()
	if err != nil {
		return err
	}
	installed, err := storageversion.List(ctx, c.hub, crdKind)
	if err != nil {
		return err
	}
	// Parents are read before their children, so that whatever one lists exists by the time it is read.
	var claims, composites, others []schema.GroupVersionKind
	for _, u := range installed {
		crd := &extv1.CustomResourceDefinition{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, crd); err != nil {
			return fmt.Errorf("read %s: %w", idOf(u), err)
		}
		in := func(category string) bool { return slices.Contains(crd.Spec.Names.Categories, category) }
		isOwn := slices.ContainsFunc(own, func(o *extv1.CustomResourceDefinition) bool { return o.Name == crd.Name })
		if !isOwn && !hasStateAnnotation(u) && !in(xcrd.CategoryClaim) && !in(xcrd.CategoryComposite) && !in("crossplane") {
			continue
		}
		c.add(u)
		switch kind, served := storageversion.Kind(crd); {
		case !served || kind.Kind == "ProviderConfigUsage": // A usage is named after a UID, and its provider makes it again.
		case in(xcrd.CategoryClaim):
			claims = append(claims, kind)
		case in(xcrd.CategoryComposite):
			composites = append(composites, kind)
		default:
			others = append(others, kind)
		}
	}
	if !slices.ContainsFunc(others, func(kind schema.GroupVersionKind) bool { return kind.GroupKind() == environmentKind.GroupKind() }) {
		return errors.New("no hub has run in this cluster: it has no CRD for Environments")
	}
	for _, kind := range slices.Concat(claims, composites, others) {
		all, err := storageversion.List(ctx, c.hub, kind)
		if err != nil {
			return err
		}
		c.add(all...)
	}
	return nil
}

// addSecrets adds the Secrets and ConfigMaps of whole namespaces, and the Secrets that the hub wrote anywhere.
func (c *collector) addSecrets(ctx context.Context, scope Scope) error {
	secrets, err := storageversion.List(ctx, c.hub, secretKind)
	if err != nil {
		return err
	}
	whole := append([]string{scope.Namespace}, scope.ExtraNamespaces...)
	hasKeys := false
	for _, u := range secrets {
		if u.GetName() == pkgv1.SecretAuthority {
			whole = append(whole, u.GetNamespace()) // Packages run there, with their pull secrets.
		}
		hasKeys = hasKeys || u.GetNamespace() == scope.Namespace && isHubKey(u)
	}
	if !hasKeys {
		return fmt.Errorf("the namespace %s holds none of the hub's keys: name the hub's with --namespace", scope.Namespace)
	}
	for _, u := range secrets {
		switch kind := field.Text(u.Object, "type"); {
		case kind == string(corev1.SecretTypeServiceAccountToken) || kind == "helm.sh/release.v1":
			c.seen[idOf(u)] = true // It is valid only in this cluster.
		case hasStateAnnotation(u) || slices.Contains(whole, u.GetNamespace()):
			c.add(u)
		}
	}
	for _, namespace := range whole {
		if err := c.hub.Get(ctx, client.ObjectKey{Name: namespace}, stub(namespaceKind, "", "")); err != nil {
			return fmt.Errorf("read the namespace %s: %w", namespace, err)
		}
		all, err := storageversion.List(ctx, c.hub, configMapKind, client.InNamespace(namespace))
		if err != nil {
			return err
		}
		c.add(slices.DeleteFunc(all, func(u *unstructured.Unstructured) bool { return u.GetName() == "kube-root-ca.crt" })...)
	}
	return nil
}

// addReferenced adds what the collected resources refer to, and what that refers to.
func (c *collector) addReferenced(ctx context.Context) error {
	for i := 0; i < len(c.resources); i++ {
		for _, ref := range references(c.resources[i]) {
			wanted := idOf(ref)
			if c.seen[wanted] || !isValidName(wanted) {
				continue
			}
			switch err := c.hub.Get(ctx, wanted.ObjectKey, ref); {
			case err == nil:
				c.add(ref)
			case !apierrors.IsNotFound(err) && !meta.IsNoMatchError(err) && !c.lacksNamespace(ref):
				return fmt.Errorf("read %s, which %s refers to: %w", wanted, idOf(c.resources[i]), err)
			}
			c.seen[wanted] = true
		}
	}
	return nil
}

// isValidName is false for a name that no resource can have. A user's typo in a reference must
// not fail the backup.
func isValidName(i resourceID) bool {
	return len(rest.IsValidPathSegmentName(i.Name)) == 0 && len(rest.IsValidPathSegmentName(i.Namespace)) == 0
}

func (c *collector) lacksNamespace(ref *unstructured.Unstructured) bool {
	namespaced, err := c.hub.IsObjectNamespaced(ref)
	return err == nil && namespaced && ref.GetNamespace() == ""
}

func hasStateAnnotation(u *unstructured.Unstructured) bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(u.GetAnnotations())), keys.IsState)
}

func isHubKey(secret *unstructured.Unstructured) bool {
	labels := secret.GetLabels()
	return labels[sealing.KeyLabel] != "" || labels[authority.Label] != ""
}
