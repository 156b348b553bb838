package providerconfig

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
)

const (
	pushSpec = "credentials: {source: InjectedIdentity}"
	pullSpec = "credentials: {source: Agent}"
)

var (
	noon = metav1.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

	working      = connectionState{connected: true, upToDate: true, clusterID: "a", version: "v1.37.0"}
	trustedAgent = delivery.Agent{Connected: true, Trusted: true, ClusterID: "a", Cluster: &clusterinfo.Info{Version: "v1.37.0"}}
	otherAgent   = delivery.Agent{Connected: true, ClusterID: "b"}
	invalid      = failure{reasonInvalidCredentials, "not a kubeconfig"}
	noAnswer     = failure{reasonUnreachable, "no answer"}
)

// configWith returns the ProviderConfig "edge", which has recorded the cluster "a".
func configWith(t *testing.T, spec string) *spokev1.ProviderConfig {
	t.Helper()
	config := &spokev1.ProviderConfig{}
	if err := yaml.UnmarshalStrict([]byte("spec: {"+spec+"}"), config); err != nil {
		t.Fatal(err)
	}
	config.Name, config.Generation, config.Annotations = "edge", 3, map[string]string{spokev1.AnnotationRecordedCluster: "a"}
	return config
}

func TestConditionsSayWhatIsKnownOfASpoke(t *testing.T) {
	const unknown = ""
	for name, tc := range map[string]struct {
		spec  string
		hub   connectionState
		agent delivery.Agent
		// Each is the start of "STATUS REASON MESSAGE".
		identified, reachable, agentConnected, synced string
	}{
		"push, connecting": {spec: pushSpec, agentConnected: "False NotConnected"},
		"push, working": {pushSpec, working, trustedAgent,
			"True ExpectedCluster", "True Available", "True Connected", "True ReconcileSuccess"},
		"push, credentials that never worked": {pushSpec, connectionState{specFailure: invalid}, delivery.Agent{},
			unknown, "False InvalidCredentials not a kubeconfig", "False NotConnected", "False InvalidCredentials not a kubeconfig"},
		"push, bad new credentials": {pushSpec, connectionState{connected: true, clusterID: "a", specFailure: invalid}, delivery.Agent{},
			"True", "True", "False", "False InvalidCredentials the previous credentials stay in use: not a kubeconfig"},
		"push, no answer": {pushSpec, connectionState{connected: true, upToDate: true, clusterID: "a", probeFailure: noAnswer}, delivery.Agent{},
			"True", "False Unreachable no answer", "False", "True"},
		"push, no answer and bad new credentials": {pushSpec, connectionState{connected: true, specFailure: invalid, probeFailure: noAnswer}, delivery.Agent{},
			"Unknown", "False InvalidCredentials", "False", "False InvalidCredentials"},
		"push, a cluster that cannot be identified": {pushSpec, connectionState{connected: true, upToDate: true}, delivery.Agent{},
			"Unknown CheckOff", "True", "False", "True"},
		"push, an agent on another cluster": {pushSpec, working, otherAgent,
			"True", "True", "False AgentOnAnotherCluster", "True"},
		"pull, within the grace period": {spec: pullSpec, agentConnected: "False NotConnected", synced: "True"},
		"pull, working": {pullSpec, connectionState{}, trustedAgent,
			"True", "True Available", "True", "True"},
		"pull, the agent is missing": {pullSpec, connectionState{}, delivery.Agent{Missing: true},
			unknown, "False AgentNotConnected", "False NotConnected", "True"},
		"pull, the agent is cut off": {pullSpec, connectionState{}, delivery.Agent{Connected: true, Trusted: true, Cluster: &clusterinfo.Info{Unreachable: "refused"}},
			"Unknown CheckOff", "False Unreachable the agent cannot reach its API server: refused", "True", "True"},
		"pull, an agent on another cluster": {pullSpec, connectionState{}, otherAgent,
			"False ClusterChanged", "False ClusterChanged", "True", "True"},
	} {
		t.Run(name, func(t *testing.T) {
			got := statusFor(snapshot{config: configWith(t, tc.spec), hub: tc.hub, agent: tc.agent}, noon)
			for conditionType, want := range map[string]string{
				spokev1.Identified: tc.identified, keys.Reachable: tc.reachable, keys.AgentConnected: tc.agentConnected, keys.Synced: tc.synced,
			} {
				expectCondition(t, got, conditionType, want)
			}
		})
	}
}

