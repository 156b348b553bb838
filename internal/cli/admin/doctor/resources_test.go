package doctor

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestAResourceGivesAtMostOneFinding(t *testing.T) {
	now := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	rules := []conditionRule{{"Synced", Problem, "edit NAME in NAMESPACE"}, {"Healthy", Warning, "wait"}}
	const (
		synced, unsynced = `{type: Synced, status: "True"}`, `{type: Synced, status: "False", message: invalid}`
		unhealthy        = `{type: Healthy, status: "False", reason: Crashing}`
		recently, early  = `"2026-01-01T11:59:00Z"`, `"2026-01-01T11:00:00Z"`
	)
	for name, tc := range map[string]struct{ metadata, conditions, want string }{
		"healthy":            {"", synced, "[]"},
		"two rules broken":   {"", unsynced + "," + unhealthy, "[{Problem App dev/shop is not Synced: invalid edit shop in dev}]"},
		"the second rule":    {"", synced + "," + unhealthy, "[{Warning App dev/shop is not Healthy: Crashing wait}]"},
		"just created":       {"creationTimestamp: " + recently, "", "[]"},
		"just edited":        {"creationTimestamp: " + early + ", managedFields: [{time: " + recently + "}]", "", "[]"},
		"ignored by the hub": {"creationTimestamp: " + early, "", "[{Problem the hub has not acted on App dev/shop"},
		"being deleted":      {"deletionTimestamp: " + recently, unsynced, "[]"},
		"stuck in deletion":  {"deletionTimestamp: " + early + ", finalizers: [a]", unsynced, "[{Warning App dev/shop has been in deletion since 2026-01-01T11:00:00Z, held by a"},
	} {
		u := &unstructured.Unstructured{}
		manifest := fmt.Sprintf("{apiVersion: example.org/v1, kind: App, metadata: {namespace: dev, name: shop, %s}, status: {conditions: [%s]}}", tc.metadata, tc.conditions)
		if err := yaml.Unmarshal([]byte(manifest), u); err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(checkConditions(u, now, rules)); !strings.HasPrefix(got, tc.want) {
			t.Errorf("%s: got %s, want %s", name, got, tc.want)
		}
	}
}

func TestProblemsComeFirstAndALongListIsCut(t *testing.T) {
	findings := append(slices.Repeat([]Finding{{Severity: Warning}}, maxFindings+1), Finding{Severity: Problem})
	if r := resultOf("Claims", findings); r.Severity != Problem || r.Findings[0].Severity != Problem || len(r.Findings) != maxFindings || r.More != 2 {
		t.Errorf("got %+v", r)
	}
}
