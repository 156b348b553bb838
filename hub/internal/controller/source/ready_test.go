package source

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestWhenAResourceIsReady(t *testing.T) {
	const ready = `{type: Ready, status: "True", observedGeneration: 2}`
	for _, c := range []struct{ kind, status, want string }{
		{"apiVersion: v1, kind: ConfigMap", "", ""},
		{"apiVersion: fleet.axle.dev/v1alpha1, kind: Source", `conditions: [{type: Ready, status: "False"}]`, ""},
		{"apiVersion: bitnami.com/v1alpha1, kind: SealedSecret", "", "it has not been reconciled yet"},
		{"kind: Note", "conditions: [" + ready + "]", ""},
		{"kind: Note", `conditions: [{type: Ready, status: "True", observedGeneration: 1}]`, "it has not been reconciled yet"},
		{"kind: Note", `conditions: [{type: Ready, status: "False", reason: Creating}]`, "Creating"},
		{"kind: Note", "conditions: [" + ready + `, {type: Synced, status: "False", message: undone, observedGeneration: 2}]`, "undone"},
		{"kind: Note", "conditions: [" + ready + "], rollout: {change: a, phase: Paused, message: by hand}", "its rollout is Paused: by hand"},
		{"kind: Note", "conditions: [" + ready + "], rollout: {phase: Paused}", ""},
	} {
		u := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte("{"+c.kind+", metadata: {generation: 2}, status: {"+c.status+"}}"), u); err != nil {
			t.Fatal(err)
		}
		if got := unready(u, u.GetKind() == "Note"); got != c.want {
			t.Errorf("%s with %s: got %q, want %q", c.kind, c.status, got, c.want)
		}
	}
}
