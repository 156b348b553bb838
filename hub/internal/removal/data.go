package removal

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/deletion"
)

// DataOf judges a resource on the hub from what it says itself. An Object is judged by its manifest.
func DataOf(u *unstructured.Unstructured) deletion.Data {
	if u.GroupVersionKind().GroupKind() != objectv1.ObjectKind.GroupKind() {
		return deletion.DataIn(u, "")
	}
	field, _, _ := unstructured.NestedFieldNoCopy(u.Object, "spec", "forProvider", "manifest")
	manifest, _ := field.(map[string]any)
	return deletion.DataIn(&unstructured.Unstructured{Object: manifest}, u.GetAnnotations()[keys.AnnotationHoldsData])
}