// expectCondition takes the start of "STATUS REASON MESSAGE", or "" for no condition.
func expectCondition(t *testing.T, s spokev1.ProviderConfigStatus, conditionType, want string) {
	t.Helper()
	got := ""
	if c := meta.FindStatusCondition(s.Conditions, conditionType); c != nil {
		if got = strings.Join([]string{string(c.Status), c.Reason, c.Message}, " "); c.ObservedGeneration != 3 {
			t.Errorf("%s has observed generation %d", conditionType, c.ObservedGeneration)
		}
	}
	if !strings.HasPrefix(got, want) || (got == "") != (want == "") {
		t.Errorf("%s is %q, want %q", conditionType, got, want)
	}
}

func TestARestartChangesNoStatus(t *testing.T) {
	for _, before := range []snapshot{
		{config: configWith(t, pushSpec), hub: working, agent: trustedAgent},
		{config: configWith(t, pullSpec), agent: trustedAgent},
	} {
		before.config.Status = statusFor(before, noon)
		for _, after := range []snapshot{{config: before.config}, before} {
			if diff := cmp.Diff(before.config.Status, statusFor(after, metav1.NewTime(noon.Add(time.Hour)))); diff != "" {
				t.Error(diff)
			}
		}
	}
}

func TestVersionAndCapacityComeOnlyFromTheExpectedCluster(t *testing.T) {
	info := func(version string) *clusterinfo.Info {
		return &clusterinfo.Info{Version: version, Capacity: corev1.ResourceList{corev1.ResourcePods: resource.MustParse("1")}}
	}
	for name, tc := range map[string]struct {
		cluster    string
		hub, agent *clusterinfo.Info
		version    string
		capacity   bool
	}{
		"from the probe alone":              {cluster: "a", version: "probed"},
		"from the hub's watch":              {cluster: "a", hub: info("hub"), version: "hub", capacity: true},
		"from the agent first":              {cluster: "a", hub: info("hub"), agent: info("agent"), version: "agent", capacity: true},
		"not from an agent that is cut off": {cluster: "a", agent: &clusterinfo.Info{Unreachable: "refused"}, version: "probed"},
		"not from another cluster":          {cluster: "b", hub: info("hub")},
	} {
		got := statusFor(snapshot{
			config: configWith(t, pushSpec), agent: delivery.Agent{Cluster: tc.agent},
			hub: connectionState{connected: true, clusterID: tc.cluster, version: "probed", clusterInfo: tc.hub},
		}, noon)
		if got.Version != tc.version || (got.Capacity != nil) != tc.capacity || got.Cluster != tc.cluster {
			t.Errorf("%s: got %q and %v on %q", name, got.Version, got.Capacity, got.Cluster)
		}
	}
}

func TestADeletedSpokeSaysThatItIsInUse(t *testing.T) {
	config := configWith(t, pushSpec)
	config.DeletionTimestamp = &noon
	expectCondition(t, statusFor(snapshot{config: config, hub: working}, noon), keys.Synced, "False InUse the deletion waits")
}

func TestOnlyASpokeThatASourcePrunesHasTheConditionDrained(t *testing.T) {
	config := configWith(t, pushSpec)
	config.Annotations[keys.AnnotationPrunedBy] = "fleet"
	expectCondition(t, statusFor(snapshot{config: config}, noon), keys.Drained, "True Drained")

	config.Status = statusFor(snapshot{config: config, hub: connectionState{specFailure: noAnswer}, dependents: dependents{objects: sets.New("o")}}, noon)
	expectCondition(t, config.Status, keys.Drained, "False InUse the spoke is unreachable")

	delete(config.Annotations, keys.AnnotationPrunedBy)
	expectCondition(t, statusFor(snapshot{config: config}, noon), keys.Drained, "")
}

func TestDrainedSaysWhatIsWaitedFor(t *testing.T) {
	if c := drainedCondition("edge", dependents{}, true); c.Status != metav1.ConditionTrue {
		t.Errorf("a spoke that nothing needs is not drained: %s", c.Message)
	}
	for want, c := range map[string]*metav1.Condition{
		"waiting for claims to leave (n/a, n/b, n/c and 2 more)":          drainedCondition("edge", dependents{claims: sets.New("n/e", "n/d", "n/c", "n/b", "n/a")}, false),
		"running there instead, run `axle spoke remove edge --orphan`":    drainedCondition("edge", dependents{objects: sets.New("o")}, false),
		"retained data (r): run `axle retained delete`":                   drainedCondition("edge", dependents{retained: sets.New("r")}, false),
		"if it is gone for good, run `axle spoke remove edge --orphan`; ": drainedCondition("edge", dependents{retained: sets.New("r")}, true),
	} {
		if c.Status != metav1.ConditionFalse || !strings.Contains(c.Message, want) {
			t.Errorf("Drained is %s (%s), want %q in it", c.Status, c.Message, want)
		}
	}
}
