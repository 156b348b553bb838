// Package keys names the labels, annotations, finalizers and condition types that more than one
// part of Axle reads. They are stored state: a name here never changes.
package keys

import "strings"

// Labels and annotations that Axle shares with Crossplane.
const (
	LabelComposite      = "crossplane.io/composite"
	LabelClaimName      = "crossplane.io/claim-name"
	LabelClaimNamespace = "crossplane.io/claim-namespace"

	AnnotationResourceName = "crossplane.io/composition-resource-name"
	AnnotationExternalName = "crossplane.io/external-name"
	AnnotationPaused       = "crossplane.io/paused"
)

// Finalizers carry Crossplane's names, so that a takeover and the way back both leave them in place.
const (
	FinalizerClaim     = "finalizer.apiextensions.crossplane.io"
	FinalizerComposite = "composite.apiextensions.crossplane.io"
	FinalizerObject    = "finalizer.managedresource.crossplane.io"
	FinalizerSpoke     = "in-use.crossplane.io"
)

// LeaseName is that of the hub's Lease, in its namespace.
const LeaseName = "axle-hub"

// LabelAdmissionPolicy is on each admission policy and binding that the hub keeps.
const LabelAdmissionPolicy = "axle.dev/admission-policy"

// Annotations by which people steer deletion.
const (
	// AnnotationOwn, when "true" on a holder, makes a resource that it adopted count as one that it made.
	AnnotationOwn = "fleet.axle.dev/own"
	// AnnotationHoldsData, on a resource or its Object, says with "true" or "false" whether it holds data.
	AnnotationHoldsData = "fleet.axle.dev/holds-data"
	// AnnotationConfirmedEmpty, on a claim or a top composite, lists the empty renders that may go ahead.
	AnnotationConfirmedEmpty = "fleet.axle.dev/confirmed-empty"
)

// StatePrefix starts every annotation in which Axle keeps what it could not observe again after a
// restore. Such a key never flows from a claim to its composite, and a Composition cannot set one.
const StatePrefix = "state.axle.dev/"

// Annotations that hold Axle's state.
const (
	// AnnotationTargets lists where an Object has been, or is about to be, applied.
	AnnotationTargets = StatePrefix + "targets"
	// AnnotationReferents lists the resources on the hub that may have an Object's reference finalizer.
	AnnotationReferents = StatePrefix + "holds"
	// AnnotationFirstUID is the UID that a composite was created with, and that rendering sees.
	AnnotationFirstUID = StatePrefix + "first-uid"
	// AnnotationRendered is a digest of what a composite last applied to a child. It shows that a field
	// has left the render, which comparing the fields that remain would not.
	AnnotationRendered = StatePrefix + "rendered"
	// AnnotationApplied is the same for what a Source last applied.
	AnnotationApplied = StatePrefix + "applied"
	// AnnotationAdopted is "true" on a resource of the hub that was there before its holder first wrote it.
	AnnotationAdopted = StatePrefix + "adopted"
	// AnnotationFinished, on an Object, identifies the manifest of its Job that has run, and how that ended.
	AnnotationFinished = StatePrefix + "finished"
	// AnnotationRanBefore is the same, from the composite of an Object that an undo takes back to such a Job.
	AnnotationRanBefore = StatePrefix + "ran-before"
	// AnnotationReclaimUntil, on a ProviderConfig, is the time (RFC 3339) until which its Objects take
	// their resources from another hub.
	AnnotationReclaimUntil = StatePrefix + "reclaim-until"
)

// IsState reports whether only Axle may set the label or annotation.
func IsState(key string) bool { return strings.HasPrefix(key, StatePrefix) }

// Condition types.
const (
	Ready          = "Ready"
	Synced         = "Synced"
	Healthy        = "Healthy"
	Drifted        = "Drifted"
	Stalled        = "Stalled"
	Reconciling    = "Reconciling"
	Reachable      = "Reachable"
	AgentConnected = "AgentConnected"
	// UnsupportedFields is present only while fields are set that have no effect.
	UnsupportedFields = "UnsupportedFields"
)

// Condition reasons that Axle shares with Crossplane.
const (
	ReasonAvailable        = "Available"
	ReasonUnavailable      = "Unavailable"
	ReasonCreating         = "Creating"
	ReasonDeleting         = "Deleting"
	ReasonWaiting          = "Waiting"
	ReasonReconcileSuccess = "ReconcileSuccess"
	ReasonReconcileError   = "ReconcileError"
	ReasonReconcilePaused  = "ReconcilePaused"
)

// Condition reasons that the commands read.
const (
	// ReasonEmptyRender is that of a composite whose render has turned empty, and is held.
	ReasonEmptyRender = "EmptyRender"
	// ReasonHeldByAnotherHub is that of an Object whose resource another hub delivers.
	ReasonHeldByAnotherHub = "HeldByAnotherHub"
)
