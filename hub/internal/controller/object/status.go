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
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/internal/converge"
)

// maxDriftPath bounds a path, which has the keys of maps and lists in it.
const maxDriftPath = 512

// writeStatus writes what has changed, now or after the time that it returns.
func (t *turn) writeStatus(ctx context.Context, o outcome) (time.Duration, error) {
	next, weight := statusOf(&t.object, o)
	if weight == unchanged {
		return t.memory.pace.wait(unchanged, time.Now()), nil
	}
	u, m := t.item.Unstructured(), t.memory
	delete(u.Object, "status")
	rest, err := u.MarshalJSON()
	if err != nil {
		return 0, err
	}
	if m.brevityOf != t.object.Generation {
		m.brevity, m.brevityOf = complete, t.object.Generation
	}
	for room := mirrorRoom(len(rest), t.policy.Create || t.policy.Update); ; {
		fitted := fit(next, t.object.Status, room, m.brevity)
		if sameStatus(fitted, t.object.Status) {
			weight = unchanged
		}
		if wait := m.pace.wait(weight, time.Now()); wait > 0 || weight == unchanged {
			return wait, nil
		}
		if u.Object["status"], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&fitted); err != nil {
			return 0, err
		}
		if _, err = t.h.Store.UpdateStatus(ctx, u, fieldManager); !tooLarge(err) || m.brevity == blank {
			break
		}
		if m.brevity++; m.brevity == onlyWhy {
			t.h.Events.Eventf(&t.item.PartialObjectMetadata, nil, corev1.EventTypeWarning, errTooLarge.reason, "UpdateStatus", "%s", errTooLarge.message)
		}
	}
	if err != nil {
		return 0, client.IgnoreNotFound(err)
	}
	m.pace.wrote(time.Now())
	if o.stall == errTooLarge {
		t.wake(idOf(t.item.Name)) // A mirror that has now been cut may have taken the room.
	}
	return 0, nil
}

func sameStatus(a, b objectv1.ObjectStatus) bool {
	mirrors := [2]*objectv1.ObjectObservation{a.AtProvider, b.AtProvider}
	a.AtProvider, b.AtProvider = nil, nil
	return equality.Semantic.DeepEqual(a, b) && sameJSON(mirrors[0], mirrors[1])
}

// statusOf returns the status for an outcome, and how much it matters that it is written.
func statusOf(object *objectv1.Object, o outcome) (objectv1.ObjectStatus, weight) {
	was, next := &object.Status, object.Status
	current := was.ObservedGeneration == object.Generation
	// A hub that has just started has no reports, and leaves a good status until it knows better.
	unheard := o.Report == nil && !o.Lost && (o.stall == nil || errors.Is(o.stall, errUnseen))
	if unheard && (o.stall == nil && o.Obstacle == "" || current && meta.IsStatusConditionTrue(was.Conditions, keys.Synced)) {
		return next, unchanged
	}
	next.ObservedGeneration, next.Conditions = object.Generation, slices.Clone(was.Conditions)
	w := unchanged
	for _, c := range conditionsOf(object, o) {
		c.ObservedGeneration = object.Generation
		if old := meta.FindStatusCondition(was.Conditions, c.Type); old == nil || old.Status != c.Status || old.Reason != c.Reason {
			w = verdict
		}
		if status.Set(&next.Conditions, c) {
			w = max(w, detail)
		}
	}
	if _, set := unsupported(&object.Spec); !set && meta.RemoveStatusCondition(&next.Conditions, keys.UnsupportedFields) {
		w = verdict
	}
	mirror, drift, lasting := was.AtProvider, was.Drift, false
	if r := o.Report; r != nil {
		if r.Health.State != converge.Unknown {
			mirror = mirrorOf(&object.Spec, r)
		}
		if len(r.Drift) > 0 {
			drift, lasting = driftOf(r), r.Drifted && meta.IsStatusConditionTrue(was.Conditions, keys.Drifted)
		}
	}
	// This also covers what the status got before the Object was marked.
	if withheld(object) {
		mirror, drift = withholdMirror(&object.Spec, mirror), withholdDrift(drift)
	}
	if !sameJSON(mirror, was.AtProvider) {
		next.AtProvider, w = mirror, max(w, detail)
	}
	if !sameDrift(drift, was.Drift, lasting) {
		next.Drift, w = drift, verdict
	}
	switch {
	case (w != unchanged || !current) && isPassing(o):
		return next, passing
	case !current:
		return next, answer
	}
	return next, w
}

// isPassing reports whether an outcome is a wait that usually ends within moments.
func isPassing(o outcome) bool {
	if o.Report != nil && o.Report.Problem != nil {
		return slices.Contains([]converge.Reason{converge.WaitingForCRD, converge.WaitingForNamespace, converge.FieldHeld}, o.Report.Problem.Reason)
	}
	if o.Report != nil || o.Lost {
		return false
	}
	return o.stall == nil || o.stall.reason == keys.ReasonWaiting || o.stall.reason == string(converge.RemovalWaiting)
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

func sameJSON(a, b *objectv1.ObjectObservation) bool {
	if a == nil || b == nil {
		return a == b
	}
	var x, y any
	return slices.Equal(a.Omitted, b.Omitted) && (bytes.Equal(a.Manifest.Raw, b.Manifest.Raw) ||
		json.Unmarshal(a.Manifest.Raw, &x) == nil && json.Unmarshal(b.Manifest.Raw, &y) == nil && reflect.DeepEqual(x, y))
}

func driftOf(r *converge.Report) (drift []objectv1.Drift) {
	for _, d := range r.Drift {
		drift = append(drift, objectv1.Drift{Path: clip(d.Path, maxDriftPath), Wanted: d.Wanted, Found: d.Found, Manager: d.Manager, Time: metav1.NewTime(d.Time).Rfc3339Copy()})
	}
	return drift
}

// sameDrift leaves the times out for drift that lasts, since a new engine may date it anew.
func sameDrift(a, b []objectv1.Drift, lasting bool) bool {
	return slices.EqualFunc(a, b, func(x, y objectv1.Drift) bool {
		if lasting || x.Time.Equal(&y.Time) {
			x.Time = y.Time
		}
		return x == y
	})
}
