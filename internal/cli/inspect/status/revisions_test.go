package status

import (
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

func TestEnvironmentsAreInTheOrderOfPromotionEvenWithACycle(t *testing.T) {
	var all fleetv1.Environments
	for name, after := range map[string]string{"prod": "stage", "stage": "test", "test": "", "x": "y", "y": "x"} {
		all = append(all, fleetv1.Environment{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: fleetv1.EnvironmentSpec{Rollout: &fleetv1.RolloutPolicy{After: after}},
		})
	}
	var got []string
	for _, env := range inPromotionOrder(all) {
		got = append(got, env.Name)
	}
	if want := []string{"test", "stage", "prod", "x", "y"}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
