// Package lineage says which composite a resource was composed by. The answer is a name, never a
// UID, and it outlasts a restore that strips owner references.
package lineage

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/keys"
)

// Annotations with which every composed resource is born.
const (
	// AnnotationParent is the composite, as Kind.version.group/name.
	AnnotationParent = keys.StatePrefix + "parent"
	// AnnotationParentUID is the composite's first UID, which a composite that is made again inherits.
	AnnotationParentUID = keys.StatePrefix + "parent-uid"
)

// A Ref names a resource on the hub.
type Ref struct {
	schema.GroupVersionKind
	Namespace, Name string
}

// An ID identifies a resource on the hub, whatever version it is read at.
type ID struct {
	schema.GroupKind
	Namespace, Name string
}

// To returns the reference to o, which is of the given kind.
func To(gvk schema.GroupVersionKind, o metav1.Object) Ref {
	return Ref{gvk, o.GetNamespace(), o.GetName()}
}

// ID drops the version.
func (r Ref) ID() ID { return ID{r.GroupKind(), r.Namespace, r.Name} }

func (r Ref) String() string { return r.ID().String() }

func (id ID) String() string {
	if id.Namespace == "" {
		return id.Kind + " " + id.Name
	}
	return id.Kind + " " + id.Namespace + "/" + id.Name
}

// Mark returns the value of AnnotationParent for the children of r.
func (r Ref) Mark() string {
	name := r.Name
	if r.Namespace != "" {
		name = r.Namespace + "/" + name
	}
	return r.Kind + "." + r.Version + "." + r.Group + "/" + name
}

// Parent returns the composite that AnnotationParent names, or else the controller of o.
func Parent(o metav1.Object) (Ref, bool) {
	kind, name, _ := strings.Cut(o.GetAnnotations()[AnnotationParent], "/")
	gvk, _ := schema.ParseKindArg(kind)
	if gvk == nil || name == "" {
		return Controller(o)
	}
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		return Ref{*gvk, namespace, name}, true
	}
	return Ref{GroupVersionKind: *gvk, Name: name}, true
}

// IsChild reports whether parent is the parent of o. An owner reference has no namespace: it names a
// cluster-scoped resource, or one in the namespace of o.
func IsChild(o metav1.Object, parent ID) bool {
	named, ok := Parent(o)
	if o.GetAnnotations()[AnnotationParent] == "" && parent.Namespace == o.GetNamespace() {
		named.Namespace = parent.Namespace
	}
	return ok && named.ID() == parent
}

// Controller returns what the controller owner reference of o names, taken to be cluster-scoped.
func Controller(o metav1.Object) (Ref, bool) {
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil {
		return Ref{}, false
	}
	return Ref{GroupVersionKind: schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind), Name: owner.Name}, true
}

// WithoutController returns the owner references of o, less its controller.
func WithoutController(o metav1.Object) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(o.GetOwnerReferences()), func(r metav1.OwnerReference) bool { return r.Controller != nil && *r.Controller })
}

// Composed reports whether o bears the marks that Axle and Crossplane give a composed resource.
// They prove no descent, but a resource that has them is not an administrator's.
func Composed(o metav1.Object) bool {
	annotations := o.GetAnnotations()
	return annotations[AnnotationParent] != "" || annotations[keys.AnnotationResourceName] != "" ||
		(o.GetGenerateName() != "" && o.GetGenerateName() == o.GetLabels()[keys.LabelComposite]+"-")
}

// A Reference is an entry of a composite's spec.resourceRefs, or its spec.claimRef.
type Reference struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name,omitempty"`
}

// Ref parses the reference.
func (r Reference) Ref() Ref {
	return Ref{schema.FromAPIVersionAndKind(r.APIVersion, r.Kind), r.Namespace, r.Name}
}
