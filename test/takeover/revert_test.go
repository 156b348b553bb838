package takeover_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	authorizationv1 "k8s.io/api/authorization/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/cli/admin/takeover"
	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func hubMayRunPackages(t *testing.T) bool {
	return env.Hub.Allows(t, authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:axle-system:axle",
		ResourceAttributes: &authorizationv1.ResourceAttributes{Namespace: crossplaneNamespace, Verb: "patch", Group: "apps", Resource: "deployments"},
	})
}

// madeUnderAxle has what only a hub that has run leaves behind: a claim whose composite it made, an Object that
// refers to another, and one that says in the old spelling that it only observes.
const madeUnderAxle = `
{apiVersion: office.example.com/v1, kind: Memo, metadata: {name: dinner, namespace: dev, labels: {table: long}}, spec: {text: at eight}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: first},
  spec: {providerConfigRef: {name: office}, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default}}}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: Object, metadata: {name: second},
  spec: {providerConfigRef: {name: office}, managementPolicy: Observe, references: [{dependsOn: {name: first}}],
    forProvider: {manifest: {apiVersion: v1, kind: Namespace, metadata: {name: default}}}}}`

// stopped stands in for the charts: Crossplane's as a takeover leaves it, and the hub's.
const stopped = `
{apiVersion: apps/v1, kind: Deployment, metadata: {name: crossplane, namespace: crossplane-system, labels: {app: crossplane},
    annotations: {state.axle.dev/replicas-before-takeover: "2"}},
  spec: {replicas: 0, selector: {matchLabels: {app: crossplane}}, template: {metadata: {labels: {app: crossplane}}, spec: {containers: [{name: a, image: a}]}}}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: axle-hub, namespace: axle-system, labels: {app.kubernetes.io/name: axle-hub}},
  spec: {selector: {matchLabels: {app: hub}}, template: {metadata: {labels: {app: hub}}, spec: {containers: [{name: a, image: a}]}}}}`

func thereAndBack(t *testing.T, hub *testenv.Hub, claims []testenv.Ref) {
	made := env.Hub.ApplyAll(t, madeUnderAxle)
	for _, ref := range made {
		env.Hub.WaitCondition(t, ref, "Healthy", "True")
	}
	dinner, first, second := made[0], made[1], testenv.Object.Named("second")
	claims = append(slices.Clone(claims), dinner)
	before := identities(t, claims)
	hubDeployment := env.Hub.Apply(t, stopped)
	whatCrossplaneLacksStopsIt(t)

	hub.Stop(t)
	env.Run(t, "takeover", "--revert").OK(t)
	if report, _ := check(t, "--revert"); len(report.Steps) != 0 {
		t.Errorf("steps are left: %+v", report.Steps)
	}
	if got := fmt.Sprint(env.Hub.Get(t, crossplane).Int("spec.replicas"), env.Hub.Get(t, hubDeployment).Int("spec.replicas")); got != "2 0" {
		t.Errorf("Crossplane and the hub have %s replicas", got)
	}
	nothingOfTheHubsIsLeft(t, claims)
	if got, want := env.Hub.Get(t, first).GetFinalizers(), "kubernetes.crossplane.io/referred-by-object-"+string(env.Hub.Get(t, second).GetUID()); len(got) != 2 || !slices.Contains(got, want) {
		t.Errorf("the Object that is referred to has the finalizers %q, want its own and %s", got, want)
	}
	if got := env.Hub.Get(t, second).Str("spec.managementPolicies"); got != "[Observe]" {
		t.Errorf("provider-kubernetes would read the policies %q", got)
	}
	crossplaneCanRemoveFields(t, dinner)

	rewritten := restoreCrossplanesCRDs(t)
	env.Run(t, "takeover").OK(t)
	hub.Start(t)
	for _, crd := range rewritten {
		if strings.Contains(env.Hub.Get(t, crd).Str("spec.versions"), "crossplanesOwn") {
			t.Errorf("%s is still as Crossplane wrote it", crd)
		}
	}
	for _, claim := range claims {
		env.Hub.WaitCondition(t, claim, "Healthy", "True")
	}
	if diff := cmp.Diff(before, identities(t, claims)); diff != "" {
		t.Error(diff)
	}
	changeAndDelete(t, dinner)
	env.Hub.Delete(t, first)
	env.Hub.Delete(t, second)
	env.Hub.WaitGone(t, first)
}

