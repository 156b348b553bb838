package providerconfig

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
)

// maxNamed is how many dependents of each sort a message names.
const maxNamed = 3

// isDraining reports whether a Source wants to prune a spoke, and waits for its condition Drained.
func isDraining(config *spokev1.ProviderConfig) bool {
	return config.Annotations[keys.AnnotationPrunedBy] != ""
}

// dependents are what keeps a spoke from being drained.
type dependents struct {
	// claims have a resource or a copy there, and objects belong to no claim. Both are namespace/name.
	claims, objects sets.Set[string]
	// retained are RetainedResources, whose data can be deleted only while the hub can reach the spoke.
	retained sets.Set[string]
}

func (d dependents) none() bool { return len(d.claims)+len(d.objects)+len(d.retained) == 0 }

// drainedCondition says what a spoke waits for, and what ends each wait.
func drainedCondition(spoke string, d dependents, unreachable bool) *metav1.Condition {
	if d.none() {
		return condition(keys.Drained, keys.Drained, failure{})
	}
	var parts []string
	for _, group := range []struct {
		names  sets.Set[string]
		format string
	}{
		{d.claims, "waiting for claims to leave (%s): the condition Placed of each says what holds it up, and one without placement must be deleted or name another spoke"},
		{d.objects, "waiting for Objects (%s): delete them, or have them name another spoke"},
		{d.retained, "waiting for a decision on retained data (%s): run `axle retained delete` or `axle retained release` for each"},
	} {
		if len(group.names) > 0 {
			parts = append(parts, fmt.Sprintf(group.format, firstNames(group.names)))
		}
	}
	orphan := "`axle spoke remove " + spoke + " --orphan`"
	if unreachable {
		parts = append([]string{"the spoke is unreachable, so nothing is removed from it: if it is gone for good, run " + orphan}, parts...)
	} else {
		parts = append(parts, "to leave it all running there instead, run "+orphan)
	}
	return condition(keys.Drained, "", failure{reasonInUse, strings.Join(append(parts, "to keep the spoke, put its file back"), "; ")})
}

func firstNames(names sets.Set[string]) string {
	text := strings.Join(sets.List(names)[:min(len(names), maxNamed)], ", ")
	if more := len(names) - maxNamed; more > 0 {
		text += fmt.Sprintf(" and %d more", more)
	}
	return text
}
