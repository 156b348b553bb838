package spoke_test

import (
	"strings"
	"testing"
	"time"

	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

const recordedCluster = "metadata.annotations[" + spokev1.AnnotationRecordedCluster + "]"

func identityOf(t *testing.T, c *testenv.Cluster) string {
	t.Helper()
	return string(c.WaitExists(t, testenv.Namespace.Named("kube-system")).GetUID())
}

// The hub's own cluster plays the other one.
func TestARepointedKubeconfigDeliversAndDeletesNothing(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	config := env.Register(t, name, dev)
	object, resource := deliver(t, name, "dev's")
	if got := env.Hub.Get(t, config).Str(recordedCluster); got != identityOf(t, dev) {
		t.Fatalf("something was delivered while the recorded cluster is %q", got)
	}
	own := env.Hub.Get(t, env.Hub.Applyf(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {value: own}}", name))

	env.Register(t, name, env.Hub)
	env.Hub.WaitCondition(t, config, spokev1.Identified, "False", spokev1.ReasonClusterChanged, identityOf(t, env.Hub), "axle spoke accept "+name)
	env.Hub.WaitCondition(t, config, keys.Reachable, "False", spokev1.ReasonClusterChanged)
	env.Hub.Delete(t, object)
	env.Hub.WaitCondition(t, object, keys.Synced, "False", "another cluster")

	env.Register(t, name, dev)
	env.Hub.WaitCondition(t, config, spokev1.Identified, "True")
	env.Hub.WaitGone(t, object)
	dev.WaitGone(t, resource)
	if got := env.Hub.Get(t, resource); got.GetResourceVersion() != own.GetResourceVersion() {
		t.Errorf("the other cluster's ConfigMap was written:\n%s", got)
	}
}

func TestAnAnnotationNamesTheClusterThatASpokeMayBe(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	config := applyConfig(t, name, "credentials: {"+inSecret(name)+"}")
	allow := func(c *testenv.Cluster) {
		env.Hub.Patch(t, config, "metadata: {annotations: {"+spokev1.AnnotationCluster+": '"+identityOf(t, c)+"'}}")
	}
	allow(dev)
	env.Register(t, name, env.Hub)
	env.Hub.WaitCondition(t, config, spokev1.Identified, "False", identityOf(t, dev))
	env.Register(t, name, dev)
	_, resource := deliver(t, name, "1")

	env.Register(t, name, env.Hub)
	env.Hub.WaitCondition(t, config, spokev1.Identified, "False")
	allow(env.Hub)
	env.Hub.WaitExists(t, resource)
	env.Hub.WaitField(t, config, recordedCluster, identityOf(t, env.Hub))
	dev.Get(t, resource)
}

func TestAWipedClusterAtTheSameAddressWaitsToBeAccepted(t *testing.T) {
	t.Parallel()
	name, cluster := testenv.Name(t), env.StartCluster(t, sandbox.Spec{})
	config := env.Register(t, name, cluster)
	object, resource := applyObject(t, name, name, "1")
	env.Hub.WaitCondition(t, object, keys.Ready, "True")

	must(t, cluster.Wipe(t.Context()))
	env.Hub.WaitCondition(t, config, spokev1.Identified, "False", identityOf(t, cluster))
	applyObject(t, name, name, "2")
	env.Hub.WaitCondition(t, object, keys.Synced, "False", "another cluster")
	if cluster.Exists(t, resource) {
		t.Error("the resource was delivered to the new cluster")
	}
	if out := env.Run(t, "spoke", "accept", name).OK(t); !strings.Contains(out, "is now cluster "+identityOf(t, cluster)) {
		t.Errorf("the command says %q", out)
	}
	cluster.WaitField(t, resource, "data.value", "2")
	env.Hub.WaitCondition(t, config, keys.Reachable, "True")
}

func TestCredentialsThatMayNotReadKubeSystemWorkUnchecked(t *testing.T) {
	t.Parallel()
	const configMaps = `{apiGroups: [""], resources: [configmaps], verbs: ["*"]}`
	name := testenv.Name(t)
	config := env.RegisterConfig(t, name, dev.ServiceAccount(t, name, "["+configMaps+"]"))
	deliver(t, name, "1")
	env.Hub.WaitCondition(t, config, spokev1.Identified, "Unknown", spokev1.ReasonCheckOff, "kube-system")
	if result := env.Run(t, "spoke", "accept", name); result.Code == 0 || !strings.Contains(result.Stderr, "identified no cluster") {
		t.Errorf("accepting an unknown cluster: %+v", result)
	}

	env.RegisterConfig(t, name, dev.ServiceAccount(t, name+"-lists", "["+configMaps+`, {apiGroups: [""], resources: [namespaces], verbs: [list]}]`))
	env.Hub.WaitField(t, config, recordedCluster, identityOf(t, dev))

	env.RegisterConfig(t, name, dev.ServiceAccount(t, name, "["+configMaps+"]"))
	env.Hub.WaitCondition(t, config, spokev1.Identified, "Unknown")
	deliver(t, name, "2")
}

// It is not parallel: with the hub stopped, the test can give Objects a condition of its choice.
func TestReclaimOpensTenMinutesAndNamesTheObjectsThatWait(t *testing.T) {
	env.Axle.Stop(t)
	defer env.Axle.Start(t)
	name := testenv.Name(t)
	config := env.Register(t, name, dev)
	for object, tc := range map[string]struct{ spoke, reason string }{
		"held": {name, keys.ReasonHeldByAnotherHub}, "failing": {name, keys.ReasonReconcileError}, "elsewhere": {"other", keys.ReasonHeldByAnotherHub},
	} {
		ref, _ := applyObject(t, tc.spoke, name+"-"+object, "1")
		defer env.Hub.Delete(t, ref)
		env.Hub.PatchStatus(t, ref, `status: {conditions: [{type: Synced, status: "False", message: "", reason: `+tc.reason+`, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`)
	}

	began := time.Now().Truncate(time.Second)
	if out := env.Run(t, "spoke", "reclaim", name).OK(t); !strings.Contains(out, "Objects waiting: 1\nObject "+name+"-held ") {
		t.Errorf("the command says %q", out)
	}
	until, err := time.Parse(time.RFC3339, env.Hub.Get(t, config).GetAnnotations()[keys.AnnotationReclaimUntil])
	must(t, err)
	if from := until.Add(-10 * time.Minute); from.Before(began) || from.After(time.Now()) {
		t.Errorf("at %s it reclaims until %s", began, until)
	}
	if result := env.Run(t, "spoke", "reclaim", name+"-unknown"); result.Code == 0 {
		t.Errorf("an unknown spoke: %+v", result)
	}
}
