package xr

import (
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
)

// Record is what the hub remembers about a copy. It is kept on the composite, where a claim's author
// cannot write, and changes in the same write as what it describes. It is stored state.
type Record struct {
	// Change identifies the Template that the copy runs.
	Change string `json:"change,omitempty"`
	// Fields are those that the claim gave it, which leave again when they leave the claim.
	Fields Fields `json:"fields,omitempty"`
	// Pinned is whether the claim chose the revision itself, so that its health does not
	// count for or against the Environment's revision.
	Pinned bool `json:"pinned,omitempty"`
	// Created is when the claim got its first copy, if its Environment had a rollout policy then.
	Created time.Time `json:"created,omitzero"`

	// Since is when a rollout last changed the copy. It is zero once that rollout is complete.
	Since time.Time `json:"since,omitzero"`
	// Previous is the last good state: what the copy ran before Change, and what an undo goes back to.
	Previous *Template `json:"previous,omitempty"`
	// Undone is set while the copy is back on its last good state.
	Undone *Undone `json:"undone,omitempty"`

	// WasDown is whether the copy was not Healthy before the change, and has not been since.
	WasDown bool `json:"wasDown,omitempty"`
	// FailedOn names the revisions on which the copy, or the rest of its change, had failed already.
	// Its failure then does not count against any other revision.
	FailedOn []string `json:"failedOn,omitempty"`
}

// OnTrial reports whether the copy runs a change that its rollout may yet undo.
func (r Record) OnTrial() bool { return !r.Since.IsZero() && r.Undone == nil }

// Undone says why a copy went back.
type Undone struct {
	// Attempt identifies the try that failed. It is not made again.
	Attempt string `json:"attempt"`
	// Revision is the CompositionRevision that was part of it.
	Revision string `json:"revision,omitempty"`
	// Pins are those that this copy tried. A new revision for any of them makes a new change.
	Pins    fleetv1alpha1.Pins `json:"pins,omitempty"`
	Message string             `json:"message"`
	// WasHealthy is whether this copy was Healthy when it went back.
	WasHealthy bool `json:"wasHealthy,omitempty"`
}

// ReadRecord returns the composite's Record, or nil if it has none.
func ReadRecord(composite metav1.Object) (*Record, error) {
	stored := composite.GetAnnotations()[AnnotationCopy]
	if stored == "" {
		return nil, nil
	}
	record := &Record{}
	if err := json.Unmarshal([]byte(stored), record); err != nil {
		return nil, fmt.Errorf("read the annotation %s of composite %s: %w", AnnotationCopy, composite.GetName(), err)
	}
	return record, nil
}

// ID identifies the template by its content.
func (t Template) ID() string {
	t.Pins = nil
	content, _ := json.Marshal(t) // It holds nothing but what came from JSON.
	return names.Hash(string(content))
}

// Attempt identifies the present try at a change. A retry of the claim or its Environment makes another.
func Attempt(change string, claim, env metav1.Object) string {
	return names.Hash(change, claim.GetAnnotations()[fleetv1alpha1.AnnotationRetry], env.GetAnnotations()[fleetv1alpha1.AnnotationRetry])
}

// MetadataDigest is a digest of those of a claim's labels and annotations that its rollout depends on, and
// that its generation does not count. A request to retry matters only to a change that is undone.
func MetadataDigest(claim *unstructured.Unstructured, undone bool) string {
	annotations, retry := inherited(claim.GetAnnotations()), ""
	delete(annotations, keys.AnnotationExternalName)
	if undone {
		retry = claim.GetAnnotations()[fleetv1alpha1.AnnotationRetry]
	}
	return names.Hash(fmt.Sprintf("%q %q", inherited(claim.GetLabels()), annotations), retry)
}

// Revision returns the name of the CompositionRevision that the template pins, or "".
func (t Template) Revision() string { return field.Text(t.Spec, "compositionRevisionRef", "name") }

// Revisions returns the CompositionRevisions that the template pins, for nested composites too.
func (t Template) Revisions() []string {
	return append(t.Pins.Revisions(fleetv1alpha1.PinComposition), t.Revision())
}

// SetComposition makes the template name a Composition.
func (t Template) SetComposition(name string) {
	t.Spec["compositionRef"] = map[string]any{"name": name}
}

// Pin holds the template's copies on one CompositionRevision.
func (t Template) Pin(revision string) {
	t.Spec["compositionUpdatePolicy"] = "Manual"
	t.Spec["compositionRevisionRef"] = map[string]any{"name": revision}
}
