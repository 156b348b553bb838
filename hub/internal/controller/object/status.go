package object

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/trust/redact"
)

const (
	// maxDriftPath bounds a path, which has the keys of maps and lists in it.
	maxDriftPath = 512
	// minorDelay is how long a minor or transient change is held back, since a major one often follows.
	minorDelay = time.Second
)

// statusRate bounds an Object's status writes, however fast its resource changes.
var statusRate = pace.Rate{Interval: 2 * time.Second, Burst: 5}

// A statusChange says how a status differs from the stored one, which decides how soon it is written.
type statusChange int

const (
	unchanged statusChange = iota
	// minor is a new message or mirror.
	minor
	// major is a new status or reason of a condition, or new drift.
	major
	// newGeneration is the first status of a generation. Someone waits for it, so it is never delayed.
	newGeneration
	// transient is a wait that usually ends within moments, and is worth a write only if it lasts.
	transient
)

// writeDelay returns how long the write of a change must still be put off.
func writeDelay(p *pace.Pacer, change statusChange, now time.Time) time.Duration {
	switch change {
	case unchanged, newGeneration:
		p.Release()
		return 0
	case major:
		return p.Throttle(now, statusRate.Burst)
	}
	// Most of the burst is kept for major changes.
	return max(p.Hold(now, minorDelay), p.Throttle(now, 2))
}

// statusMemory is what is kept of an Object's status writes.
type statusMemory struct {
	pacer pace.Pacer
	// trim is how much of its status the Object has had to give up in trimGeneration.
	trim           trimLevel
	trimGeneration int64
}

// writeStatus stores the status for an outcome, or returns how long that has to wait. Each time the API server
// refuses the status for its size, it tries a smaller one.
func (r *reconciler) writeStatus(ctx context.Context, s *snapshot, m *statusMemory, o outcome) (time.Duration, error) {
	next, change := statusOf(s.object, o)
	if change == unchanged {
		m.pacer.Release()
		return 0, nil
	}
	u := s.item.Unstructured()
	delete(u.Object, "status")
	withoutStatus, err := u.MarshalJSON()
	if err != nil {
		return 0, err
	}
	if m.trimGeneration != s.object.Generation {
		m.trim, m.trimGeneration = trimToFit, s.object.Generation
	}
	limit := mirrorLimit(len(withoutStatus), s.policy.Create || s.policy.Update)
	for {
		trimmed := trimStatus(next, s.object.Status, limit, m.trim)
		if sameStatus(trimmed, s.object.Status) {
			change = unchanged
		}
		if delay := writeDelay(&m.pacer, change, time.Now()); delay > 0 || change == unchanged {
			return delay, nil
		}
		if u.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&trimmed); err != nil {
			return 0, err
		}
		if _, err = r.store.UpdateStatus(ctx, u, fieldManager); err == nil {
			break
		}
		if !apierrors.IsRequestEntityTooLargeError(typeSizeError(err)) || m.trim == trimAll {
			return 0, client.IgnoreNotFound(err)
		}
		if m.trim++; m.trim == trimToOneCondition {
			r.events.Eventf(&s.item.PartialObjectMetadata, nil, corev1.EventTypeWarning, reasonTooLarge, "UpdateStatus", "%v", errTooLarge)
		}
	}
	m.pacer.Wrote(time.Now(), statusRate)
	if errors.Is(o.err, errTooLarge) {
		r.queue.Add(s.id) // The state could not be saved. It may fit now that the mirror is trimmed.
	}
	return 0, nil
}

func sameStatus(a, b objectv1.ObjectStatus) bool {
	mirrorA, mirrorB := a.AtProvider, b.AtProvider
	a.AtProvider, b.AtProvider = nil, nil
	return equality.Semantic.DeepEqual(a, b) && sameMirror(mirrorA, mirrorB)
}

