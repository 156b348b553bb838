package placement

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

func numbered(n int64) Revision { return Revision{fmt.Sprint("web-", n), n} }

func TestAForcedApprovalSkipsTheUpstreamButNotAPause(t *testing.T) {
	p := Promotion{Policy: fleetv1alpha1.RolloutPolicy{After: "stage"}, Current: numbered(1), Offered: numbered(1), Approved: numbered(3), Forced: true}
	if a := p.Admit(); a.Candidate != "web-3" || a.Gate != "" {
		t.Errorf("got %+v, want web-3 admitted", a)
	}
	p.Paused = true
	if a := p.Admit(); a.Gate != fleetv1alpha1.GateResume {
		t.Errorf("got %+v, want it held by the pause", a)
	}
}

// The revisions of one Composition cross dev, stage and prod while their health comes and goes.
func TestSimulatedRevisionsSkipNoGate(t *testing.T) {
	const soak = 3
	policies := []fleetv1alpha1.RolloutPolicy{
		{},
		{After: "dev", Soak: &metav1.Duration{Duration: soak * time.Minute}},
		{After: "stage", Soak: &metav1.Duration{Duration: soak * time.Minute}, Approval: fleetv1alpha1.ApprovalManual},
	}
	for seed := range uint64(seeds) {
		random := rand.New(rand.NewPCG(seed, 3))
		latest, approved := numbered(1), Revision{}
		current := []Revision{latest, latest, latest}
		states := make([]fleetv1alpha1.RevisionStatus, 3)
		var healthyOn [3][]string // For each minute, the revision that was Healthy, or "".

		for minute := range 200 {
			now, calm := epoch.Add(time.Duration(minute)*time.Minute), minute >= 170
			if !calm && random.IntN(15) == 0 {
				latest = numbered(latest.Number + 1)
			}
			if calm || random.IntN(10) == 0 {
				approved = current[1]
			}
			for i := range states {
				if !calm && random.IntN(8) == 0 {
					states[i], healthyOn[i] = fleetv1alpha1.RevisionStatus{State: fleetv1alpha1.RevisionUnhealthy}, append(healthyOn[i], "")
					continue
				}
				if healthyOn[i] = append(healthyOn[i], current[i].Name); states[i].HealthySince == nil {
					states[i] = fleetv1alpha1.RevisionStatus{State: fleetv1alpha1.RevisionHealthy, HealthySince: &metav1.MicroTime{Time: now}}
				}
			}
			for i, policy := range policies {
				p := Promotion{Policy: policy, Current: current[i], Offered: latest, Approved: approved, Now: now}
				if i > 0 {
					p.Offered, p.Upstream = current[i-1], states[i-1]
				}
				a := p.Admit()
				if a.Candidate == "" || a.Gate != "" {
					continue
				}
				for back := 0; i > 0 && back <= soak; back++ {
					if minute < back || healthyOn[i-1][minute-back] != a.Candidate {
						t.Fatalf("seed %d: %s entered after %s without its soak", seed, a.Candidate, policy.After)
					}
				}
				if policy.Approval == fleetv1alpha1.ApprovalManual && approved.Name != a.Candidate {
					t.Fatalf("seed %d: %s entered with an approval of %s", seed, a.Candidate, approved.Name)
				}
				current[i], states[i] = p.Offered, fleetv1alpha1.RevisionStatus{State: fleetv1alpha1.RevisionProgressing}
			}
		}
		if current[2] != latest {
			t.Fatalf("seed %d: prod rests on %s, want %s", seed, current[2].Name, latest.Name)
		}
	}
}
