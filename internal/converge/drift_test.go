package converge

import (
	"testing"
	"time"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/converge/compare"
	"github.com/axle-hub/axle/internal/trust/redact"
)

func TestDriftNamesTheFieldAndWhoChangedItButNoSecret(t *testing.T) {
	s := specOf(configMap("k: one, password: planted-value"), sensitive("data.password"))
	recordsAfter := func(c change) []Drift {
		a := assess(s, after(applyOf(s), c), evidence{})
		a.mutators = "webhook w"
		return driftRecords(a, s.secret, newResource(s, nil, nil).secrets, noon)
	}
	expect(t, "an edit", recordsAfter(editBy("kubectl", "data: {k: two}")), []Drift{{"data.k", "one", "two", "kubectl", noon}})
	expect(t, "a mutation", recordsAfter(storing("two", "data", "k")), []Drift{{"data.k", "one", "two", "webhook w", noon}})
	expect(t, "a secret", recordsAfter(editBy("kubectl", "data: {password: other}")),
		[]Drift{{"data.password", redact.Placeholder, redact.Placeholder, "kubectl", noon}})
	expect(t, "a copy of a secret", recordsAfter(editBy("kubectl", "data: {k: was planted-value}")),
		[]Drift{{"data.k", "one", "was " + redact.Placeholder, "kubectl", noon}})
	expect(t, "a deletion", driftRecords(assessment{deleted: true}, nil, nil, noon), []Drift{{".", "present", "deleted", "", noon}})
}

func TestDriftThatLastsKeepsItsTime(t *testing.T) {
	var log driftLog
	later := noon.Add(time.Minute)
	expect(t, "began", log.update([]Drift{{Path: "a", Found: "x", Time: noon}, {Path: "b", Found: "x", Time: noon}}, noon), true)
	expect(t, "began again", log.update([]Drift{{Path: "a", Found: "x", Time: later}, {Path: "b", Found: "y", Time: later}}, later), false)
	expect(t, "times", []time.Time{log.since, log.records[0].Time, log.records[1].Time}, []time.Time{noon, noon, later})
}

func TestRepairsSlowDownOnlyWhileTheSameFieldKeepsChanging(t *testing.T) {
	const calm = time.Minute
	edited := assessment{current: true, changed: []compare.Difference{{}}}
	// waits returns how many seconds each repair has to wait, if its field is edited this long after the last.
	waits := func(c *contest, gap time.Duration, paths string) (seconds []int) {
		now := noon
		for _, path := range paths {
			now = now.Add(gap)
			drift := []Drift{{Path: string(path), Manager: "rival"}}
			c.requestRepair(configMapRef, edited, drift, now, calm) // Seeing the same drift twice counts once.
			wait := max(c.requestRepair(configMapRef, edited, drift, now, calm).Sub(now), 0)
			now, seconds = now.Add(wait), append(seconds, int(wait.Seconds()))
			c.recordRepair(now)
		}
		return seconds
	}
	expect(t, "different fields", waits(&contest{}, 0, "abcdefgh"), make([]int, 8))
	expect(t, "occasional edits", waits(&contest{}, calm, "aaaaaaaa"), make([]int, 8))

	var c contest
	expect(t, "a rival", waits(&c, 0, "aaaaaaaa"), []int{0, 0, 0, 0, 0, 1, 2, 4})
	problem, recheck := c.problem(assessment{current: true}, c.lastRepair, calm)
	expect(t, "the problem after a repair", problem, &Problem{FieldContested, "rival keeps changing a of ConfigMap shop/c: stop it, or list the field in drift.ignore"})
	expect(t, "its end", recheck, c.lastRepair.Add(calm))
	problem, _ = c.problem(assessment{current: true}, recheck, calm)
	expect(t, "the problem after calm", problem, nil)
}

func TestAMutationOnAdmissionGetsNoFreeRepair(t *testing.T) {
	var c contest
	a := assessment{current: true, altered: []compare.Difference{{Path: field.Path{"data", "k"}}}, mutators: "webhook w"}
	expect(t, "the next repair", c.requestRepair(configMapRef, a, []Drift{{Path: "data.k"}}, noon, time.Minute), noon.Add(time.Second))
	problem, _ := c.problem(a, noon, time.Minute)
	expect(t, "problem", problem, &Problem{FieldContested, "data.k of ConfigMap shop/c is changed on admission, by webhook w: stop that, or list the field in drift.ignore"})
}

func TestPodsDoNotRestartForContentThatWillBeRepaired(t *testing.T) {
	manifest := configMap("k: one")
	s := specOf(manifest)
	edited := after(applyOf(s), editBy("kubectl", "data: {k: edited}"))
	expect(t, "an edit", repairsContent(s.Desired, edited), true)
	expect(t, "under report only", repairsContent(specOf(manifest, reportOnly).Desired, edited), false)
	expect(t, "an ignored edit", repairsContent(specOf(manifest, ignoring("data.k")).Desired, edited), false)
	expect(t, "a manifest that has yet to be applied", repairsContent(specOf(configMap("k: two")).Desired, after(applyOf(s))), false)
}
