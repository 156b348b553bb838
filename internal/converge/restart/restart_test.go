package restart_test

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/converge/restart"
)

func parse(t *testing.T, text string) (resource map[string]any) {
	t.Helper()
	if err := yaml.Unmarshal([]byte(text), &resource); err != nil {
		t.Fatal(err)
	}
	return resource
}

func names(sources []restart.Source) string {
	var all []string
	for _, s := range sources {
		all = append(all, s.String())
	}
	return strings.Join(all, " ")
}

func TestOnlyAWorkloadOptsIn(t *testing.T) {
	for head, want := range map[string]bool{
		`apiVersion: apps/v1, kind: Deployment`:        true,
		`apiVersion: apps/v1, kind: StatefulSet`:       true,
		`apiVersion: apps/v1, kind: DaemonSet`:         true,
		`apiVersion: apps/v1, kind: ReplicaSet`:        false,
		`apiVersion: batch/v1, kind: Job`:              false,
		`apiVersion: example.com/v1, kind: Deployment`: false,
	} {
		for _, value := range []string{"true", "false", ""} {
			resource := parse(t, `{`+head+`, metadata: {annotations: {fleet.axle.dev/restart-on-change: "`+value+`"}}}`)
			if got := restart.Wanted(resource); got != (want && value == "true") {
				t.Errorf("%s with %q: got %v", head, value, got)
			}
		}
	}
}

