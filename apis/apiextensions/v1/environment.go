package v1

import extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// EnvironmentConfiguration builds the environment: data that exists only during one render.
type EnvironmentConfiguration struct {
	// DefaultData lies beneath every EnvironmentConfig.
	DefaultData map[string]extv1.JSON `json:"defaultData,omitempty"`
	// EnvironmentConfigs are merged in order; later ones win.
	EnvironmentConfigs []EnvironmentSource `json:"environmentConfigs,omitempty"`
	// Patches copy between composite and environment before any resource is rendered.
	Patches []Patch `json:"patches,omitempty"`
	// Policy says whether a named EnvironmentConfig may be missing.
	Policy *EnvironmentPolicy `json:"policy,omitempty"`
}

// EnvironmentPolicy tunes the selection of EnvironmentConfigs.
type EnvironmentPolicy struct {
	// Resolution is Required if omitted.
	Resolution Necessity `json:"resolution,omitempty"`
	// Resolve is accepted and has no effect: selection happens on every render.
	// +kubebuilder:validation:Enum=Always;IfNotPresent
	Resolve string `json:"resolve,omitempty"`
}

// An EnvironmentSource selects EnvironmentConfigs.
type EnvironmentSource struct {
	// Type is Reference if omitted.
	// +kubebuilder:validation:Enum=Reference;Selector
	Type     string               `json:"type,omitempty"`
	Ref      *NameReference       `json:"ref,omitempty"`
	Selector *EnvironmentSelector `json:"selector,omitempty"`
	// ToFieldPath is where in the environment the data goes. Omitted, it goes to the root.
	ToFieldPath string `json:"toFieldPath,omitempty"`
}

// An EnvironmentSelector selects EnvironmentConfigs by label.
type EnvironmentSelector struct {
	// Mode is Single if omitted: exactly one must match.
	// +kubebuilder:validation:Enum=Single;Multiple
	Mode string `json:"mode,omitempty"`
	// MaxMatch keeps only the first so many in Multiple mode.
	// +kubebuilder:validation:Minimum=0
	MaxMatch *int64 `json:"maxMatch,omitempty"`
	// MinMatch makes fewer an error in Multiple mode.
	// +kubebuilder:validation:Minimum=0
	MinMatch *int64 `json:"minMatch,omitempty"`
	// SortByFieldPath orders the matches. Omitted, it is metadata.name.
	SortByFieldPath string             `json:"sortByFieldPath,omitempty"`
	MatchLabels     []EnvironmentLabel `json:"matchLabels,omitempty"`
}

// An EnvironmentLabel is one label that an EnvironmentConfig must have.
type EnvironmentLabel struct {
	// Type is FromCompositeFieldPath if omitted.
	// +kubebuilder:validation:Enum=FromCompositeFieldPath;Value
	Type               string `json:"type,omitempty"`
	Key                string `json:"key"`
	ValueFromFieldPath string `json:"valueFromFieldPath,omitempty"`
	// FromFieldPathPolicy is Required if omitted. Optional drops the label when its field is missing.
	FromFieldPathPolicy Necessity `json:"fromFieldPathPolicy,omitempty"`
	Value               *string   `json:"value,omitempty"`
}
