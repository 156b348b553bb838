package environment

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
)

func TestAnEnvironmentSaysWhetherItCanBeHonouredBesideTheOthers(t *testing.T) {
	const selects, none = "spokes: {matchLabels: {in: eu}}", "True Available: spec.spokes selects no ProviderConfig"
	spokes := []kubernetesv1alpha1.ProviderConfig{
		{ObjectMeta: metav1.ObjectMeta{Name: "a", Labels: map[string]string{"in": "eu"}, Annotations: map[string]string{fleetv1alpha1.AnnotationOwners: "dev"}}},
		{ObjectMeta: metav1.ObjectMeta{Name: "b", Labels: map[string]string{"in": "eu"}, Annotations: map[string]string{fleetv1alpha1.AnnotationOwners: "dev"}}},
	}
	spokes[0].Status.Conditions = []metav1.Condition{{Type: keys.Reachable, Status: metav1.ConditionTrue}}
	for name, tt := range map[string]struct {
		// specs and ready are those of dev and prod. Ready is the start of "STATUS REASON: MESSAGE".
		specs, ready [2]string
		stalled      bool
		// spokes is "REACHABLE/ALL" for dev.
		spokes string
	}{
		"nothing is wrong": {specs: [2]string{selects, "rollout: {after: dev}"}, ready: [2]string{"True Available: ", none}, spokes: "1/2"},
		"a cycle of after": {
			specs: [2]string{"rollout: {after: prod}", "rollout: {after: dev}"}, stalled: true, spokes: "0/0",
			ready: [2]string{
				"False RolloutCycle: spec.rollout.after goes round in a circle, so no new revision enters: dev after prod",
				"False RolloutCycle: spec.rollout.after goes round in a circle, so no new revision enters: prod after dev",
			},
		},
		"after names none": {
			specs: [2]string{"rollout: {after: nowhere}", "rollout: {after: dev}"}, spokes: "0/0",
			ready: [2]string{"False AfterNotFound: spec.rollout.after names Environment nowhere", none},
		},
		"a namespace in both": {specs: [2]string{"", "namespaces: [dev]"}, ready: [2]string{"False NamespaceConflict", "False NamespaceConflict"}, stalled: true, spokes: "0/0"},
		"another's spokes":    {specs: [2]string{selects, selects}, ready: [2]string{"True", "False SpokeConflict: spec.spokes selects spoke a, which"}, spokes: "1/2"},
	} {
		t.Run(name, func(t *testing.T) {
			all := fleetv1alpha1.Environments{{ObjectMeta: metav1.ObjectMeta{Name: "dev"}}, {ObjectMeta: metav1.ObjectMeta{Name: "prod"}}}
			for i := range all {
				if err := yaml.UnmarshalStrict([]byte("{"+tt.specs[i]+"}"), &all[i].Spec); err != nil {
					t.Fatal(err)
				}
				all[i].Status.Conditions = []metav1.Condition{{Type: keys.Stalled, Status: metav1.ConditionTrue}}
			}
			for i := range all {
				s := nextStatus(&all[i], all, spokes, time.Now())
				ready, stalled := meta.FindStatusCondition(s.Conditions, keys.Ready), meta.FindStatusCondition(s.Conditions, keys.Stalled)
				if got := fmt.Sprintf("%s %s: %s", ready.Status, ready.Reason, ready.Message); !strings.HasPrefix(got, tt.ready[i]) {
					t.Errorf("Ready of %s is %q, want %q", all[i].Name, got, tt.ready[i])
				}
				if (stalled != nil) != tt.stalled || tt.stalled && (stalled.Status != metav1.ConditionTrue || stalled.Reason != ready.Reason || stalled.Message != ready.Message) {
					t.Errorf("Stalled of %s is %+v", all[i].Name, stalled)
				}
				if got := fmt.Sprintf("%d/%d", s.ReachableSpokes, s.Spokes); i == 0 && got != tt.spokes {
					t.Errorf("dev has %s spokes, want %s", got, tt.spokes)
				}
			}
		})
	}
}
