package placement

import (
	"fmt"
	"time"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
)

// Revision is a CompositionRevision. A Composition that goes back to earlier content gives that
// revision a new, higher number.
type Revision struct {
	Name   string
	Number int64
}

// Promotion is one Composition at the gates of one Environment.
type Promotion struct {
	Policy fleetv1alpha1.RolloutPolicy
	// Current is the revision that the Environment runs.
	Current Revision
	// Offered is the current revision of the Environment named by Policy.After, and Upstream is how
	// it fares there. Without Policy.After it is the latest revision.
	Offered  Revision
	Upstream fleetv1alpha1.RevisionStatus
	// Approved is the revision that a person has approved, and Forced whether it skips Policy.After.
	Approved Revision
	Forced   bool
	Paused   bool
	Now      time.Time
}

// Admission is what the gates say.
type Admission struct {
	// Candidate is the revision that is next, or "" if the Environment is up to date.
	Candidate string
	// Gate is where it waits, or "" if it enters now.
	Gate    fleetv1alpha1.Gate
	Message string
	// Recheck, unless zero, is when the soak ends.
	Recheck time.Duration
}

// Admit decides whether a newer revision enters the Environment.
func (p *Promotion) Admit() Admission {
	newer := func(r Revision) bool { return r.Name != "" && r.Name != p.Current.Name && r.Number > p.Current.Number }
	forced := p.Forced && newer(p.Approved)
	a := Admission{Candidate: p.Offered.Name}
	if forced {
		a.Candidate = p.Approved.Name
	} else if !newer(p.Offered) {
		return Admission{}
	}

	follows := p.Policy.After != "" && !forced
	switch {
	case follows && (p.Upstream.State != fleetv1alpha1.RevisionHealthy || p.Upstream.HealthySince == nil):
		a.Gate, a.Message = fleetv1alpha1.GateUpstream, fmt.Sprintf("%s is %s in %s", a.Candidate, p.Upstream.State, p.Policy.After)
	case follows && p.soakLeft() > 0:
		a.Gate, a.Recheck = fleetv1alpha1.GateSoak, p.soakLeft()
		a.Message = fmt.Sprintf("%s must stay Healthy in %s for %s", a.Candidate, p.Policy.After, p.Policy.Soak.Duration)
	case p.Policy.Approval == fleetv1alpha1.ApprovalManual && p.Approved.Name != a.Candidate:
		a.Gate, a.Message = fleetv1alpha1.GateApproval, a.Candidate+" waits for `axle promote`"
	case p.Paused:
		a.Gate, a.Message = fleetv1alpha1.GateResume, a.Candidate+" waits for `axle rollout resume`"
	}
	return a
}

func (p *Promotion) soakLeft() time.Duration {
	if p.Policy.Soak == nil {
		return 0
	}
	return p.Upstream.HealthySince.Add(p.Policy.Soak.Duration).Sub(p.Now)
}
