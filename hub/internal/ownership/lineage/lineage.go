// Package lineage identifies resources on the hub, and says which composite composed each. The answer
// is a kind, a namespace and a name, never a UID, so it outlasts a restore that changes UIDs or strips
// owner references. Start reading at Parent.
package lineage

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/apis/keys"
)

// Annotations that every composed resource has from its creation on.
const (
	// AnnotationParent is the composite, as Kind.version.group/name or Kind.version.group/namespace/name.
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
	if parent, ok := annotatedParent(o); ok {
		return parent, true
	}
	return Controller(o)
}

func annotatedParent(o metav1.Object) (Ref, bool) {
	kind, name, _ := strings.Cut(o.GetAnnotations()[AnnotationParent], "/")
	gvk, _ := schema.ParseKindArg(kind)
	if gvk == nil || name == "" {
		return Ref{}, false
	}
	if namespace, name, ok := strings.Cut(name, "/"); ok {
		return Ref{*gvk, namespace, name}, true
	}
	return Ref{GroupVersionKind: *gvk, Name: name}, true
}

// Controller returns what the controller owner reference of o names. An owner reference has no
// namespace, so the result has one only if AnnotationParent names the same owner in the namespace of
// o. For any other owner that may be namespaced, see Locate.
func Controller(o metav1.Object) (Ref, bool) {
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil {
		return Ref{}, false
	}
	ref := Ref{schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind), o.GetNamespace(), owner.Name}
	if ref.Namespace != "" {
		if parent, _ := annotatedParent(o); parent.ID() != ref.ID() {
			ref.Namespace = ""
		}
	}
	return ref, true
}

// Locate completes the reference to an owner of dependent. Kubernetes requires an owner of a namespaced
// kind to be in its dependent's namespace. A kind whose scope is unknown gets no namespace, so that
// reading the owner reports the fault.
func Locate(owner Ref, dependent metav1.Object, namespaced func(schema.GroupVersionKind) (bool, error)) Ref {
	if owner.Namespace == "" && dependent.GetNamespace() != "" {
		if is, err := namespaced(owner.GroupVersionKind); is && err == nil {
			owner.Namespace = dependent.GetNamespace()
		}
	}
	return owner
}

// IsChild reports whether parent is the parent of o. Without AnnotationParent it goes by the owner
// reference, which names a cluster-scoped resource or one in the namespace of o.
func IsChild(o metav1.Object, parent ID) bool {
	named, ok := Parent(o)
	if o.GetAnnotations()[AnnotationParent] == "" && parent.Namespace == o.GetNamespace() {
		named.Namespace = parent.Namespace
	}
	return ok && named.ID() == parent
}

// WithoutController returns the owner references of o, less its controller.
func WithoutController(o metav1.Object) []metav1.OwnerReference {
	return slices.DeleteFunc(slices.Clone(o.GetOwnerReferences()), func(r metav1.OwnerReference) bool { return r.Controller != nil && *r.Controller })
}

// Composed reports whether o has the annotations or the generated name that Axle and Crossplane give a
// composed resource. They do not prove whose it is, but it cannot be taken for an administrator's.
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
