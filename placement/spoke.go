// Package placement decides which spokes get a copy of a claim, which copy gets a change next, and
// when a Composition revision enters an Environment. It decides from values: it holds no client and
// reads no clock, so the hub, the command line and the simulations all get the same answers.
//
// There is one entry point for each question: Decide (with Explain), Rollout.Next and Promotion.Admit.
package placement

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/version"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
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
	for i := range s.Taints {
		if s.Taints[i].Key == fleetv1alpha1.TaintDrain {
			return true
		}
	}
	return false
}

// untolerated returns the spoke's first taint with the effect that no toleration matches, or nil.
func (s *Spoke) untolerated(effect corev1.TaintEffect, tolerations []fleetv1alpha1.Toleration) *corev1.Taint {
next:
	for i := range s.Taints {
		taint := &s.Taints[i]
		if taint.Effect != effect {
			continue
		}
		for _, t := range tolerations {
			if (t.Effect == "" || t.Effect == string(effect)) && (t.Key == "" || t.Key == taint.Key) &&
				(t.Operator == string(corev1.TolerationOpExists) || t.Value == taint.Value) {
				continue next
			}
		}
		return taint
	}
	return nil
}

func (s *Spoke) marks() fleetv1alpha1.SpokeMarks {
	return fleetv1alpha1.SpokeMarks{Labels: s.Labels, Owners: s.Owners, SharedWith: s.SharedWith}
}
