package providerconfig

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
)

// expectation is which cluster a ProviderConfig stands for, by the UID of its kube-system.
type expectation struct {
	spoke string
	// recorded is the cluster that gets deliveries, and named one that a person allows in its place.
	recorded, named string
}

func expectationOf(config *spokev1.ProviderConfig) expectation {
	return expectation{
		spoke:    config.Name,
		recorded: config.Annotations[spokev1.AnnotationRecordedCluster],
		named:    strings.TrimSpace(config.Annotations[spokev1.AnnotationCluster]),
	}
}

type verdict int

const (
	// deliver is also the verdict on a cluster that cannot be identified.
	deliver verdict = iota
	recordFirst
	refuse
)

// judge decides on the cluster that was found, which is empty if it cannot be identified.
func (e expectation) judge(found string) verdict {
	switch {
	case found == "" || found == e.recorded:
		return deliver
	case found == e.named || (e.recorded == "" && e.named == ""):
		return recordFirst
	}
	return refuse
}

// refusal says why nothing is delivered to the cluster that was found, if that is so.
func (e expectation) refusal(found string) fault {
	if e.judge(found) != refuse {
		return fault{}
	}
	return fault{spokev1.ReasonClusterChanged, fmt.Sprintf("it leads to another cluster, whose kube-system has the UID %s and not %s, "+
		"so nothing is delivered or deleted there; if that is intended, run axle spoke accept %s, or set the annotation %s to %[1]s",
		found, cmp.Or(e.recorded, e.named), e.spoke, spokev1.AnnotationCluster)}
}

// foundCluster returns the cluster that deliveries would go to, and whether there has been an answer.
func foundCluster(config *spokev1.ProviderConfig, hub observation, agent delivery.State) (id string, answered bool) {
	if config.Pull() {
		return agent.ClusterID, agent.Connected
	}
	return hub.clusterID, hub.connected
}

// identified returns the condition on the cluster that was found.
func (e expectation) identified(found string, pull bool) metav1.Condition {
	if f := e.refusal(found); f != (fault{}) {
		return status.New(spokev1.Identified, metav1.ConditionFalse, f.reason, f.message)
	}
	if found != "" {
		return status.New(spokev1.Identified, metav1.ConditionTrue, spokev1.ReasonExpectedCluster, "")
	}
	mend := "let the credentials get the namespace kube-system"
	if pull {
		mend = "upgrade the agent, and let it get the namespace kube-system"
	}
	return status.New(spokev1.Identified, metav1.ConditionUnknown, spokev1.ReasonCheckOff,
		"the check is off, so another cluster in this one's place would go unnoticed: "+mend)
}

// recordCluster writes down a cluster that may get deliveries, before it gets any.
func (p *provider) recordCluster(ctx context.Context, config *spokev1.ProviderConfig, found string) error {
	if expectationOf(config).judge(found) != recordFirst {
		return nil
	}
	before := config.DeepCopy()
	metav1.SetMetaDataAnnotation(&config.ObjectMeta, spokev1.AnnotationRecordedCluster, found)
	if err := p.h.Client.Patch(ctx, config, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("record the cluster of spoke %s: %w", config.Name, err)
	}
	return nil
}
