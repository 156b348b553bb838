package argocd_test

import (
	"os"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/content/manifest"
)

func toLua(state *lua.LState, value any) lua.LValue {
	table := state.NewTable()
	switch v := value.(type) {
	case string:
		return lua.LString(v)
	case int:
		return lua.LNumber(v)
	case []any:
		for _, item := range v {
			table.Append(toLua(state, item))
		}
	case map[string]any:
		for key, field := range v {
			table.RawSetString(key, toLua(state, field))
		}
	}
	return table
}

// judge runs a check as Argo CD does by default: in gopher-lua, without the string library.
func judge(t *testing.T, script string, object map[string]any) string {
	t.Helper()
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	defer state.Close()
	lua.OpenBase(state)
	state.SetGlobal("obj", toLua(state, object))
	if err := state.DoString(script); err != nil {
		t.Fatal(err)
	}
	result := state.CheckTable(-1)
	return strings.TrimSuffix(result.RawGetString("status").String()+": "+result.RawGetString("message").String(), ": ")
}

func TestHealthChecks(t *testing.T) {
	text, err := os.ReadFile("health.yaml")
	if err != nil {
		t.Fatal(err)
	}
	var patch struct{ Data map[string]string }
	if err := yaml.UnmarshalStrict(text, &patch); err != nil {
		t.Fatal(err)
	}
	const (
		claim  = "platform.example.com_WebApp"
		object = "kubernetes.crossplane.io_Object"
		source = "fleet.axle.dev_Source"
		well   = "Synced/True/ReconcileSuccess Ready/True/Available "
	)
	for _, c := range []struct {
		kind, conditions, phase string
		generation              int
		want                    string
	}{
		{claim, "", "", 1, "Progressing: waiting for the hub"},
		{claim, well + "Healthy/True/Available", "Complete", 1, "Healthy"},
		{claim, well + "Healthy/True/Available", "", 2, "Progressing: waiting for the hub"},
		{claim, well + "Healthy/True/Available Reconciling/True/Progressing", "", 1, "Progressing: about Reconciling"},
		{claim, well + "Healthy/Unknown/Progressing", "Paused", 1, "Suspended: the rollout is paused"},
		{claim, well + "Healthy/False/Progressing", "", 1, "Progressing: about Healthy"},
		{claim, well + "Healthy/False/Failed", "", 1, "Degraded: about Healthy"},
		{claim, "Synced/True/ReconcileSuccess Ready/False/Waiting", "", 1, "Progressing: about Ready"},
		{claim, "Synced/False/ReconcileError Ready/True/Available Stalled/True/Undone", "Undone", 1, "Degraded: about Stalled"},
		{claim, "Synced/False/ReconcilePaused", "", 1, "Suspended: about Synced"},
		{object, well + "Healthy/True/Available Drifted/True/Drifted", "", 1, "Healthy"},
		{object, "Synced/False/ReconcileError", "", 1, "Degraded: about Synced"},
		{source, "", "", 1, "Progressing: waiting for the hub"},
		{source, well, "", 1, "Healthy: about Ready"},
		{source, well, "", 2, "Progressing: waiting for the hub"},
		{source, "Ready/False/Waiting", "", 1, "Progressing: about Ready"},
		{source, "Ready/False/BuildFailed", "", 1, "Degraded: about Ready"},
		{source, "Ready/False/ConfirmationRequired", "", 1, "Suspended: about Ready"},
		{"fleet.axle.dev_Environment", "Ready/False/RolloutCycle", "", 1, "Degraded: about Ready"},
		{"kubernetes.crossplane.io_ProviderConfig", "AgentConnected/False/Silent Reachable/True/Available", "", 1, "Healthy: about Reachable"},
		{"kubernetes.crossplane.io_ProviderConfig", "Reachable/Unknown/Waiting", "", 1, "Progressing: waiting for the hub"},
		{"apiextensions.crossplane.io_CompositeResourceDefinition", "Established/True/WatchingCompositeResource", "", 1, "Healthy: about Established"},
	} {
		_, kind, _ := strings.Cut(c.kind, "_")
		resource := map[string]any{"kind": kind, "metadata": map[string]any{"generation": c.generation}}
		var conditions []any
		for text := range strings.FieldsSeq(c.conditions) {
			parts := strings.Split(text, "/")
			conditions = append(conditions, map[string]any{"type": parts[0], "status": parts[1], "reason": parts[2], "message": "about " + parts[0], "observedGeneration": 1})
		}
		if conditions != nil {
			resource["status"] = map[string]any{"conditions": conditions, "rollout": map[string]any{"phase": c.phase}}
		}
		if got := judge(t, patch.Data["resource.customizations.health."+c.kind], resource); got != c.want {
			t.Errorf("%s at generation %d with %q: got %q, want %q", kind, c.generation, c.conditions, got, c.want)
		}
	}
}

func TestBootstrapNeverDeletes(t *testing.T) {
	docs, err := manifest.ReadFile("bootstrap.yaml")
	if err != nil || len(docs) != 2 {
		t.Fatalf("read %d Applications: %v", len(docs), err)
	}
	for _, d := range docs {
		var app struct {
			Spec struct {
				SyncPolicy struct {
					Automated map[string]bool `json:"automated"`
				} `json:"syncPolicy"`
			} `json:"spec"`
		}
		if err := d.Decode(&app); err != nil {
			t.Fatal(err)
		}
		if automated := app.Spec.SyncPolicy.Automated; !automated["selfHeal"] || automated["prune"] || len(d.GetFinalizers()) > 0 {
			t.Errorf("%s must sync by itself, with no pruning and no finalizer", d.GetName())
		}
	}
}
