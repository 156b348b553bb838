// Package claimtree builds the tree of a claim's composites and resources, and finds the root cause in it.
// The commands read it from the API. The hub reads it from its cache, and outlines it in the claim's
// status, from where the commands take it for those who may read nothing else.
//
// Start reading at Read in walk.go. cause.go finds the root cause, and outline.go turns a tree into
// the bounded form in a claim's status and back.
package claimtree

import (
	"cmp"
	"fmt"
	"iter"
	"path"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/field"
	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha2 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/composition/xr"
)

// Node is a claim, a composite, a composed resource, or an Object's resource on a spoke.
type Node struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
	Spoke     string `json:"spoke,omitempty"`

	Conditions `json:",inline"`
	// RootCause is set where the trouble starts.
	RootCause bool `json:"rootCause,omitempty"`
	// Held is set on a composite whose own render has turned empty.
	Held bool `json:"held,omitempty"`
	// Retained names the RetainedResource of a resource that the claim has let go.
	Retained string  `json:"retained,omitempty"`
	Children []*Node `json:"children,omitempty"`

	// Unread is set on a resource that may exist, but could not be read.
	Unread bool `json:"-"`

	severity severity
	resource *unstructured.Unstructured
	// reported is what a claim's status says of it, if the node comes from there.
	reported *fleetv1alpha1.ReportedResource
}

// Resource returns what was read from the hub, or nil for what is on a spoke or could not be read.
func (n *Node) Resource() *unstructured.Unstructured { return n.resource }

// IsObject reports whether the node is an Object that was read.
func (n *Node) IsObject() bool {
	return n.resource != nil && n.resource.GroupVersionKind().GroupKind() == kubernetesv1alpha2.ObjectKind.GroupKind()
}

// Target returns an Object's resource on its spoke, or nil for any other node.
func (n *Node) Target() *Node {
	if n.IsObject() || n.reported != nil && n.reported.Target != nil {
		return n.Children[0]
	}
	return nil
}

// IsFine reports whether nothing at or below the node needs attention. That is false for an Object or
// a composite that has no status for its present generation.
func (n *Node) IsFine() bool {
	troubled := n.severity != severityNone || n.Message != "" || n.Held || n.Unread || n.Retained != "" || n.Drifted == metav1.ConditionTrue ||
		slices.ContainsFunc([]metav1.ConditionStatus{n.Synced, n.Ready, n.Healthy}, func(s metav1.ConditionStatus) bool { return s != "" && s != metav1.ConditionTrue }) ||
		len(n.Children) > 0 && n.Synced == ""
	return !troubled && !slices.ContainsFunc(n.Children, func(child *Node) bool { return !child.IsFine() })
}

// Title is the kind and the name.
func (n *Node) Title() string { return n.Kind + " " + path.Join(n.Namespace, n.Name) }

// All yields the node and its descendants.
func (n *Node) All() iter.Seq[*Node] {
	return func(yield func(*Node) bool) {
		for queue := []*Node{n}; len(queue) > 0 && yield(queue[0]); {
			queue = append(queue[1:], queue[0].Children...)
		}
	}
}

// Conditions are those of a resource's present generation. One that it does not have is empty.
type Conditions struct {
	Synced  metav1.ConditionStatus `json:"synced,omitempty"`
	Ready   metav1.ConditionStatus `json:"ready,omitempty"`
	Healthy metav1.ConditionStatus `json:"healthy,omitempty"`
	Drifted metav1.ConditionStatus `json:"drifted,omitempty"`
	// Message is that of the first one that shows a problem.
	Message string `json:"message,omitempty"`
}

// ConditionsOf reads a resource's conditions.
func ConditionsOf(u *unstructured.Unstructured) Conditions {
	var c Conditions
	read := func(conditionType string, good metav1.ConditionStatus) metav1.ConditionStatus {
		got := xr.Condition(u, conditionType)
		if got.Status != good {
			c.Message = cmp.Or(c.Message, got.Message)
		}
		return got.Status
	}
	c.Synced = read(keys.Synced, metav1.ConditionTrue)
	c.Healthy = read(keys.Healthy, metav1.ConditionTrue)
	c.Ready = read(keys.Ready, metav1.ConditionTrue)
	read(fleetv1alpha1.Placed, metav1.ConditionTrue)
	c.Drifted = read(keys.Drifted, metav1.ConditionFalse)
	read(fleetv1alpha1.Retained, metav1.ConditionFalse)
	return c
}

// Drift returns an Object's last drift, and how many further fields of it are not known.
func (n *Node) Drift() (fields []kubernetesv1alpha2.Drift, more int32, _ error) {
	if n.reported != nil {
		return n.reported.Drift, n.reported.MoreDrift, nil
	} else if !n.IsObject() {
		return nil, 0, nil
	}
	records := field.Get(n.resource.Object, "status", "drift")
	if records == nil {
		return nil, 0, nil
	}
	var status kubernetesv1alpha2.ObjectStatus
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"drift": records}, &status); err != nil {
		return nil, 0, fmt.Errorf("read the drift of Object %s: %w", n.Name, err)
	}
	return status.Drift, 0, nil
}
