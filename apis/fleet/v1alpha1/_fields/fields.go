// Package fields carries the fields of claims and composites through controller-gen, which writes
// schemas only for whole kinds. The underscore keeps its kind out of the CRDs that the hub installs.
//
// +groupName=fields.axle.dev
// +versionName=v1
package fields

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// +kubebuilder:object:root=true
type Carrier struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// Placement chooses the spokes that get a copy of the claim. Empty, it chooses every spoke of
	// the claim's Environment.
	Placement v1alpha1.ClaimPlacement `json:"placement"`
	// Placement counts the claim's copies by state.
	PlacementStatus v1alpha1.PlacementStatus `json:"placementStatus"`
	// Rollout tells how far the latest change has come.
	RolloutStatus v1alpha1.RolloutStatus `json:"rolloutStatus"`
	// Axle repeats what cluster-scoped resources say of the claim, for those who may not read them.
	Report v1alpha1.ClaimReport `json:"report"`
	// Fleet is what the claim's Environment and placement add. The hub sets it.
	Fleet v1alpha1.Fleet `json:"fleet"`
}
