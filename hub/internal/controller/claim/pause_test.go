package claim

import (
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
)

func TestADeadlineStartsAgainAfterAPause(t *testing.T) {
	now := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	began := now.Add(-time.Hour)
	onTrial := func(paused metav1.ConditionStatus, at time.Time) *replica {
		return &replica{record: &xr.Record{Since: began}, lastPause: lastPauseOf([]metav1.Condition{
			{Type: keys.ReconcilePaused, Status: paused, LastTransitionTime: metav1.NewTime(at)},
		})}
	}
	paused, failing := onTrial(metav1.ConditionTrue, began), &replica{record: &xr.Record{Since: began}}
	for name, tt := range map[string]struct {
		members []*replica
		want    time.Time
	}{
		"never paused":               {[]*replica{failing}, began},
		"paused":                     {[]*replica{paused, paused}, now},
		"paused, and yet to say so":  {[]*replica{{record: failing.record, paused: true}}, now},
		"paused beside a failure":    {[]*replica{paused, failing}, began},
		"resumed":                    {[]*replica{onTrial(metav1.ConditionFalse, now.Add(-time.Second))}, now},
		"resumed before the rollout": {[]*replica{onTrial(metav1.ConditionFalse, began.Add(-time.Minute))}, began},
		"paused outside a rollout":   {[]*replica{{paused: true}}, time.Time{}},
	} {
		if got := tt.members[0].deadlineStart(tt.members, now); !got.Equal(tt.want) {
			t.Errorf("%s: it starts at %s, want %s", name, got, tt.want)
		}
	}
}
