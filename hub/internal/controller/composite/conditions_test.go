package composite

import (
	"errors"
	"fmt"
	"testing"
)

func TestSummary(t *testing.T) {
	object := func(generation int, status, reason, message string) verdict {
		return judgeOwn(parse(t, fmt.Sprintf(`apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: o, generation: 2},
status: {conditions: [{type: Healthy, observedGeneration: %d, status: %q, reason: %s, message: %q}]}`, generation, status, reason, message)))
	}
	well, starting := object(2, "True", "Healthy", ""), object(2, "False", "Progressing", "0 of 1 replicas")
	broken, unseen := object(2, "False", "Degraded", "no such image"), object(2, "Unknown", "Unreachable", "no answer")
	for name, c := range map[string]struct {
		facts           facts
		healthy         string
		passing, silent bool
	}{
		"all well":                     {facts{verdicts: []verdict{well, well}}, "True: ", false, false},
		"an older generation's word":   {facts{verdicts: []verdict{well, object(1, "True", "Healthy", "")}}, "False: waiting for Object o", true, true},
		"under way":                    {facts{verdicts: []verdict{well, starting}}, "False: 0 of 1 replicas", true, false},
		"the cause before the effects": {facts{verdicts: []verdict{starting, broken, unseen}}, "False: no such image (and 2 more)", false, false},
		"out of sight":                 {facts{verdicts: []verdict{starting, unseen}}, "Unknown: no answer (and 1 more)", false, false},
		"a failed render":              {facts{err: errors.New("bad patch"), verdicts: []verdict{well}}, "False: bad patch", false, false},
		"a wait":                       {facts{err: waitf("no CRD"), verdicts: []verdict{well}}, "False: no CRD", true, false},
	} {
		s := summarise(c.facts)
		if got := fmt.Sprintf("%s: %s", s.healthy.Status, s.healthy.Message); got != c.healthy || s.passing != c.passing || s.silent != c.silent {
			t.Errorf("%s: Healthy is %q, passing %v, silent %v; want %q, %v, %v", name, got, s.passing, s.silent, c.healthy, c.passing, c.silent)
		}
	}
}
