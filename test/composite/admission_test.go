package composite

import (
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	policyKind  = testenv.KindOf("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy")
	bindingKind = testenv.KindOf("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding")
)

// It shares its restart with no other test: it counts writes to the policies, and a new XRD changes those.
func TestPoliciesHoldWhileTheHubIsDownAndItsRestartWritesNone(t *testing.T) {
	s := newScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}")))
	claim := s.claim("")
	s.settled(claim)
	lone := s.apply(`---
{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: NAME},
  spec: {forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: NAME}}}}}`)
	env.Hub.WaitCondition(t, lone, "Ready", "True")
	used := s.apply("---\n{" + bucketType + ", metadata: {name: NAME}}")
	protection := s.protect(used)

	env.Axle.Stop(t)
	waitRefused(t, used, "it holds the books")
	env.Hub.Delete(t, protection)
	deleteWhenAllowed(t, used)

	// The test plays the garbage collector.
	collect := func(ref testenv.Ref, options ...client.UpdateOption) error {
		r := env.Hub.Get(t, ref)
		r.SetFinalizers(slices.DeleteFunc(r.GetFinalizers(), func(name string) bool { return name == metav1.FinalizerOrphanDependents }))
		return env.Hub.Client.Update(t.Context(), r.Unstructured, options...)
	}
	for _, ref := range []testenv.Ref{claim, lone} {
		env.Hub.Delete(t, ref, client.PropagationPolicy(metav1.DeletePropagationOrphan))
		testenv.Eventually(t, func() error {
			err := collect(ref, client.DryRunAll)
			return testenv.Expect(apierrors.IsForbidden(err), "taking the finalizer off %s got %v", ref, err)
		})
		env.Hub.Patch(t, ref, "metadata: {labels: {other: changes-pass}}")
		env.Hub.Patch(t, ref, "metadata: {finalizers: null}", client.DryRunAll)
	}

	before := env.Hub.Requests(t)
	env.Axle.Start(t)
	for _, ref := range []testenv.Ref{claim, lone} {
		testenv.Eventually(t, func() error { return collect(ref) })
		env.Hub.WaitGone(t, ref)
	}
	s.protect(s.apply("---\n{" + bucketType + ", metadata: {name: NAME-next}}")) // A Usage waits for the policies.
	if writes := env.Hub.Requests(t).Since(before).Of("validatingadmissionpolicies", "validatingadmissionpolicybindings").Writes(); writes.Total() > 0 {
		t.Errorf("the restart wrote %v", writes)
	}
}

func TestAHubRunsWithoutPoliciesAndKeepsThemOnceItMay(t *testing.T) {
	t.Parallel()
	c := env.StartCluster(t, sandbox.Spec{})
	account := c.ServiceAccount(t, "hub", `[{verbs: ["*"], resources: ["*"], apiGroups: ["", apps, events.k8s.io, apiextensions.k8s.io,
  apiextensions.crossplane.io, kubernetes.crossplane.io, pkg.crossplane.io, fleet.axle.dev, bitnami.com]}]`)
	hub := c.NewHub(t, "--kubeconfig="+env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, account)))
	hub.Start(t)
	hub.WaitLog(t, "Running without admission policies")
	protection := c.Apply(t, `{apiVersion: apiextensions.crossplane.io/v1beta1, kind: Usage, metadata: {name: default},
  spec: {reason: test, of: {apiVersion: v1, kind: Namespace, resourceRef: {name: default}}}}`)
	c.WaitCondition(t, protection, "Ready", "True", "NoAdmissionPolicy", "may not write")

	left := c.Apply(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
  metadata: {name: earlier.axle.dev, labels: {axle.dev/admission-policy: "true"}}, spec: {policyName: earlier, validationActions: [Deny]}}`)
	foreign := c.Apply(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding,
  metadata: {name: foreign}, spec: {policyName: foreign, validationActions: [Deny]}}`)
	c.ServiceAccount(t, "hub", `[{verbs: ["*"], resources: ["*"], apiGroups: ["*"]}]`)
	c.WaitCondition(t, protection, "Ready", "True", "Available")
	c.WaitGone(t, left)

	c.Delete(t, bindingKind.Named("usage.axle.dev"))
	c.WaitExists(t, bindingKind.Named("usage.axle.dev"))
	c.Patch(t, policyKind.Named("orphan.axle.dev"), "spec: {failurePolicy: Ignore}")
	c.WaitField(t, policyKind.Named("orphan.axle.dev"), "spec.failurePolicy", "Fail")

	hub.Stop(t)
	c.Kubectl(t, "delete", "validatingadmissionpolicybindings,validatingadmissionpolicies", "-l", "axle.dev/admission-policy").OK(t)
	if policies, bindings := c.List(t, policyKind, ""), c.List(t, bindingKind, ""); len(policies) > 0 || len(bindings) != 1 || bindings[0].Ref() != foreign {
		t.Errorf("the command for an uninstall leaves %v and %v", policies, bindings)
	}
}
