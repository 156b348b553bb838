// Package takeover_test moves one cluster from Crossplane to Axle, step by step.
package takeover_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/cli/admin/takeover"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env testenv.Env

	objectsCRD     = testenv.CRD.Named("objects.kubernetes.crossplane.io")
	providerKind   = testenv.KindOf("pkg.crossplane.io/v1", "Provider")
	crossplane     = testenv.Deployment.In(crossplaneNamespace, "crossplane")
	diskDeployment = testenv.Deployment.In(crossplaneNamespace, "disk-0123456789ab")
	memo           = testenv.KindOf("office.example.com/v1", "Memo").In("dev", "lunch")
	noteKind       = testenv.KindOf("example.org/v1", "Note")
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{Spokes: []string{"dev"}, NoHub: true, HubControllers: true})
}

func TestTakeover(t *testing.T) {
	stageCrossplane(t)
	claims := []testenv.Ref{memo}
	t.Run("the state that a real Crossplane left is added", func(t *testing.T) {
		load(t, env.Hub, testenv.Shared(t, "compat/takeover/hub.yaml"))
		load(t, env.Spoke("dev"), testenv.Shared(t, "compat/takeover/spoke.yaml"))
		claims = append(claims, noteKind.In("dev", "alpha"), noteKind.In("dev", "beta"))
	})
	armWebhooks(t)
	env.Hub.WaitField(t, crossplane, "status.availableReplicas", 2)
	env.Hub.WaitField(t, diskDeployment, "status.availableReplicas", 1)
	before := identities(t, claims)
	hub := env.Hub.NewHub(t, "--spoke-grace=2s")

	step := func(name string, run func(*testing.T)) {
		if !t.Run(name, run) {
			t.FailNow()
		}
	}
	step("a check finds nothing in the way and writes nothing", func(t *testing.T) { checkIsCleanAndReadOnly(t, len(claims)) })
	step("obstacles are named and stop the takeover", obstaclesStopIt)
	step("it resumes after an interruption", resumes)
	step("Crossplane and provider-kubernetes can then be removed", removeCrossplane)
	hub.Start(t)
	step("claims are Ready with nothing renamed or recreated", func(t *testing.T) {
		for _, claim := range claims {
			env.Hub.WaitCondition(t, claim, "Healthy", "True") // Only Axle sets it.
			env.Hub.WaitCondition(t, claim, "Ready", "True")
		}
		if diff := cmp.Diff(before, identities(t, claims)); diff != "" {
			t.Error(diff)
		}
	})
	step("the other provider keeps its pods until it has to change", providerIsAdopted)
	step("the way back leaves what Crossplane expects, and a second takeover works", func(t *testing.T) { thereAndBack(t, hub, claims) })
	for _, claim := range claims {
		t.Run("a field leaves the spoke and deletion completes for "+claim.Name, func(t *testing.T) { changeAndDelete(t, claim) })
	}
	t.Run("a forced takeover leaves alone what the hub cannot serve", func(t *testing.T) { forceLeavesUnservedAlone(t, hub) })
}

// identities maps the claims' descendants, on both clusters, to their UIDs.
func identities(t *testing.T, claims []testenv.Ref) map[string]string {
	all := env.Hub.List(t, testenv.Object, "")
	for _, claim := range claims {
		all = append(all, env.Hub.List(t, testenv.KindOf(claim.Kind.APIVersion, "X"+claim.Kind.Kind), "")...)
		all = append(all, env.Spoke("dev").Get(t, testenv.ConfigMap.In("default", claim.Name)))
	}
	uids := map[string]string{}
	for _, r := range all {
		uids[r.Ref().String()] = string(r.GetUID())
	}
	return uids
}

func check(t *testing.T, flags ...string) (report takeover.Report, code int) {
	t.Helper()
	result := env.Run(t, append([]string{"takeover", "--check", "-o", "json"}, flags...)...)
	if err := json.Unmarshal([]byte(result.Stdout), &report); err != nil {
		t.Fatalf("%v\n%s%s", err, result.Stdout, result.Stderr)
	}
	return report, result.Code
}

func checkIsCleanAndReadOnly(t *testing.T, composites int) {
	readOnly := env.Hub.ServiceAccount(t, "auditor", `[{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]`)
	text := testenv.Run(t, "takeover", "--check", "--kubeconfig", env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, readOnly))).OK(t)
	if !strings.Contains(text, "stop Deployment crossplane-system/crossplane") {
		t.Errorf("the report does not say what a takeover would do:\n%s", text)
	}
	report, _ := check(t)
	if len(report.Findings) != 0 || len(report.Composites) != composites ||
		slices.ContainsFunc(report.Composites, func(c takeover.Comparison) bool { return c.Verdict != takeover.Same }) {
		t.Errorf("want %d composites that render the same and no findings, got %+v", composites, report)
	}
}

