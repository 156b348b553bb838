package providerconfig

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestDrainedSaysWhatIsWaitedFor(t *testing.T) {
	if c := drainedCondition("edge", dependents{}, true); c.Status != metav1.ConditionTrue {
		t.Errorf("a spoke that nothing needs is not drained: %s", c.Message)
	}
	for want, c := range map[string]*metav1.Condition{
		"waiting for claims to leave (n/a, n/b, n/c and 2 more)":          drainedCondition("edge", dependents{claims: sets.New("n/e", "n/d", "n/c", "n/b", "n/a")}, false),
		"running there instead, run `axle spoke remove edge --orphan`":    drainedCondition("edge", dependents{objects: sets.New("o")}, false),
		"retained data (r): run `axle retained delete`":                   drainedCondition("edge", dependents{retained: sets.New("r")}, false),
		"if it is gone for good, run `axle spoke remove edge --orphan`; ": drainedCondition("edge", dependents{retained: sets.New("r")}, true),
	} {
		if c.Status != metav1.ConditionFalse || !strings.Contains(c.Message, want) {
			t.Errorf("Drained is %s (%s), want %q in it", c.Status, c.Message, want)
		}
	}
}
