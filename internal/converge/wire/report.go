package wire

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	agentv1 "github.com/axle-hub/axle/apis/agent/v1"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

const digestBytes = 16

// FromReport returns r as a message.
func FromReport(r converge.Report) *agentv1.Report {
	m := &agentv1.Report{
		Name:       r.Name,
		Revision:   r.Revision,
		Live:       r.Live,
		Unredacted: r.Unredacted,
		Details:    r.Details,
		Current:    r.Current,
		Applied:    r.Applied,
		Adopted:    r.Adopted,
		RuleReady:  r.RuleReady,
		Finished:   validUTF8(r.Finished),
		Delivered:  r.Delivered,
		Removed:    r.Removed,
		Retained: each(r.Retained, func(kept converge.Retained) *agentv1.Retained {
			return &agentv1.Retained{Target: fromTarget(kept.Target), Data: validUTF8(kept.Data)}
		}),
		Holders:       r.Holders,
		UnknownFields: each(r.UnknownFields, validUTF8),
		Health:        &agentv1.Health{State: string(r.Health.State), Message: validUTF8(r.Health.Message)},
		Drifted:       r.Drifted,
		Drift: each(r.Drift, func(d converge.Drift) *agentv1.Drift {
			return &agentv1.Drift{
				Path: validUTF8(d.Path), Wanted: validUTF8(d.Wanted), Found: validUTF8(d.Found), Manager: validUTF8(d.Manager),
				Time: timestamppb.New(d.Time),
			}
		}),
	}
	if r.Problem != nil {
		m.Problem = &agentv1.Problem{Reason: string(r.Problem.Reason), Message: validUTF8(r.Problem.Message)}
	}
	return m
}

// ToReport undoes FromReport. It refuses a report whose resource is not JSON.
func ToReport(m *agentv1.Report) (converge.Report, error) {
	for _, resource := range [][]byte{m.GetLive(), m.GetUnredacted()} {
		if len(resource) > 0 && !json.Valid(resource) {
			return converge.Report{}, fmt.Errorf("the resource in the report on %.253q is not JSON", m.GetName())
		}
	}
	r := converge.Report{
		Name:       m.GetName(),
		Revision:   m.GetRevision(),
		Live:       m.GetLive(),
		Unredacted: m.GetUnredacted(),
		Details:    m.GetDetails(),
		Current:    m.GetCurrent(),
		Applied:    m.GetApplied(),
		Adopted:    m.GetAdopted(),
		RuleReady:  m.GetRuleReady(),
		Finished:   m.GetFinished(),
		Delivered:  m.GetDelivered(),
		Removed:    m.GetRemoved(),
		Retained: each(m.GetRetained(), func(kept *agentv1.Retained) converge.Retained {
			return converge.Retained{Target: toTarget(kept.GetTarget()), Data: fmt.Sprintf("%.1024s", kept.GetData())}
		}),
		Holders:       m.GetHolders(),
		UnknownFields: m.GetUnknownFields(),
		Health:        converge.Health{State: converge.HealthState(m.GetHealth().GetState()), Message: m.GetHealth().GetMessage()},
		Drifted:       m.GetDrifted(),
		Drift: each(m.GetDrift(), func(d *agentv1.Drift) converge.Drift {
			return converge.Drift{
				Path: d.GetPath(), Wanted: d.GetWanted(), Found: d.GetFound(), Manager: d.GetManager(),
				Time: d.GetTime().AsTime(),
			}
		}),
	}
	if p := m.GetProblem(); p != nil {
		r.Problem = &converge.Problem{Reason: converge.Reason(p.GetReason()), Message: p.GetMessage()}
	}
	return r, nil
}

// Refusal is the report on a revision that could not get to the engine, or back from it.
func Refusal(name, revision string, reason converge.Reason, message string) converge.Report {
	return converge.Report{
		Name:     name,
		Revision: revision,
		Health:   converge.Health{State: converge.Unknown, Message: message},
		Problem:  &converge.Problem{Reason: reason, Message: message},
	}
}

// Digest is equal for equal reports, on both sides of a stream. Between different builds it may
// differ, which only costs a report sent again.
func Digest(r converge.Report) []byte {
	data, err := proto.MarshalOptions{Deterministic: true}.Marshal(FromReport(r))
	if err != nil {
		return nil
	}
	sum := sha256.Sum256(data)
	return sum[:digestBytes]
}

// validUTF8 mends a message from the cluster, which may have been cut inside a character. Protobuf
// refuses to encode such a string, and the stream would fail on it again after every reconnect.
func validUTF8(s string) string { return strings.ToValidUTF8(s, "\uFFFD") }

// What an agent says of its cluster goes into a status, so it is bounded.
const maxCapacities = 32

// plainQuantity has no exponent, which could make arithmetic on a short string take for ever.
var plainQuantity = regexp.MustCompile(`^[0-9]{1,20}[a-zA-Z]{0,2}$`)

var plainUID = regexp.MustCompile(`^[0-9a-zA-Z-]{0,64}$`)

// ToClusterID returns the cluster that an agent states, or "" if it states none.
func ToClusterID(hello *agentv1.Hello) (string, error) {
	if !plainUID.MatchString(hello.GetClusterId()) {
		return "", fmt.Errorf("the cluster's identity %.64q is not a UID", hello.GetClusterId())
	}
	return hello.GetClusterId(), nil
}

// FromCluster returns info as a message.
func FromCluster(info clusterinfo.Info) *agentv1.Cluster {
	m := &agentv1.Cluster{Version: validUTF8(info.Version), Unreachable: validUTF8(info.Unreachable), Capacity: map[string]string{}}
	for name, quantity := range info.Capacity {
		m.Capacity[string(name)] = quantity.String()
	}
	return m
}

// ToCluster undoes FromCluster, and shortens overlong text.
func ToCluster(m *agentv1.Cluster) (clusterinfo.Info, error) {
	info := clusterinfo.Info{Version: fmt.Sprintf("%.64s", m.GetVersion()), Unreachable: fmt.Sprintf("%.1024s", m.GetUnreachable())}
	if len(m.GetCapacity()) > maxCapacities {
		return info, fmt.Errorf("the cluster's capacity has more than %d entries", maxCapacities)
	}
	for name, value := range m.GetCapacity() {
		if len(name) > 253 || !plainQuantity.MatchString(value) {
			return info, fmt.Errorf("the cluster's capacity %.64q: %.64q is not a name with a plain quantity", name, value)
		}
		quantity, err := resource.ParseQuantity(value)
		if err != nil {
			return info, fmt.Errorf("the cluster's capacity %q: %w", name, err)
		}
		if info.Capacity == nil {
			info.Capacity = corev1.ResourceList{}
		}
		info.Capacity[corev1.ResourceName(name)] = quantity
	}
	return info, nil
}
