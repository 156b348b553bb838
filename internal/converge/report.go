package converge

import (
	"encoding/json"
	"time"

	"github.com/axle-hub/axle/apis/keys"
)

// Report is what is known of one Desired. An unchanged cluster gives an equal report, also from
// another engine or after a restart, but for Drift, Adopted and Applied, which tell of events.
type Report struct {
	Name     string `json:"name"`
	Revision string `json:"revision"`

	// Live is the resource without managed fields and secret values. It is empty if there is none.
	Live json.RawMessage `json:"live,omitempty"`
	// Unredacted is Live with its secret values, if Desired.Reveal asked for it and they differ.
	Unredacted json.RawMessage `json:"unredacted,omitempty"`
	// Details holds the connection details that could be read, by key.
	Details map[string][]byte `json:"details,omitempty"`

	// Current is true if the resource exists and this manifest has been applied to it, or the
	// policies allow no update.
	Current bool `json:"current,omitempty"`
	// Applied is true if this engine wrote this revision to the cluster.
	Applied bool `json:"applied,omitempty"`
	// Adopted is true if that write took over a resource that had no holder.
	Adopted bool `json:"adopted,omitempty"`
	// RuleReady is the value of Desired.ReadyRule.
	RuleReady bool `json:"ruleReady,omitempty"`
	// Finished identifies the manifest of a Job that has run to its end, and how it ended.
	Finished string `json:"finished,omitempty"`
	// Delivered identifies the manifest last applied, where its resource may have to stay deleted:
	// under Desired.ReportOnly, and for a Job with a time to live.
	Delivered string `json:"delivered,omitempty"`
	// Removed is true once every Desired.Retired has been deleted, retained, released or handed over.
	Removed bool `json:"removed,omitempty"`
	// Retained lists those of them that stay because they hold data.
	Retained []Retained `json:"retained,omitempty"`
	// Holders names the other holders that own fields of the resource.
	Holders []string `json:"holders,omitempty"`
	// UnknownFields are the manifest's fields that were left out, because the cluster's schema lacks them.
	UnknownFields []string `json:"unknownFields,omitempty"`

	Health Health `json:"health"`
	// Drifted is true while the resource differs from its manifest.
	Drifted bool `json:"drifted,omitempty"`
	// Drift is the last drift that was seen. It outlasts the repair.
	Drift []Drift `json:"drift,omitempty"`
	// Problem is why the engine cannot do, or has put off, what was asked.
	Problem *Problem `json:"problem,omitempty"`
}

// Retained is a resource that was not deleted because of its data.
type Retained struct {
	Target
	// Data says what deleting it would lose.
	Data string `json:"data"`
}

// HealthState is a verdict on a resource.
type HealthState string

const (
	Healthy     HealthState = "Healthy"
	Progressing HealthState = "Progressing"
	Degraded    HealthState = "Degraded"
	Missing     HealthState = "Missing"
	Unknown     HealthState = "Unknown"
)

// Health is a verdict on the current generation of a resource.
type Health struct {
	State HealthState `json:"state"`
	// Message gives the cause in the cluster's own words. It is empty for a healthy resource.
	Message string `json:"message,omitempty"`
}

// Drift is one field that differs from the manifest. A deleted resource has the path ".".
type Drift struct {
	Path    string    `json:"path"`
	Wanted  string    `json:"wanted,omitempty"`
	Found   string    `json:"found,omitempty"`
	Manager string    `json:"manager,omitempty"`
	Time    time.Time `json:"time"`
}

// Reason classifies a Problem. It becomes the reason of the holder's Synced condition.
type Reason string

const (
	ApplyRefused           Reason = "ApplyRefused"
	ApplyFailed            Reason = "ApplyFailed"
	RemovalRefused         Reason = "RemovalRefused"
	RemovalWaiting         Reason = "RemovalWaiting"
	CannotObserve          Reason = "CannotObserve"
	WaitingForCRD          Reason = "WaitingForCRD"
	NotServed              Reason = "NotServed"
	WaitingForNamespace    Reason = "WaitingForNamespace"
	FieldHeld              Reason = "FieldHeld"
	HeldByAnotherHub       Reason = keys.ReasonHeldByAnotherHub
	HeldByAnotherNamespace Reason = "HeldByAnotherNamespace"
	FieldContested         Reason = "FieldContested"
	ImmutableField         Reason = "ImmutableField"
	InvalidDesired         Reason = "InvalidSpec"
)

// Problem explains a failure or a wait.
type Problem struct {
	Reason  Reason `json:"reason"`
	Message string `json:"message"`
}

func (p *Problem) is(reason Reason) bool { return p != nil && p.Reason == reason }
