package providerconfig

import (
	"cmp"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

// expectedCluster is which cluster a ProviderConfig stands for. A cluster's ID is the UID of its kube-system.
type expectedCluster struct {
	spoke string
	// recorded is the cluster that gets deliveries, and accepted one that a person allows in its place.
	recorded, accepted string
}

func expectedClusterOf(config *spokev1.ProviderConfig) expectedCluster {
	return expectedCluster{
		spoke:    config.Name,
		recorded: config.Annotations[spokev1.AnnotationRecordedCluster],
		accepted: strings.TrimSpace(config.Annotations[spokev1.AnnotationCluster]),
	}
}

// A decision says whether a cluster gets deliveries.
type decision int

const (
	deliver decision = iota
	recordFirst
	refuse
)

// decide takes the ID of the cluster that answers. It is empty for one that cannot be identified, which
// gets deliveries unchecked.
func (e expectedCluster) decide(found string) decision {
	switch {
	case found == "" || found == e.recorded:
		return deliver
	case found == e.accepted || (e.recorded == "" && e.accepted == ""):
		return recordFirst
	}
	return refuse
}

// mismatch says why nothing is delivered to the cluster that answers, if it is refused.
func (e expectedCluster) mismatch(found string) failure {
	if e.decide(found) != refuse {
		return failure{}
	}
	return failure{spokev1.ReasonClusterChanged, fmt.Sprintf("it leads to another cluster, whose kube-system has the UID %s and not %s, "+
		"so nothing is delivered or deleted there; if that is intended, run axle spoke accept %s, or set the annotation %s to %[1]s",
		found, cmp.Or(e.recorded, e.accepted), e.spoke, spokev1.AnnotationCluster)}
}

func identifiedCondition(expected expectedCluster, found string, pull bool) *metav1.Condition {
	if found != "" {
		return condition(spokev1.Identified, spokev1.ReasonExpectedCluster, expected.mismatch(found))
	}
	advice := "let the credentials get the namespace kube-system"
	if pull {
		advice = "upgrade the agent, and let it get the namespace kube-system"
	}
	return new(status.New(spokev1.Identified, metav1.ConditionUnknown, spokev1.ReasonCheckOff,
		"the check is off, so another cluster in this one's place would go unnoticed: "+advice))
}
