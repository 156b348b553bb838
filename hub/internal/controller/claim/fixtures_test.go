package claim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

var (
	noon    = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	version = schema.GroupVersion{Group: "example.org", Version: "v1"}
	appKind = xr.Kind{Claim: version.WithKind("App"), Composite: version.WithKind("XApp")}
)

func parse(t *testing.T, kind, fields string) *unstructured.Unstructured {
	t.Helper()
	u := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, %s}", version, kind, fields), u); err != nil {
		t.Fatal(err)
	}
	return u
}

// claimWith returns the claim shop/web, made at noon, with more top-level fields in flow style.
func claimWith(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	u := parse(t, "App", fields)
	u.SetNamespace("shop")
	u.SetName("web")
	u.SetUID("uid")
	u.SetCreationTimestamp(metav1.NewTime(noon))
	u.SetGeneration(max(u.GetGeneration(), 1))
	return u
}

func compositeOf(t *testing.T, u *unstructured.Unstructured) *composite {
	t.Helper()
	c, err := parseComposite(appKind, u)
	if err != nil {
		t.Fatal(err)
	}
	c.decode = u.DeepCopy
	return c
}

// copyOn returns the copy web-SPOKE. Each word is "deleting", or a condition such as "Ready" or
// "Synced=False", whose message is "TYPE is STATUS".
func copyOn(spoke string, words ...string) *composite {
	c := &composite{key: compositeKey("web-" + spoke), spoke: spoke, adopted: true}
	c.decode = func() *unstructured.Unstructured { return &unstructured.Unstructured{Object: map[string]any{}} }
	for _, word := range words {
		if word == "deleting" {
			c.deleting = true
			continue
		}
		conditionType, value, given := strings.Cut(word, "=")
		if !given {
			value = "True"
		}
		c.conditions = append(c.conditions, metav1.Condition{Type: conditionType, Status: metav1.ConditionStatus(value), Message: conditionType + " is " + value})
	}
	return c
}

func snapshotOf(claim *unstructured.Unstructured, copies ...*composite) *snapshot {
	return &snapshot{kind: appKind, claim: claim, copies: newCopySet(compositeKey(xr.ResourceRef(claim)), copies...), now: noon}
}

// placedWith returns a plan with the rules of a spec.placement, for reachable spokes. It has no decision.
func placedWith(t *testing.T, spec string, spokes ...string) placementPlan {
	t.Helper()
	rules, err := placementRules(nil, appKind, claimWith(t, "spec: {placement: "+spec+"}"), "xapps")
	if err != nil {
		t.Fatal(err)
	}
	p := placementPlan{placed: true, rules: rules}
	for _, name := range spokes {
		p.spokes = append(p.spokes, placement.Spoke{Name: name, Reach: placement.Reachable})
	}
	return p
}

func fates(bySpoke map[string]placement.Fate) map[string]placement.Standing {
	standings := map[string]placement.Standing{}
	for spoke, fate := range bySpoke {
		standings[spoke] = placement.Standing{Fate: fate, Reason: "has a reason"}
	}
	return standings
}

func environment(name string, namespaces ...string) fleetv1alpha1.Environment {
	env := fleetv1alpha1.Environment{ObjectMeta: metav1.ObjectMeta{Name: name}}
	env.Spec.Namespaces = namespaces
	return env
}

// checkError takes "" for no error, and otherwise the start of "REASON: MESSAGE".
func checkError(t *testing.T, err error, want string) {
	t.Helper()
	got := ""
	if b := blocked.As(err); b != nil {
		got = b.Reason + ": " + b.Error()
	} else if err != nil {
		got = "error: " + err.Error()
	}
	if !strings.HasPrefix(got, want) || want == "" && got != "" {
		t.Errorf("the error is %q, want %q", got, want)
	}
}