// whatCrossplaneLacksStopsIt also applies what it needs.
func whatCrossplaneLacksStopsIt(t *testing.T) {
	added := env.Hub.ApplyAll(t, `
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: edge}, spec: {credentials: {source: Agent}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: elsewhere},
  spec: {credentials: {source: Environment, env: {name: SPOKE}}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: lax},
  spec: {providerConfigRef: {name: elsewhere}, drift: {policy: Report}, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap}}}}
---
{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: piped}, spec: {mode: Pipeline,
  compositeTypeRef: {apiVersion: other.example.com/v1, kind: XOther}, pipeline: [{step: a, functionRef: {name: function-auto-ready}}]}}`)
	env.Hub.WaitCondition(t, added[2], "Synced", "False")
	result := env.Run(t, "takeover", "--revert")
	const unreachable = "pass --spoke-context elsewhere=CONTEXT"
	for _, words := range []string{"no pull mode", unreachable, "does not have spec.drift", "a Function named function-auto-ready", "apply its Provider first"} {
		if !strings.Contains(result.Stdout, words) {
			t.Errorf("the report lacks %q:\n%s", words, result.Stdout)
		}
	}
	if replicas := env.Hub.Get(t, crossplane).Int("spec.replicas"); result.Code == 0 || replicas != 0 {
		t.Errorf("it exited with %d, and Crossplane has %d replicas", result.Code, replicas)
	}
	spoke := env.WriteFile(t, "kubeconfig", string(must(clientcmd.Write(sandbox.Kubeconfig("mine", env.Spoke("dev").Config())))))
	withContext := env.Hub.Command("axle", "takeover", "--revert", "--check", "--spoke-context", "elsewhere=mine")
	withContext.Env = []string{"KUBECONFIG=" + env.Hub.Kubeconfig + ":" + spoke}
	if got := withContext.Run(t).Stdout; strings.Contains(got, unreachable) || !strings.Contains(got, "on spoke elsewhere") {
		t.Errorf("with a context for the spoke, the report is:\n%s", got)
	}

	env.Hub.Patch(t, added[2], "spec: {deletionPolicy: Orphan}")
	for _, ref := range slices.Backward(added) {
		env.Hub.Delete(t, ref)
		env.Hub.WaitGone(t, ref)
	}
	env.Hub.Apply(t, `
{apiVersion: pkg.crossplane.io/v1, kind: Provider, metadata: {name: kubernetes}, spec: {package: "registry.example.com/provider-kubernetes:v1.2.1"}}
---
{apiVersion: pkg.crossplane.io/v1, kind: Function, metadata: {name: function-patch-and-transform}, spec: {package: "registry.example.com/function-patch-and-transform:v0.10.8"}}`)

	readOnly := env.Hub.ServiceAccount(t, "auditor", `[{apiGroups: ["*"], resources: ["*"], verbs: [get, list]}]`)
	testenv.Run(t, "takeover", "--revert", "--check", "--kubeconfig", env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, readOnly))).OK(t)
	if report, _ := check(t, "--revert"); slices.ContainsFunc(report.Findings, func(f takeover.Finding) bool { return f.Severity == takeover.Blocker }) {
		t.Errorf("the findings are %+v", report.Findings)
	}
}

