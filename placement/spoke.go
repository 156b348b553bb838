// Package placement decides which spokes get a copy of a claim, which copy gets a change next, and
// when a Composition revision enters an Environment. It decides from values: it holds no client and
// reads no clock, so the hub, the command line and the simulations all get the same answers.
//
// There is one entry point for each question: Decide (with Explain), Rollout.Next and Promotion.Admit.
package placement

import (
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/version"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
)

// Reach is what the hub knows of its link to a spoke.
type Reach int

// The states of a link.
const (
	Unprobed Reach = iota
	Reachable
	Unreachable
)

// Spoke is what placement knows of one cluster.
type Spoke struct {
	Name   string
	Labels map[string]string
	// Owners and SharedWith are Environments, as in fleetv1alpha1.SpokeMarks.
	Owners, SharedWith []string
	Cordoned           bool
	Taints             []corev1.Taint
	// Pruned is set while a Source drains the spoke, in order to delete it.
	Pruned bool
	// Version and Free are nil until the spoke has reported them.
	Version *version.Version
	Free    corev1.ResourceList
	Reach   Reach
	// UnreachableSince is set along with Unreachable.
	UnreachableSince time.Time
}

func (s *Spoke) draining() bool {
	return slices.ContainsFunc(s.Taints, func(t corev1.Taint) bool { return t.Key == fleetv1alpha1.TaintDrain })
}

// untolerated returns the spoke's first taint with the effect that no toleration matches, or nil.
func (s *Spoke) untolerated(effect corev1.TaintEffect, tolerations []fleetv1alpha1.Toleration) *corev1.Taint {
	for i := range s.Taints {
		taint := &s.Taints[i]
		tolerates := func(t fleetv1alpha1.Toleration) bool {
			return (t.Effect == "" || t.Effect == string(effect)) && (t.Key == "" || t.Key == taint.Key) &&
				(t.Operator == string(corev1.TolerationOpExists) || t.Value == taint.Value)
		}
		if taint.Effect == effect && !slices.ContainsFunc(tolerations, tolerates) {
			return taint
		}
	}
	return nil
}

func (s *Spoke) marks() fleetv1alpha1.SpokeMarks {
	return fleetv1alpha1.SpokeMarks{Labels: s.Labels, Owners: s.Owners, SharedWith: s.SharedWith}
}

// SpokeOf reads a ProviderConfig. The result shares its maps and lists.
func SpokeOf(config *kubernetesv1alpha1.ProviderConfig) Spoke {
	marks := fleetv1alpha1.SpokeMarksOf(config)
	s := Spoke{
		Name: config.Name, Labels: marks.Labels, Owners: marks.Owners, SharedWith: marks.SharedWith,
		Taints: config.Spec.Taints, Free: config.Status.Capacity,
		Cordoned: config.Spec.Unschedulable || config.DeletionTimestamp != nil,
		Pruned:   config.Annotations[keys.AnnotationPrunedBy] != "",
	}
	s.Version, _ = version.ParseGeneric(config.Status.Version) // One that cannot be read counts as not reported.
	switch c := meta.FindStatusCondition(config.Status.Conditions, keys.Reachable); {
	case c == nil:
	case c.Status == metav1.ConditionTrue:
		s.Reach = Reachable
	default:
		s.Reach, s.UnreachableSince = Unreachable, c.LastTransitionTime.Time
	}
	return s
}

// SpokesOf reads ProviderConfigs, and sorts them as a Request needs.
func SpokesOf(configs []kubernetesv1alpha1.ProviderConfig) []Spoke {
	spokes := make([]Spoke, len(configs))
	for i := range configs {
		spokes[i] = SpokeOf(&configs[i])
	}
	slices.SortFunc(spokes, func(a, b Spoke) int { return strings.Compare(a.Name, b.Name) })
	return spokes
}

// Find returns the spoke with the name among spokes that are sorted by name, or nil.
func Find(spokes []Spoke, name string) *Spoke {
	i, found := slices.BinarySearchFunc(spokes, name, func(s Spoke, name string) int { return strings.Compare(s.Name, name) })
	if !found {
		return nil
	}
	return &spokes[i]
}
