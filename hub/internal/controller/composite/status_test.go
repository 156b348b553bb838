package composite

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/pace"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/safetemplate"
	"github.com/axle-hub/axle/internal/trust/redact"
)

func TestATransientStateIsWrittenOnlyOnceItLasts(t *testing.T) {
	const wasHealthy = `status: {conditions: [{type: Healthy, status: "True", observedGeneration: 1}]}`
	for name, tc := range map[string]struct {
		summary      summary
		stored       string
		busy         bool
		lasted, want time.Duration
	}{
		"a lasting state":          {summary: summary{}},
		"a new one":                {summary: summary{transient: true}, want: transientDelay},
		"one that has lasted":      {summary: summary{transient: true}, lasted: transientDelay},
		"the end of health":        {summary: summary{transient: true}, stored: wasHealthy},
		"a busy hub":               {summary: summary{transient: true}, busy: true, lasted: 4 * time.Second, want: 4 * time.Second},
		"children yet to report":   {summary: summary{transient: true, awaitsReports: true}, lasted: 4 * time.Second, want: 4 * time.Second},
		"a hub that is never idle": {summary: summary{transient: true}, busy: true, lasted: busyDelay},
	} {
		var pacer pace.Pacer
		stored := newComposite(t, "", tc.stored).object
		statusDelay(&pacer, tc.summary, stored, tc.busy, created)
		if got := statusDelay(&pacer, tc.summary, stored, tc.busy, created.Add(tc.lasted)); got != tc.want {
			t.Errorf("%s: it is put off for %s, want %s", name, got, tc.want)
		}
	}
}

func TestTheSoonestTimerRequeues(t *testing.T) {
	withTTL := func(ttl time.Duration) *rendering { return &rendering{result: &render.Result{TTL: ttl}} }
	for name, tc := range map[string]struct {
		out  outcome
		want time.Duration
	}{
		"none":                {outcome{rendering: withTTL(0), err: stalledf("bad patch")}, 0},
		"a short TTL":         {outcome{rendering: withTTL(time.Millisecond), recheck: time.Hour}, minTTL},
		"the wait for health": {outcome{rendering: withTTL(time.Hour), recheck: time.Minute}, time.Minute},
		"a timed wait":        {outcome{err: blocked.WaitingUpTo(time.Minute, "a restore")}, time.Minute},
		"a render timed out":  {outcome{err: stalledf("%w", context.DeadlineExceeded)}, timeoutRetry},
		"a render was queued": {outcome{err: stalledf("%w", safetemplate.ErrQueued)}, queuedRetry},
	} {
		if got := requeueAfter(tc.out); got != tc.want {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestConditionsAreStableAndShowNoSecret(t *testing.T) {
	c := newComposite(t, "", `status: {conditions: [{type: Responsive, reason: WatchCircuitClosed}, {type: UnsupportedFields}, {type: Theirs}]}`)
	result := &render.Result{Conditions: []render.Condition{{Type: "Stamped", Status: metav1.ConditionTrue, Claim: true}}}
	out := outcome{composite: c, composition: &v1.CompositionSpec{}, rendering: &rendering{result: result}}
	secrets := redact.New(nil)
	secrets.LearnData(map[string][]byte{"password": []byte("planted-password")})
	s := summarize(facts{err: errors.New("refused planted-password")})

	first := withConditions(statusOf(c.object), out, s, secrets, created)
	got := namesOf(field.List(first, "conditions"), func(c any) string { return field.Text(c, "type") })
	if got != "Theirs Synced Ready Healthy Drifted Stamped" || field.Text(first, "claimConditionTypes", "0") != "Stamped" || strings.Contains(fmt.Sprint(first), "planted") {
		t.Errorf("got %v", first)
	}
	if second := withConditions(first, out, s, secrets, created.Add(time.Hour)); !sameJSON(first, second) {
		t.Errorf("an hour later it is %v", second)
	}
}