func nothingOfTheHubsIsLeft(t *testing.T, claims []testenv.Ref) {
	all := slices.Concat(env.Hub.List(t, testenv.Object, ""), env.Spoke("dev").List(t, testenv.ConfigMap, ""))
	for _, claim := range claims {
		all = append(append(all, env.Hub.Get(t, claim)), env.Hub.List(t, testenv.KindOf(claim.Kind.APIVersion, "X"+claim.Kind.Kind), "")...)
	}
	for _, r := range all {
		if marks := fmt.Sprint(r.GetLabels(), r.GetAnnotations(), r.GetFinalizers(), r.GetManagedFields()); strings.Contains(marks, "axle.dev") {
			t.Errorf("%s has %s", r.Ref(), marks)
		}
		if conditions := r.Str("status.conditions"); strings.Contains(conditions, "type:Healthy") || strings.Contains(conditions, "type:Drifted") {
			t.Errorf("%s has the conditions %s", r.Ref(), conditions)
		}
	}
	for _, ref := range []testenv.Ref{testenv.Secret.In("default", "dev-kubeconfig"), providerKind.Named("disk")} {
		if finalizers := env.Hub.Get(t, ref).GetFinalizers(); len(finalizers) > 0 {
			t.Errorf("%s has the finalizers %q", ref, finalizers)
		}
	}
	if left := env.Hub.List(t, testenv.KindOf("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy"), ""); len(left) > 0 {
		t.Errorf("%d admission policies are left", len(left))
	}
	testenv.Eventually(t, func() error { return testenv.Expect(!hubMayRunPackages(t), "the hub may still run packages") })
}

// crossplaneCanRemoveFields makes, as dry runs, the applies that would follow the removal of a claim's text and label.
func crossplaneCanRemoveFields(t *testing.T, claim testenv.Ref) {
	apply := func(c *testenv.Cluster, manager, text string) testenv.Resource {
		r := testenv.Parse(t, text)[0]
		must(0, c.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(r.Unstructured), client.FieldOwner(manager), client.ForceOwnership, client.DryRunAll))
		return r
	}
	composite := apply(env.Hub, "apiextensions.crossplane.io/claim", fmt.Sprintf(`{apiVersion: office.example.com/v1, kind: XMemo, metadata: {name: %s},
  spec: {claimRef: {apiVersion: office.example.com/v1, kind: Memo, namespace: dev, name: dinner}}}`, env.Hub.Get(t, claim).Str("spec.resourceRef.name")))
	if composite.Str("spec.text") != "" || composite.GetLabels()["table"] != "" || composite.Len("spec.resourceRefs") != 1 || len(composite.GetFinalizers()) != 1 {
		t.Errorf("the composite would be:\n%s", composite)
	}
	delivered := apply(env.Spoke("dev"), "provider-kubernetes/"+composite.Str("spec.resourceRefs[0].name"),
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: dinner, namespace: default}, data: {from: office}}`)
	if got := delivered.Str("data"); got != "map[from:office]" {
		t.Errorf("the spoke would have %s", got)
	}
}

// restoreCrossplanesCRDs changes their schemas as Crossplane does when it starts, which leaves their annotations.
func restoreCrossplanesCRDs(t *testing.T) (changed []testenv.Ref) {
	for _, found := range env.Hub.List(t, testenv.CRD, "") {
		var crd extv1.CustomResourceDefinition
		if found.Decode(t, &crd); crd.Annotations["axle.dev/crd-revision"] != "" && strings.HasSuffix(crd.Spec.Group, "crossplane.io") {
			crd.Spec.Versions[0].Schema.OpenAPIV3Schema.Properties["crossplanesOwn"] = extv1.JSONSchemaProps{Type: "string"}
			must(0, env.Hub.Client.Update(t.Context(), &crd, client.FieldOwner("crossplane")))
			changed = append(changed, found.Ref())
		}
	}
	if len(changed) < 13 {
		t.Fatalf("only %d CRDs are Crossplane's", len(changed))
	}
	return changed
}
