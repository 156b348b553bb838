package v1alpha2

// Reference makes an Object wait for a resource on the hub, and may copy a value from it. The
// resource is not deleted before the Object.
type Reference struct {
	// DependsOn waits for the resource to exist.
	DependsOn *ResourceReference `json:"dependsOn,omitempty"`
	// PatchesFrom copies a field into the manifest.
	PatchesFrom *FieldReference `json:"patchesFrom,omitempty"`
	// FromObject copies a field if toFieldPath is set, and otherwise only waits for the resource.
	FromObject *FieldReference `json:"fromObject,omitempty"`
	// ToFieldPath is where the value goes. With patchesFrom it starts at the manifest and defaults to
	// fieldPath. With fromObject it starts at the Object, and must lead into the manifest.
	ToFieldPath string `json:"toFieldPath,omitempty"`
}

// ResourceReference names a resource on the hub.
type ResourceReference struct {
	// APIVersion defaults to that of Object.
	APIVersion string `json:"apiVersion,omitempty"`
	// Kind defaults to Object.
	Kind string `json:"kind,omitempty"`
	// Namespace is omitted for a cluster-scoped resource.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// FieldReference names a field of a resource on the hub.
type FieldReference struct {
	ResourceReference `json:",inline"`

	// FieldPath is the field to read.
	FieldPath string `json:"fieldPath,omitempty"`
}
