// Package servable tells a manifest that waits for its CRD from one that no CRD can help.
package servable

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
)

// A Fault is why no cluster can ever hold a manifest.
type Fault struct {
	// Field is the path in the manifest. Message quotes nothing but the resource's kind and name.
	Field, Message string
}

// Check returns a manifest's fault, or nil. It passes over a field that is empty, which a reference may yet fill.
func Check(manifest *unstructured.Unstructured) *Fault {
	apiVersion, kind := manifest.GetAPIVersion(), manifest.GetKind()
	gv, err := schema.ParseGroupVersion(apiVersion)
	switch {
	case strings.HasSuffix(kind, "List") && (manifest.IsList() || apiVersion != "" && BuiltIn(gv.Group)):
		return faultf("kind", "%.63s is a list, and an Object holds one resource: give each item an Object of its own", kind)
	case apiVersion != "" && (err != nil || !wellFormed(gv)):
		return faultf("apiVersion", "%.320q is not a version, or a group and a version, such as v1 or apps/v1", apiVersion)
	case kind != "" && len(validation.IsDNS1035Label(strings.ToLower(kind))) > 0:
		return faultf("kind", "%.80q cannot be the name of a kind", kind)
	case gv.Group == "kustomize.config.k8s.io":
		return faultf("kind", "a %s is a file for Kustomize, which no cluster serves: give each resource that it builds an Object of its own", kind)
	case gv.Group == "authentication.k8s.io" || gv.Group == "authorization.k8s.io" || apiVersion == "v1" && kind == "Binding":
		return faultf("kind", "a %s is a request, which a cluster answers and does not store", kind)
	}
	for _, part := range [][2]string{{"metadata.name", manifest.GetName()}, {"metadata.namespace", manifest.GetNamespace()}} {
		if faults := content.IsPathSegmentName(part[1]); len(faults) > 0 {
			return faultf(part[0], "%.253q %s", part[1], faults[0])
		}
	}
	return nil
}

func faultf(field, format string, args ...any) *Fault {
	return &Fault{field, fmt.Sprintf(format, args...)}
}

func wellFormed(gv schema.GroupVersion) bool {
	return len(validation.IsDNS1035Label(gv.Version)) == 0 && (gv.Group == "" || len(validation.IsDNS1123Subdomain(gv.Group)) == 0)
}

// BuiltIn reports whether a group is Kubernetes' own. That of a CRD has a dot in it, and the suffix
// k8s.io alone does not tell: the Gateway API and volume snapshots come as CRDs.
func BuiltIn(group string) bool {
	name, official := strings.CutSuffix(group, ".k8s.io")
	return !strings.Contains(group, ".") || official && slices.Contains([]string{
		"admissionregistration", "apiextensions", "apiregistration", "authentication", "authorization", "certificates",
		"coordination", "discovery", "events", "flowcontrol.apiserver", "internal.apiserver", "networking", "node",
		"rbac.authorization", "resource", "scheduling", "storage",
	}, name)
}
