package converge

import (
	"context"
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/converge/cluster"
)

func TestAFailedWriteIsRetriedAsSoonAsItMaySucceed(t *testing.T) {
	resource := configMapRef.Kind.GroupResource()
	for name, c := range map[string]struct {
		err  error
		want refusal
	}{
		"forbidden":       {apierrors.NewForbidden(resource, "c", errors.New("quota")), refusal{reason: ApplyRefused, limit: refusedRetry}},
		"invalid":         {apierrors.NewInvalid(schema.GroupKind{}, "c", nil), refusal{reason: ApplyRefused, limit: slowRetry}},
		"a webhook, down": {apierrors.NewInternalError(errors.New("down")), refusal{reason: ApplyRefused, limit: refusedRetry, transient: true}},
		"throttled":       {apierrors.NewTooManyRequests("wait", 1), refusal{reason: ApplyFailed, limit: brokenRetry, transient: true}},
		"no answer":       {context.DeadlineExceeded, refusal{reason: ApplyFailed, limit: brokenRetry, transient: true}},
		"no namespace": {
			apierrors.NewNotFound(cluster.Namespaces.GroupResource(), "shop"), refusal{reason: WaitingForNamespace, limit: unwatchedRetry, namespace: "shop"},
		},
	} {
		got := asRefusal(classifyWriteError(specOf(""), ApplyRefused, "apply", configMapRef, c.err))
		got.message = ""
		expect(t, name, got, c.want)
	}
	_, reading := errors.AsType[readError](classifyWriteError(specOf(""), ApplyRefused, "apply", configMapRef, apierrors.NewNotFound(resource, "")))
	expect(t, "a kind that has gone counts as a failed read", reading, true)
}

func TestARefusedWriteWaitsUntilItsInputsChange(t *testing.T) {
	var retry writeRetry
	sched := &schedule{start: time.Now(), skipBackoff: true}
	problem, err := retry.fail(nil, sched, refusal{reason: FieldHeld, message: "held"}, "before")
	expect(t, "the report", []any{problem, err}, []any{&Problem{FieldHeld, "held"}, nil})
	expect(t, "with the same inputs", retry.waiting(nil, sched, "before"), true)
	expect(t, "with others", retry.waiting(nil, sched, "after"), false)
	expect(t, "after a resync", retry.waiting(nil, &schedule{skipBackoff: true}, "before"), false)
	expect(t, "the timer of a refusal without a limit", sched.next, time.Time{})
}

func TestATransientFailureIsReportedOnlyOnceItHasLasted(t *testing.T) {
	for since, quiet := range map[time.Duration]bool{-time.Hour: false, time.Hour: true} {
		retry := writeRetry{refusal: asRefusal(errChanged), backoff: backoff{since: time.Now().Add(since)}}
		_, err := retry.problem()
		expect(t, "quiet", errors.Is(err, cluster.ErrPending), quiet)
	}
}

func TestMemoryKeepsOnlyWhatHoldsForTheNextSpec(t *testing.T) {
	type kept struct{ applied, refusal, repairs, uid, rotated, deletable bool }
	secret := func(value string, options ...option) *spec {
		return specOf(configMap("k: "+value), append(options, sensitive("data.k"), func(d *Desired) { d.Revision = "2" })...)
	}
	first := specOf(configMap("k: one"), sensitive("data.k"))
	for name, c := range map[string]struct {
		next *spec
		want kept
	}{
		"the same":            {first, kept{applied: true, refusal: true, repairs: true, uid: true, deletable: true}},
		"another policy":      {secret("one", reportOnly), kept{repairs: true, uid: true, deletable: true}},
		"other ignored paths": {secret("one", ignoring("data.x")), kept{uid: true, deletable: true}},
		"a new secret value":  {secret("two"), kept{uid: true, rotated: true, deletable: true}},
		"a new manifest":      {secret("one, x: z"), kept{uid: true, deletable: true}},
		"no manifest":         {specOf("", func(d *Desired) { d.Revision = "2" }), kept{deletable: true}},
	} {
		var m memory
		m.resetFor(first)
		m.history = history{applied: true, uid: "u1", deletable: &versionedRef{}}
		m.writes.retry.refusal.reason, m.writes.contest.repeats = ApplyRefused, 1
		m.resetFor(c.next)
		h := m.history
		expect(t, name, kept{h.applied, m.writes.retry.refusal.reason != "", m.writes.contest.repeats > 0, h.uid != "", h.rotated, h.deletable != nil}, c.want)
	}
}
