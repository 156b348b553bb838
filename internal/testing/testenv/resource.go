package testenv

import (
	"fmt"
	"path"

	"github.com/crossplane/crossplane-runtime/v2/pkg/fieldpath"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"
)

// A Kind is a type of resource.
type Kind struct{ APIVersion, Kind string }

// KindOf spares a test the field names.
func KindOf(apiVersion, kind string) Kind { return Kind{APIVersion: apiVersion, Kind: kind} }

// Kinds that many tests use.
var (
	ConfigMap      = Kind{"v1", "ConfigMap"}
	Secret         = Kind{"v1", "Secret"}
	Namespace      = Kind{"v1", "Namespace"}
	Service        = Kind{"v1", "Service"}
	Pod            = Kind{"v1", "Pod"}
	Event          = Kind{"v1", "Event"}
	Deployment     = Kind{"apps/v1", "Deployment"}
	Job            = Kind{"batch/v1", "Job"}
	CRD            = Kind{"apiextensions.k8s.io/v1", "CustomResourceDefinition"}
	XRD            = Kind{"apiextensions.crossplane.io/v1", "CompositeResourceDefinition"}
	Composition    = Kind{"apiextensions.crossplane.io/v1", "Composition"}
	Object         = Kind{"kubernetes.crossplane.io/v1alpha2", "Object"}
	ProviderConfig = Kind{"kubernetes.crossplane.io/v1alpha1", "ProviderConfig"}
	SealedSecret   = Kind{"bitnami.com/v1alpha1", "SealedSecret"}
	Environment    = Kind{"fleet.axle.dev/v1alpha1", "Environment"}
	Source         = Kind{"fleet.axle.dev/v1alpha1", "Source"}
)

// Named refers to a cluster-scoped resource.
func (k Kind) Named(name string) Ref { return Ref{Kind: k, Name: name} }

// In refers to a namespaced resource.
func (k Kind) In(namespace, name string) Ref { return Ref{Kind: k, Namespace: namespace, Name: name} }

// A Ref names one resource.
type Ref struct {
	Kind            Kind
	Namespace, Name string
}

func (r Ref) String() string { return r.Kind.Kind + " " + path.Join(r.Namespace, r.Name) }

func (r Ref) stub() *unstructured.Unstructured {
	u := &unstructured.Unstructured{}
	u.SetAPIVersion(r.Kind.APIVersion)
	u.SetKind(r.Kind.Kind)
	u.SetNamespace(r.Namespace)
	u.SetName(r.Name)
	return u
}

// A Resource is what a cluster returned. Paths are Crossplane's: spec.ports[0].name,
// metadata.labels[example.com/key].
type Resource struct{ *unstructured.Unstructured }

// Ref returns the resource's name.
func (r Resource) Ref() Ref {
	return KindOf(r.GetAPIVersion(), r.GetKind()).In(r.GetNamespace(), r.GetName())
}

// Field returns the value at path, or nil if there is none.
func (r Resource) Field(path string) any {
	if _, err := fieldpath.Parse(path); err != nil {
		panic(err)
	}
	value, _ := fieldpath.Pave(r.Object).GetValue(path)
	return value
}

// Str returns the value at path as fmt prints it, or "" if there is none.
func (r Resource) Str(path string) string {
	if value := r.Field(path); value != nil {
		return fmt.Sprint(value)
	}
	return ""
}

// Int returns the integer at path, or 0 if there is none.
func (r Resource) Int(path string) int64 {
	n, _ := r.Field(path).(int64)
	return n
}

// Len returns the length of the list at path.
func (r Resource) Len(path string) int {
	list, _ := r.Field(path).([]any)
	return len(list)
}

// Condition returns the condition of that type, or an empty one.
func (r Resource) Condition(conditionType string) metav1.Condition {
	var view struct {
		Status struct {
			Conditions []metav1.Condition `json:"conditions"`
		} `json:"status"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(r.Object, &view); err != nil {
		panic(err)
	}
	if c := meta.FindStatusCondition(view.Status.Conditions, conditionType); c != nil {
		return *c
	}
	return metav1.Condition{}
}

// Decode fills a typed object.
func (r Resource) Decode(t TB, into any) {
	t.Helper()
	must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(r.Object, into))
}

// String returns the resource as YAML, without its managedFields.
func (r Resource) String() string {
	brief := r.DeepCopy()
	brief.SetManagedFields(nil)
	text, err := yaml.Marshal(brief.Object)
	if err != nil {
		return err.Error()
	}
	return string(text)
}
