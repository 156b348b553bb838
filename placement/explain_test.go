package placement

import (
	"fmt"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
)

func TestATeamIsToldOnlyOfItsEnvironmentsSpokesAndOfNoPassingFigure(t *testing.T) {
	dev := fleetv1alpha1.Environment{ObjectMeta: metav1.ObjectMeta{Name: "dev"}}
	dev.Spec.Spokes = &metav1.LabelSelector{MatchLabels: map[string]string{"environment": "dev"}}
	own := &fleetv1alpha1.ClaimPlacement{Placement: fleetv1alpha1.Placement{MinFree: map[string]resource.Quantity{"cpu": resource.MustParse("4")}}}
	rules, err := RulesFor(fleetv1alpha1.Environments{dev}, "dev", own)
	if err != nil {
		t.Fatal(err)
	}
	config := func(name, environment, free string) kubernetesv1alpha1.ProviderConfig {
		c := kubernetesv1alpha1.ProviderConfig{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{"environment": environment}}}
		c.Status.Capacity = corev1.ResourceList{"cpu": resource.MustParse(free)}
		return c
	}
	spokes := SpokesOf([]kubernetesv1alpha1.ProviderConfig{config("full", "dev", "3"), config("left", "prod", "8"), config("prod", "prod", "8"), config("roomy", "dev", "8")})
	var got string
	for _, v := range ExplainForTeam(Request{Rules: rules, Spokes: spokes, Copies: []Copy{{Spoke: "left"}}}) {
		got += fmt.Sprintf("%s %s, ", v.Spoke, v.Outcome)
		if v.Spoke == "full" {
			got += v.Reason
		}
	}
	if want := "roomy Chosen, left Stranded, full Refused, has less than 4 cpu free"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestASampleHasEveryOutcome(t *testing.T) {
	var all []Verdict
	for i, outcome := range []Outcome{OutcomePlaced, OutcomePlaced, OutcomePlaced, OutcomePlaced, OutcomeStranded, OutcomeRefused, OutcomeRefused} {
		all = append(all, Verdict{Spoke: fmt.Sprint(i), Outcome: outcome})
	}
	var got string
	for _, v := range Sample(all, 4) {
		got += v.Spoke
	}
	if got != "0145" || len(Sample(all, 20)) != len(all) {
		t.Errorf("kept the spokes %s", got)
	}
}
