package xcrd

import (
	"errors"
	"slices"
	"strings"

	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// The API server validates a write by the version that it is sent to, and can exempt no writer. A
// state that an earlier schema allowed must still be written by the hub, as in an undo, so such writes go
// to an extra version that has no rules.
const (
	// HubOnlyVersion has the fields of the stored version and none of its rules. Kubernetes ranks such
	// a name below v1alpha1, so no client picks it by itself.
	HubOnlyVersion = "hub-only"
	// HubOnlyManager is the field manager of the hub's writes to it.
	HubOnlyManager = "axle-hub-only"
	// RestoreManager is that of `axle restore`, the only other that may write to it.
	RestoreManager = "axle-restore"
)

func isHubOnly(version extv1.CustomResourceDefinitionVersion) bool {
	return version.Name == HubOnlyVersion
}

// HasHubOnly reports whether the CRD has HubOnlyVersion.
func HasHubOnly(crd *extv1.CustomResourceDefinition) bool {
	return slices.ContainsFunc(crd.Spec.Versions, isHubOnly)
}

// OwnVersions returns the versions of a generated CRD that came from its XRD.
func OwnVersions(crd *extv1.CustomResourceDefinition) []extv1.CustomResourceDefinitionVersion {
	return slices.DeleteFunc(slices.Clone(crd.Spec.Versions), isHubOnly)
}

// AddHubOnly gives a generated CRD HubOnlyVersion. It reports false for one with a conversion webhook,
// which would be asked for a version that it does not know.
func AddHubOnly(crd *extv1.CustomResourceDefinition) bool {
	if c := crd.Spec.Conversion; c != nil && c.Strategy == extv1.WebhookConverter {
		return false
	}
	stored := storageVersion(crd)
	root := withoutRules(*rootOf(stored).DeepCopy())
	if metadata, ok := rootOf(stored).Properties["metadata"]; ok {
		root.Properties["metadata"] = metadata // A name must still fit into a label.
	}
	root.Description = "Only the Axle hub writes to this version. Use " + stored.Name + "."
	crd.Spec.Versions = append(OwnVersions(crd), extv1.CustomResourceDefinitionVersion{
		Name: HubOnlyVersion, Served: true, Subresources: stored.Subresources,
		Schema: &extv1.CustomResourceValidation{OpenAPIV3Schema: &root},
	})
	return true
}

// Excusable reports whether an error is the schema's refusal, and so may be answered by a write to
// HubOnlyVersion. It may not if it is about metadata, one of the validated fields, or a parent of one.
func Excusable(err error, validated []string) bool {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !apierrors.IsInvalid(err) || refusal.ErrStatus.Details == nil {
		return false
	}
	within := func(field, outer string) bool {
		rest, ok := strings.CutPrefix(field, outer)
		return ok && (rest == "" || rest[0] == '.' || rest[0] == '[')
	}
	causes := refusal.ErrStatus.Details.Causes
	return len(causes) > 0 && !slices.ContainsFunc(causes, func(c metav1.StatusCause) bool {
		// The cause that an admission policy gives has no type.
		return c.Type == "" || within(c.Field, "metadata") ||
			slices.ContainsFunc(validated, func(field string) bool { return within(c.Field, field) || within(field, c.Field) })
	})
}

// withoutRules keeps what the API server needs to prune, default and merge a value in the same way.
// It changes what s points to.
func withoutRules(s schema) schema {
	for name, property := range s.Properties {
		s.Properties[name] = withoutRules(property)
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		s.AdditionalProperties.Schema = new(withoutRules(*s.AdditionalProperties.Schema))
	}
	if s.Items != nil && s.Items.Schema != nil {
		item := withoutRules(*s.Items.Schema)
		// A CRD is invalid unless the keys of a list are required or have a default.
		item.Required = slices.DeleteFunc(s.Items.Schema.Required, func(name string) bool { return !slices.Contains(s.XListMapKeys, name) })
		s.Items.Schema = &item
	}
	return schema{
		Type: s.Type, Nullable: s.Nullable, Default: s.Default,
		Properties: s.Properties, AdditionalProperties: s.AdditionalProperties, Items: s.Items,
		XPreserveUnknownFields: s.XPreserveUnknownFields, XEmbeddedResource: s.XEmbeddedResource, XIntOrString: s.XIntOrString,
		XListType: s.XListType, XListMapKeys: s.XListMapKeys, XMapType: s.XMapType,
	}
}
