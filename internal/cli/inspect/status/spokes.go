package status

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
)

// Spoke is one line of `axle spoke list`.
type Spoke struct {
	Name         string            `json:"name"`
	Labels       map[string]string `json:"labels,omitempty"`
	Environments []string          `json:"environments,omitempty"`
	// Mode is Push or Pull.
	Mode           string                 `json:"mode"`
	Reachable      metav1.ConditionStatus `json:"reachable,omitempty"`
	AgentConnected metav1.ConditionStatus `json:"agentConnected,omitempty"`
	Version        string                 `json:"version,omitempty"`
	Free           corev1.ResourceList    `json:"free,omitempty"`
	// Scheduling is Open, Cordoned, Draining or Deleting.
	Scheduling string `json:"scheduling"`
	Message    string `json:"message,omitempty"`
}

// Spokes are sorted by name.
type Spokes []Spoke

// ListSpokes returns the spokes that match the selector, in one Environment or, for "", in any or none.
func ListSpokes(ctx context.Context, h hubclient.Client, environment string, selector labels.Selector) (Spokes, error) {
	all, err := listEnvironments(ctx, h, environment)
	if err != nil {
		return nil, err
	}
	var configs spokev1.ProviderConfigList
	if err := h.List(ctx, &configs, client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("list ProviderConfigs: %w", err)
	}
	spokes := Spokes{}
	for i := range configs.Items {
		if s := describeSpoke(&configs.Items[i], all); environment == "" || slices.Contains(s.Environments, environment) {
			spokes = append(spokes, s)
		}
	}
	return spokes, nil
}

func describeSpoke(config *spokev1.ProviderConfig, all fleetv1.Environments) Spoke {
	s := Spoke{
		Name: config.Name, Labels: config.Labels, Environments: all.ForSpoke(config), Mode: "Push",
		Version: config.Status.Version, Free: config.Status.Capacity, Scheduling: scheduling(config),
	}
	if config.Pull() {
		s.Mode = "Pull"
	}
	read := func(conditionType string, needed bool) metav1.ConditionStatus {
		c := meta.FindStatusCondition(config.Status.Conditions, conditionType)
		if c == nil {
			return ""
		}
		if needed && c.Status != metav1.ConditionTrue {
			s.Message = cmp.Or(s.Message, c.Message)
		}
		return c.Status
	}
	s.Reachable, s.AgentConnected = read(keys.Reachable, true), read(keys.AgentConnected, config.Pull())
	read(keys.Synced, true)
	return s
}

func scheduling(config *spokev1.ProviderConfig) string {
	switch {
	case config.DeletionTimestamp != nil:
		return "Deleting"
	case slices.ContainsFunc(config.Spec.Taints, func(taint corev1.Taint) bool { return taint.Key == fleetv1.TaintDrain }):
		return "Draining"
	case config.Spec.Unschedulable:
		return "Cordoned"
	}
	return "Open"
}

func (ss Spokes) Print(p output.Printer) {
	if len(ss) == 0 {
		p.Line("No spokes.")
		return
	}
	p.Header("SPOKE", "ENVIRONMENT", "MODE", "REACHABLE", "AGENT", "VERSION", "SCHEDULING", "MESSAGE")
	for _, spoke := range ss {
		p.Row(spoke.Name, strings.Join(spoke.Environments, ","), spoke.Mode, output.State(spoke.Reachable), output.State(spoke.AgentConnected),
			spoke.Version, spoke.Scheduling, spoke.Message)
	}
}
