package packages

import (
	"encoding/base64"
	"fmt"
	"maps"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	pkgv1 "github.com/axle-hub/axle/apis/pkg/v1"
	"github.com/axle-hub/axle/hub/internal/controller/packages/workload"
	"github.com/axle-hub/axle/internal/content/xpkg"
)

// annotationPackage names the package that installed an object, in place of an owner reference:
// garbage collection of a CRD or an XRD would take every instance with it.
const annotationPackage = keys.StatePrefix + "package"

// installedAs returns the name under which a package installs one of its objects. Webhook configurations
// are renamed, because every provider's generator gives them the same name.
func (k key) installedAs(ref pkgv1.ObjectReference) pkgv1.ObjectReference {
	if isWebhook(ref) {
		ref.Name = "crossplane-provider-" + k.Name
	}
	return ref
}

// setDesired turns an object from a package's image into what is installed. rt is nil for a Configuration.
func setDesired(u *unstructured.Unstructured, p *packageState, rt *packageRuntime) {
	ref := pkgv1.ObjectReference{APIVersion: u.GetAPIVersion(), Kind: u.GetKind(), Name: u.GetName()}
	ownLabels, annotations := u.GetLabels(), u.GetAnnotations()
	maps.DeleteFunc(annotations, func(name, _ string) bool { return keys.IsState(name) })
	delete(u.Object, "metadata")
	delete(u.Object, "status")
	u.SetName(p.installedAs(ref).Name)
	u.SetLabels(labels.Merge(ownLabels, p.pkg.GetSpec().CommonLabels))
	u.SetAnnotations(annotations)
	setAnnotation(u, annotationPackage, p.String())

	if isWebhook(ref) {
		for _, item := range field.List(u.Object, "webhooks") {
			if webhook, ok := item.(map[string]any); ok {
				webhook["clientConfig"] = rt.clientConfig(webhook)
			}
		}
	}
	if xpkg.KindOf(ref) == xpkg.CRD && hasConversionWebhook(u) {
		field.Put(u.Object, rt.clientConfig(field.Map(u.Object, "spec", "conversion", "webhook")), "spec", "conversion", "webhook", "clientConfig")
	}
}

func isWebhook(ref pkgv1.ObjectReference) bool {
	return xpkg.KindOf(ref) == xpkg.ValidatingWebhook || xpkg.KindOf(ref) == xpkg.MutatingWebhook
}

func hasConversionWebhook(crd *unstructured.Unstructured) bool {
	return field.Text(crd.Object, "spec", "conversion", "strategy") == string(extv1.WebhookConverter)
}

// clientConfig points a webhook at the package's Service. Only the path is the package's choice.
func (rt *packageRuntime) clientConfig(webhook map[string]any) map[string]any {
	service := map[string]any{"namespace": rt.Namespace, "name": rt.ServiceName(), "port": int64(workload.Port)}
	if path, found, _ := unstructured.NestedString(webhook, "clientConfig", "service", "path"); found {
		service["path"] = path
	}
	return map[string]any{"service": service, "caBundle": base64.StdEncoding.EncodeToString(rt.caBundle)}
}

// keepControllerMetadata copies from live the metadata that belongs to controllers, and not to the package.
func keepControllerMetadata(live, desired *unstructured.Unstructured) {
	desired.SetResourceVersion(live.GetResourceVersion())
	desired.SetFinalizers(live.GetFinalizers())
	desired.SetOwnerReferences(withOwners(live))
	for name, value := range live.GetAnnotations() {
		if keys.IsState(name) && name != annotationPackage {
			setAnnotation(desired, name, value)
		}
	}
}

// specVersions holds the specVersion of each of a revision's objects.
type specVersions map[pkgv1.ObjectReference]string

// specVersion changes when an object's spec is edited, or the object is deleted or made again. The expressions
// in a webhook's namespaceSelector do not count: AKS adds its own to every webhook, and again after each write.
func specVersion(object metav1.Object) string {
	u, whole := object.(*unstructured.Unstructured)
	if !whole || u.Object["webhooks"] == nil {
		return fmt.Sprint(object.GetUID(), " ", object.GetGeneration())
	}
	webhooks := field.List(u.DeepCopy().Object, "webhooks")
	for _, webhook := range webhooks {
		delete(field.Map(webhook, "namespaceSelector"), "matchExpressions")
	}
	return fmt.Sprint(object.GetUID(), " ", webhooks)
}

// fingerprint changes when one of the objects' versions does, or they should be written differently.
func fingerprint(spec *pkgv1.PackageSpec, refs []pkgv1.ObjectReference, versions specVersions, rt *packageRuntime) string {
	parts := []string{fmt.Sprint(spec.CommonLabels)}
	if rt != nil {
		parts = append(parts, rt.Namespace, rt.ServiceName(), string(rt.caBundle))
	}
	for _, ref := range refs {
		parts = append(parts, versions[ref])
	}
	return names.Hash(parts...)
}
