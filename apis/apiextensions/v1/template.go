package v1

import "k8s.io/apimachinery/pkg/runtime"

// A ComposedTemplate is a resource and the patches that fit it to a composite.
type ComposedTemplate struct {
	// Name identifies the resource across edits. Omitted, its position does.
	Name string `json:"name,omitempty"`
	// Base is the resource before patches.
	// +kubebuilder:pruning:PreserveUnknownFields
	// +kubebuilder:validation:EmbeddedResource
	Base runtime.RawExtension `json:"base"`
	// Patches are applied in order.
	Patches []Patch `json:"patches,omitempty"`
	// ConnectionDetails go to the composite's connection secret.
	ConnectionDetails []ConnectionDetail `json:"connectionDetails,omitempty"`
	// ReadinessChecks must all pass. Omitted, the resource's Ready condition must be true.
	ReadinessChecks []ReadinessCheck `json:"readinessChecks,omitempty"`
}

// A PatchSet is a named list of patches. It cannot include another.
type PatchSet struct {
	Name    string  `json:"name"`
	Patches []Patch `json:"patches"`
}

// PatchType says where a patch reads and writes.
//
// +kubebuilder:validation:Enum=FromCompositeFieldPath;ToCompositeFieldPath;CombineFromComposite;CombineToComposite;FromEnvironmentFieldPath;ToEnvironmentFieldPath;CombineFromEnvironment;CombineToEnvironment;PatchSet
type PatchType string

// The patch types.
const (
	PatchFromComposite          PatchType = "FromCompositeFieldPath"
	PatchToComposite            PatchType = "ToCompositeFieldPath"
	PatchCombineFromComposite   PatchType = "CombineFromComposite"
	PatchCombineToComposite     PatchType = "CombineToComposite"
	PatchFromEnvironment        PatchType = "FromEnvironmentFieldPath"
	PatchToEnvironment          PatchType = "ToEnvironmentFieldPath"
	PatchCombineFromEnvironment PatchType = "CombineFromEnvironment"
	PatchCombineToEnvironment   PatchType = "CombineToEnvironment"
	PatchFromSet                PatchType = "PatchSet"
)

// A Patch copies a value, or a combination of several, from one resource to another.
type Patch struct {
	// Type is FromCompositeFieldPath if omitted.
	Type PatchType `json:"type,omitempty"`
	// FromFieldPath is the source of a patch that does not combine.
	FromFieldPath string `json:"fromFieldPath,omitempty"`
	// Combine is the source of a patch that combines.
	Combine *Combine `json:"combine,omitempty"`
	// ToFieldPath is the destination, and may hold [*]. Omitted, it is fromFieldPath.
	ToFieldPath string `json:"toFieldPath,omitempty"`
	// PatchSetName names the set that a PatchSet patch stands for.
	PatchSetName string `json:"patchSetName,omitempty"`
	// Transforms change the value, in order.
	Transforms []Transform `json:"transforms,omitempty"`
	// Policy says what a missing source and an existing destination mean.
	Policy *PatchPolicy `json:"policy,omitempty"`
}

// Necessity says whether something may be missing.
//
// +kubebuilder:validation:Enum=Optional;Required
type Necessity string

// The necessities.
const (
	Optional Necessity = "Optional"
	Required Necessity = "Required"
)

// PatchPolicy tunes a patch.
type PatchPolicy struct {
	// FromFieldPath is Optional if omitted: a patch whose source is missing does nothing.
	FromFieldPath Necessity `json:"fromFieldPath,omitempty"`
	// MergeOptions merge the value into the destination. Omitted, it replaces the destination.
	MergeOptions *MergeOptions `json:"mergeOptions,omitempty"`
	// ToFieldPath is function-patch-and-transform's spelling of mergeOptions.
	// +kubebuilder:validation:Enum=Replace;MergeObjects;MergeObjectsAppendArrays;ForceMergeObjects;ForceMergeObjectsAppendArrays;MergeObject;AppendArray
	ToFieldPath string `json:"toFieldPath,omitempty"`
}

// MergeOptions say how a value is merged into an existing one.
type MergeOptions struct {
	// KeepMapValues lets existing keys win.
	KeepMapValues bool `json:"keepMapValues,omitempty"`
	// AppendSlice appends to an existing list.
	AppendSlice bool `json:"appendSlice,omitempty"`
}

// Combine formats several fields as one string.
type Combine struct {
	// +kubebuilder:validation:MinItems=1
	Variables []CombineVariable `json:"variables"`
	// +kubebuilder:validation:Enum=string
	Strategy string         `json:"strategy"`
	String   *StringCombine `json:"string,omitempty"`
}

// A CombineVariable is one source of a combination.
type CombineVariable struct {
	FromFieldPath string `json:"fromFieldPath"`
}

// StringCombine holds a Go format string with one verb for each variable.
type StringCombine struct {
	Format string `json:"fmt"`
}

// A ConnectionDetail is one key of the composite's connection secret.
type ConnectionDetail struct {
	// Name is the key. Omitted, it is fromConnectionSecretKey.
	Name string `json:"name,omitempty"`
	// Type is inferred from the other fields if omitted.
	// +kubebuilder:validation:Enum=FromConnectionSecretKey;FromFieldPath;FromValue
	Type string `json:"type,omitempty"`
	// FromConnectionSecretKey is a key of the resource's own connection secret.
	FromConnectionSecretKey string `json:"fromConnectionSecretKey,omitempty"`
	// FromFieldPath is a field of the resource.
	FromFieldPath string `json:"fromFieldPath,omitempty"`
	// Value is a constant.
	Value *string `json:"value,omitempty"`
}

// A ReadinessCheck is one test of a composed resource.
type ReadinessCheck struct {
	// +kubebuilder:validation:Enum=MatchString;MatchInteger;NonEmpty;MatchCondition;MatchTrue;MatchFalse;None
	Type           string          `json:"type"`
	FieldPath      string          `json:"fieldPath,omitempty"`
	MatchString    *string         `json:"matchString,omitempty"`
	MatchInteger   *int64          `json:"matchInteger,omitempty"`
	MatchCondition *MatchCondition `json:"matchCondition,omitempty"`
}

// MatchCondition is the condition that a check waits for.
type MatchCondition struct {
	// Type is Ready if omitted.
	Type string `json:"type,omitempty"`
	// Status is True if omitted.
	Status string `json:"status,omitempty"`
}
