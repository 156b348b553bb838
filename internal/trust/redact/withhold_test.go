package redact_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/trust/redact"
)

func resourceIn(t *testing.T, text string) (resource map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(strings.ReplaceAll(text, "$X", `"`+redact.Placeholder+`"`)), &resource); err != nil {
		t.Fatal(err)
	}
	return resource
}

func TestWithholdLeavesIdentityAndProgress(t *testing.T) {
	live := resourceIn(t, `{apiVersion: v1, kind: Thing, metadata: {name: a, generation: 2, labels: {k: v}, annotations: {object.axle.dev/1: a d}},
spec: {pin: 1234, on: true, list: [x]}, status: {replicas: 2, pin: 1234, phase: Running, state: p4ss, url: Secret,
conditions: [{type: Ready, status: "False", reason: Bad, message: Secret, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`)
	redact.Withhold(live)
	if diff := cmp.Diff(resourceIn(t, `{apiVersion: v1, kind: Thing, metadata: {name: a, generation: 2, labels: {k: $X}, annotations: {object.axle.dev/1: a d}},
spec: {pin: $X, on: $X, list: [$X]}, status: {replicas: 2, pin: $X, phase: Running, state: $X, url: $X,
conditions: [{type: Ready, status: "False", reason: Bad, message: $X, lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`), live); diff != "" {
		t.Error(diff)
	}
}

func withMark(mark string) map[string]any {
	return map[string]any{"metadata": map[string]any{"annotations": map[string]any{keys.AnnotationWithheld: mark}}}
}

func TestAMarkKeepsEarlierPathsAndStaysSmall(t *testing.T) {
	var many field.Patterns
	for i := range 5000 {
		many = append(many, field.Path{"data", fmt.Sprint("key", i)})
	}
	for _, tc := range []struct {
		existing map[string]any
		paths    field.Patterns
		want     string
	}{
		{nil, nil, `[]`},
		{withMark(`[["b"],["c","d"]]`), field.Patterns{{"b", "x"}, {"a"}, {"c", "d"}}, `[["a"],["b"],["c","d"]]`},
		{withMark(`damaged`), field.Patterns{{"a"}}, `[[]]`},
		{nil, many, `[["data"]]`},
	} {
		if got := redact.Mark(tc.existing, tc.paths); got != tc.want {
			t.Errorf("got %.100s, want %s", got, tc.want)
		}
	}
}

func TestATracerDisguisesWhatIsSecretInAResource(t *testing.T) {
	const mark = `metadata: {name: o, annotations: {state.axle.dev/withheld: '[["spec","forProvider","manifest","env","1"]]'}}`
	for text, want := range map[string]string{
		`{apiVersion: v1, kind: ConfigMap, data: {a: YWJj}}`:                                                             ``,
		`{apiVersion: v1, kind: Secret, metadata: {name: s}, type: Opaque, data: {a: YWJj}}`:                             `data.a`,
		`{spec: {forProvider: {manifest: {apiVersion: v1, kind: Secret, stringData: {a: "!?", b: 12}}}}}`:                `spec.forProvider.manifest.stringData.a spec.forProvider.manifest.stringData.b`,
		`{spec: {references: [{toFieldPath: data.a}]}, status: {atProvider: {manifest: {data: {a: $X}}}}}`:               ``,
		`{spec: {secretValues: Mirror, references: [{toFieldPath: a}]}, status: {atProvider: {manifest: {a: x, b: x}}}}`: `status.atProvider.manifest.a`,
		`{` + mark + `, spec: {forProvider: {manifest: {env: [plain, hunter2]}}},
status: {atProvider: {manifest: {env: [hunter2], status: {host: h, said: no hunter2}}}}}`: `spec.forProvider.manifest.env[1] status.atProvider.manifest.env[0] status.atProvider.manifest.status.said`,
	} {
		var tracer redact.Tracer
		var got []string
		resource := resourceIn(t, text)
		for _, path := range tracer.Trace(resource, tracer.ScrambleResource(resource), func() any { return resource }) {
			got = append(got, path.String())
		}
		if strings.Join(got, " ") != want || tracer.Found() != (want != "") {
			t.Errorf("%s: got %s, want %s", text, got, want)
		}
	}
}

func TestErrorShowsOnlyWhatIsVouchedFor(t *testing.T) {
	cause := errors.New("hunter2")
	for want, err := range map[string]error{
		"(redacted)":                      fmt.Errorf("about hunter2: %w", cause),
		"step: (redacted)":                fmt.Errorf("step: %w", redact.EnsureSummary(cause)),
		"step: line 3: (redacted)":        fmt.Errorf("step: %w", redact.EnsureSummary(redact.Summarize(cause, "line 3"))),
		"step: a limit, which is hunter2": fmt.Errorf("step: %w", redact.Safe(fmt.Errorf("a limit, which is %w", cause))),
	} {
		if got := redact.Error(err); got.Error() != want || !errors.Is(got, cause) {
			t.Errorf("got %q, want %q with its cause", got, want)
		}
	}
}