func obstaclesStopIt(t *testing.T) {
	added := env.Hub.ApplyAll(t, `
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: upbound},
  spec: {credentials: {source: InjectedIdentity}, identity: {type: UpboundTokens, source: InjectedIdentity}}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: operations.ops.crossplane.io},
  spec: {group: ops.crossplane.io, scope: Cluster, names: {kind: Operation, plural: operations},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: ops.crossplane.io/v1alpha1, kind: Operation, metadata: {name: nightly}}`)
	composite := testenv.KindOf("office.example.com/v1", "XMemo").Named("lunch-x7k2p")
	env.Hub.Patch(t, composite, "spec: {text: s3cret}", client.FieldOwner("crossplane"))

	result := env.Run(t, "takeover")
	for _, words := range []string{"UpboundTokens", "Operation nightly", "would change Object lunch-x7k2p-9qz4m: spec.forProvider.manifest.data.text"} {
		if !strings.Contains(result.Stdout, words) {
			t.Errorf("the report lacks %q:\n%s", words, result.Stdout)
		}
	}
	if _, code := check(t); code == 0 || result.Code == 0 || strings.Contains(result.Stdout, "s3cret") {
		t.Errorf("exit codes %d and %d, want failures that show no value:\n%s", code, result.Code, result.Stdout)
	}
	if replicas := env.Hub.Get(t, crossplane).Int("spec.replicas"); replicas != 2 {
		t.Errorf("Crossplane was scaled to %d", replicas)
	}

	env.Hub.Patch(t, composite, "spec: {text: at noon}", client.FieldOwner("crossplane"))
	env.Hub.Delete(t, added[0])
	env.Hub.Delete(t, added[2])
}

func resumes(t *testing.T) {
	// These rights run out when Crossplane has stopped and its admission webhook is gone.
	partial := env.Hub.ServiceAccount(t, "partial", `[{apiGroups: ["*"], resources: ["*"], verbs: [get, list]},
  {apiGroups: [apps, admissionregistration.k8s.io], resources: ["*"], verbs: [patch, delete]}]`)
	first := testenv.Run(t, "takeover", "--kubeconfig", env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, partial)))
	if first.Code == 0 || !strings.Contains(first.Stderr, "conversion webhook") {
		t.Fatalf("want a failure at the conversion webhook, got %+v", first)
	}
	env.Run(t, "takeover").OK(t)
	if report, _ := check(t); len(report.Steps) != 0 {
		t.Errorf("steps are left: %+v", report.Steps)
	}
	if got := env.Hub.Get(t, crossplane).Str("metadata.annotations[state.axle.dev/replicas-before-takeover]"); got != "2" {
		t.Errorf("Crossplane's size is recorded as %q", got)
	}
	for _, crd := range env.Hub.List(t, testenv.CRD, "") {
		if len(crd.GetOwnerReferences()) > 0 || crd.Str("spec.conversion.strategy") != "None" {
			t.Errorf("%s is still tied to Crossplane", crd.Ref())
		}
	}

	testenv.Eventually(t, func() error {
		return testenv.Expect(hubMayRunPackages(t), "the chart's hub may not write Deployments where the providers run")
	})
	// Before the hub has ever run, an Object that is only to be observed must stay so.
	observed := env.Hub.Apply(t, `{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: Object, metadata: {name: observed},
  spec: {managementPolicy: Observe, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap}}}}`)
	if got := env.Hub.Get(t, testenv.Object.Named("observed")).Str("spec.managementPolicy"); got != "Observe" {
		t.Errorf("its managementPolicy became %q", got)
	}
	env.Hub.Delete(t, observed)
}

func removeCrossplane(t *testing.T) {
	env.Hub.Delete(t, crossplane)
	env.Hub.Delete(t, testenv.Secret.In(crossplaneNamespace, "crossplane-root-ca"))
	// As Crossplane would, so that the garbage collector has its chance at the CRD.
	revision := testenv.KindOf("pkg.crossplane.io/v1", "ProviderRevision").Named("kubernetes-0123456789ab")
	env.Hub.Patch(t, revision, "metadata: {finalizers: null}")
	env.Hub.Delete(t, providerKind.Named("kubernetes"), client.PropagationPolicy(metav1.DeletePropagationForeground))
	env.Hub.WaitGone(t, providerKind.Named("kubernetes"))
	if env.Hub.Get(t, objectsCRD).GetDeletionTimestamp() != nil {
		t.Error("the CRD of Objects went with the provider")
	}
}

func providerIsAdopted(t *testing.T) {
	env.Hub.WaitCondition(t, providerKind.Named("disk"), "Installed", "True")
	env.Hub.WaitCondition(t, providerKind.Named("disk"), "Healthy", "True")
	if all := env.Hub.List(t, testenv.KindOf("apps/v1", "ReplicaSet"), "pkg.crossplane.io/provider=provider-disk"); len(all) != 1 {
		t.Fatalf("the provider has had %d ReplicaSets", len(all))
	}
	revision := env.Hub.Get(t, testenv.KindOf("pkg.crossplane.io/v1", "ProviderRevision").Named(diskDeployment.Name))
	if revision.Str("spec.tlsServerSecretName") == "" {
		t.Error("the revision lost a field that Crossplane needs on the way back")
	}

	uid := env.Hub.Get(t, diskDeployment).GetUID()
	env.Hub.Patch(t, testenv.KindOf("pkg.crossplane.io/v1beta1", "DeploymentRuntimeConfig").Named("disk"), "spec: {deploymentTemplate: null}")
	if changed := env.Hub.WaitField(t, diskDeployment, "spec.template.spec.containers[0].args", ""); changed.GetUID() != uid {
		t.Error("the Deployment was recreated")
	}
}

func changeAndDelete(t *testing.T, claim testenv.Ref) {
	dev, delivered := env.Spoke("dev"), testenv.ConfigMap.In("default", claim.Name)
	env.Hub.Patch(t, claim, "spec: {text: null}")
	dev.WaitField(t, delivered, "data.text", "")

	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, claim)
	dev.WaitGone(t, delivered)
	testenv.Eventually(t, func() error {
		left := env.Hub.List(t, testenv.Object, "crossplane.io/claim-name="+claim.Name)
		return testenv.Expect(len(left) == 0, "%d Objects are left", len(left))
	})
}