// statusOf returns the status for an outcome, and how it differs from the stored one.
func statusOf(object *objectv1.Object, o outcome) (objectv1.ObjectStatus, statusChange) {
	was, next := &object.Status, object.Status
	current := was.ObservedGeneration == object.Generation
	// A hub that has just started has no reports yet, and leaves a good status as it is until it has one.
	awaitsReport := o.Report == nil && !o.Lost && (o.err == nil || errors.Is(o.err, errNotReported))
	if awaitsReport && (o.err == nil && o.Obstacle == "" || current && meta.IsStatusConditionTrue(was.Conditions, keys.Synced)) {
		return next, unchanged
	}
	next.ObservedGeneration, next.Conditions = object.Generation, slices.Clone(was.Conditions)
	change := unchanged
	for _, c := range conditionsOf(object, o) {
		c.ObservedGeneration = object.Generation
		if old := meta.FindStatusCondition(was.Conditions, c.Type); old == nil || old.Status != c.Status || old.Reason != c.Reason {
			change = major
		}
		if status.Set(&next.Conditions, c) {
			change = max(change, minor)
		}
	}
	next.UnknownFields = unknownFieldsOf(object, o)
	if _, set := unsupportedCondition(&object.Spec, next.UnknownFields); !set && meta.RemoveStatusCondition(&next.Conditions, keys.UnsupportedFields) {
		change = major
	}
	mirror, drift, stillDrifted := was.AtProvider, was.Drift, false
	if r := o.Report; r != nil {
		if r.Health.State != converge.Unknown {
			mirror = mirrorOf(&object.Spec, r)
		}
		if len(r.Drift) > 0 {
			drift, stillDrifted = driftOf(r), r.Drifted && meta.IsStatusConditionTrue(was.Conditions, keys.Drifted)
		}
	}
	// This also covers the values that the status got before the Object was marked as withheld.
	if isWithheld(object) {
		mirror, drift = withholdMirror(&object.Spec, mirror), withholdDrift(drift)
	}
	if !sameMirror(mirror, was.AtProvider) {
		next.AtProvider, change = mirror, max(change, minor)
	}
	if !sameDrift(drift, was.Drift, stillDrifted) {
		next.Drift, change = drift, major
	}
	switch {
	case (change != unchanged || !current) && isTransient(o):
		return next, transient
	case !current:
		return next, newGeneration
	}
	return next, change
}

// isTransient reports whether an outcome is a wait that usually ends within moments.
func isTransient(o outcome) bool {
	if o.Report != nil {
		return hasProblem(o.Report, converge.WaitingForCRD, converge.WaitingForNamespace, converge.FieldHeld)
	}
	return !o.Lost && (o.err == nil || reasonOf(o.err) == keys.ReasonWaiting || reasonOf(o.err) == string(converge.RemovalWaiting))
}

func mirrorOf(spec *objectv1.ObjectSpec, r *converge.Report) *objectv1.ObjectObservation {
	live := r.Live
	if spec.SecretValues == "Mirror" && len(r.Unredacted) > 0 {
		live = r.Unredacted
	}
	if len(live) == 0 {
		return nil
	}
	return &objectv1.ObjectObservation{Manifest: runtime.RawExtension{Raw: live}}
}

func sameMirror(a, b *objectv1.ObjectObservation) bool {
	if a == nil || b == nil {
		return a == b
	}
	var x, y any
	return slices.Equal(a.Omitted, b.Omitted) && (bytes.Equal(a.Manifest.Raw, b.Manifest.Raw) ||
		json.Unmarshal(a.Manifest.Raw, &x) == nil && json.Unmarshal(b.Manifest.Raw, &y) == nil && reflect.DeepEqual(x, y))
}

func driftOf(r *converge.Report) (drift []objectv1.Drift) {
	for _, d := range r.Drift {
		drift = append(drift, objectv1.Drift{Path: truncate(d.Path, maxDriftPath), Wanted: d.Wanted, Found: d.Found, Manager: d.Manager, Time: metav1.NewTime(d.Time).Rfc3339Copy()})
	}
	return drift
}

// sameDrift ignores the times while the resource is still drifted, since a new engine may date the drift anew.
func sameDrift(a, b []objectv1.Drift, stillDrifted bool) bool {
	return slices.EqualFunc(a, b, func(x, y objectv1.Drift) bool {
		if stillDrifted || x.Time.Equal(&y.Time) {
			x.Time = y.Time
		}
		return x == y
	})
}

// isWithheld reports whether an Object comes from a render that read a Secret.
func isWithheld(object metav1.Object) bool {
	return object.GetAnnotations()[keys.AnnotationWithheld] != ""
}

// withholdMirror returns a mirror without its values, unless the Object asks for them.
func withholdMirror(spec *objectv1.ObjectSpec, mirror *objectv1.ObjectObservation) *objectv1.ObjectObservation {
	if mirror == nil || spec.SecretValues == "Mirror" {
		return mirror
	}
	var live map[string]any
	if utiljson.Unmarshal(mirror.Manifest.Raw, &live) != nil {
		return nil
	}
	redact.Withhold(live)
	raw, _ := json.Marshal(live) // It was unmarshalled from JSON.
	return &objectv1.ObjectObservation{Manifest: runtime.RawExtension{Raw: raw}, Omitted: mirror.Omitted}
}

// withholdDrift returns drift without its values. It still shows that a field or the resource is absent.
func withholdDrift(drift []objectv1.Drift) []objectv1.Drift {
	drift = slices.Clone(drift)
	for i := range drift {
		for _, value := range []*string{&drift[i].Wanted, &drift[i].Found} {
			if *value != "" && drift[i].Path != "." {
				*value = redact.Placeholder
			}
		}
	}
	return drift
}