func TestSources(t *testing.T) {
	workload := parse(t, `
spec:
  template:
    spec:
      imagePullSecrets: [{name: registry}]
      initContainers:
      - env: [{name: A, valueFrom: {secretKeyRef: {name: init-env, key: a}}}]
        envFrom: [{configMapRef: {name: init-from}}]
      containers:
      - env:
        - {name: PLAIN, value: plain}
        - {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
        - {name: A, valueFrom: {secretKeyRef: {name: env, key: a}}}
        - {name: B, valueFrom: {secretKeyRef: {name: env, key: b}}}
      - env: [{name: A, valueFrom: {configMapKeyRef: {name: env, key: a}}}]
        envFrom: [{secretRef: {name: from, optional: true}}, {configMapRef: {name: from}}]
      volumes:
      - {name: a, secret: {secretName: volume}}
      - {name: b, configMap: {name: volume}}
      - {name: c, projected: {sources: [{secret: {name: part}}, {configMap: {name: part}}, {serviceAccountToken: {path: t}}]}}
      - {name: d, secret: {secretName: not/a-name}}
      - {name: e, emptyDir: {}}
      - null`)
	other := parse(t, `spec: {template: {spec: {containers: [{envFrom: [{secretRef: {name: from}}, {secretRef: {name: other}}]}]}}}`)
	const want = "ConfigMap/env ConfigMap/from ConfigMap/init-from ConfigMap/part ConfigMap/volume " +
		"Secret/env Secret/from Secret/init-env Secret/other Secret/part Secret/volume"
	if got := names(restart.Sources(workload, nil, other, parse(t, `spec: {template: text}`))); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

// world has the content of each ConfigMap that is used, which is empty for one that is absent.
type world map[string]string

func (w world) seen(t *testing.T) (all []restart.Observed) {
	for _, name := range slices.Sorted(maps.Keys(w)) {
		all = append(all, restart.Observed{Source: restart.Source{Kind: restart.ConfigMap, Name: name}, Resource: parse(t, w[name])})
	}
	return all
}

func passing(s restart.Observed) bool { return s.Resource["drifted"] == true }

func TestDecide(t *testing.T) {
	const one, two, absent = `data: {k: one}`, `data: {k: two}`, ``
	// Each outcome is "-" for no write, "record" for one that restarts nothing, or the count and its causes.
	for name, c := range map[string]struct {
		steps []world
		want  []string
	}{
		"each change restarts once": {
			[]world{{"a": one}, {"a": two}, {"a": two}, {"a": one}},
			[]string{"record", "1 ConfigMap/a", "-", "2 ConfigMap/a"},
		},
		"changes that come together restart once": {
			[]world{{"a": one, "b": one, "c": one}, {"a": two, "b": one, "c": two}},
			[]string{"record", "1 ConfigMap/a ConfigMap/c"},
		},
		"a source comes after the workload": {
			[]world{{"a": absent}, {"a": absent}, {"a": one}, {"a": two}},
			[]string{"record", "-", "record", "1 ConfigMap/a"},
		},
		"a source goes and comes back": {
			[]world{{"a": one}, {"a": absent}, {"a": one}, {"a": absent}, {"a": two}},
			[]string{"record", "-", "-", "-", "1 ConfigMap/a"},
		},
		"metadata is not content": {
			[]world{{"a": one}, {"a": `{data: {k: one}, binaryData: {}, immutable: true, metadata: {uid: new, labels: {a: b}, annotations: {a: b}}}`}},
			[]string{"record", "-"},
		},
		"keys and binary data are content": {
			[]world{{"a": one}, {"a": `data: {l: one}`}, {"a": `{data: {l: one}, binaryData: {m: AA==}}`}, {"a": `{metadata: {}}`}},
			[]string{"record", "1 ConfigMap/a", "2 ConfigMap/a", "3 ConfigMap/a"},
		},
		"drift is waited out, and holds up no other source": {
			[]world{{"a": one, "b": one}, {"a": `{data: {k: two}, drifted: true}`, "b": two}, {"a": one, "b": two}},
			[]string{"record", "1 ConfigMap/b", "-"},
		},
		"pods that began on drifted content restart with its repair": {
			[]world{{"a": `{data: {k: two}, drifted: true}`}, {"a": one}},
			[]string{"record", "1 ConfigMap/a"},
		},
		"using more or fewer sources is no change": {
			[]world{{"a": one}, {"a": one, "b": one}, {"b": one}},
			[]string{"record", "record", "-"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			key, state := restart.NewKey(), restart.State{}
			var got []string
			for _, w := range c.steps {
				d := restart.Decide(state, key, w.seen(t), passing)
				switch {
				case d.State == state:
					got = append(got, "-")
				case d.Count == state.Count:
					got = append(got, "record")
				default:
					got = append(got, d.Count+" "+names(d.Changed))
				}
				state = d.State
			}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestARecordThatCannotBeComparedIsReplacedWithoutARestart(t *testing.T) {
	seen, key := world{"a": `data: {k: one}`}.seen(t), restart.NewKey()
	fresh, foreign := restart.Decide(restart.State{}, key, seen, passing), restart.Decide(restart.State{}, restart.NewKey(), seen, passing)
	for _, content := range []string{foreign.Content, "damaged", "null", `{"ConfigMap/a": 1}`} {
		got := restart.Decide(restart.State{Content: content, Count: "3"}, key, seen, passing)
		if diff := cmp.Diff(restart.Decision{State: restart.State{Content: fresh.Content, Count: "3"}}, got); diff != "" {
			t.Errorf("from %s (-want +got):\n%s", content, diff)
		}
	}
}

func TestEqualContentCannotBeToldWithoutTheKey(t *testing.T) {
	seen, digests := world{"a": `data: {k: one}`, "b": `data: {k: one}`}.seen(t), map[any]bool{}
	for range 2 {
		for _, digest := range parse(t, restart.Decide(restart.State{}, restart.NewKey(), seen, passing).Content) {
			digests[digest] = true
		}
	}
	if len(digests) != 6 {
		t.Errorf("two keys and their two sources each have the digests %v, want all different", digests)
	}
}

func TestForgetLeavesTheRestOfAManifest(t *testing.T) {
	manifest := parse(t, `{metadata: {annotations: {restart.axle.dev/content: c, a: b}}, spec: {template: {metadata: {annotations: {restart.axle.dev/count: "2", c: d}}}}}`)
	if got := restart.StateOf(manifest); got != (restart.State{Content: "c", Count: "2"}) {
		t.Errorf("the state is %+v", got)
	}
	restart.Forget(manifest)
	if diff := cmp.Diff(parse(t, `{metadata: {annotations: {a: b}}, spec: {template: {metadata: {annotations: {c: d}}}}}`), manifest); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
