package composite

import (
	"slices"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const bucketType = "apiVersion: cloud.test.axle.dev/v1, kind: Bucket"

func (s scene) protect(ref testenv.Ref) testenv.Ref {
	s.Helper()
	protection := s.apply(`
apiVersion: apiextensions.crossplane.io/v1beta1
kind: Usage
metadata: {name: NAME}
spec:
  of: {apiVersion: ` + ref.Kind.APIVersion + `, kind: ` + ref.Kind.Kind + `, resourceRef: {name: ` + ref.Name + `}}
  reason: it holds the books`)
	env.Hub.WaitCondition(s, protection, "Ready", "True")
	waitRefused(s.T, ref, "Usage "+s.name, "it holds the books")
	return protection
}

// waitRefused waits until the API server would refuse to delete the resource, with these words.
func waitRefused(t *testing.T, ref testenv.Ref, words ...string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		err := env.Hub.Client.Delete(t.Context(), env.Hub.Get(t, ref).Unstructured, client.DryRunAll)
		refused := apierrors.IsForbidden(err) && !slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(err.Error(), w) })
		return testenv.Expect(refused, "the deletion of %s got %v, want a refusal with %q", ref, err, words)
	})
}

// replay gives the scene's Usage replayDeletion.
func (s scene) replay() {
	s.Helper()
	env.Hub.Patch(s, usage.Named(s.name), "spec: {replayDeletion: true}")
}

// deleteWhenAllowed waits for the API server to see a change of the Usages.
func deleteWhenAllowed(t *testing.T, ref testenv.Ref) (warnings string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		result := env.Hub.Kubectl(t, "delete", ref.Kind.Kind, ref.Name, "--wait=false")
		warnings = result.Stderr
		return testenv.Expect(result.Code == 0, "%s", result.Stderr)
	})
	return warnings
}

func TestUsageHoldsBackPruning(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}"), when("$spec.more", resource("b", bucket, "{forProvider: {}}"))))
	composite := s.composite("more: true")
	child := env.Hub.WaitExists(t, s.bucket("b"))
	protection := s.protect(child.Ref())

	s.composite("")
	env.Hub.WaitCondition(t, composite, "Synced", "False", "is in use", "it holds the books")
	s.untouched(child)
	env.Hub.Delete(t, protection)
	// A bucket holds data, and so waits for a person too.
	var record string
	env.Hub.Wait(t, child.Ref(), func(got testenv.Resource) error {
		record = got.GetAnnotations()["state.axle.dev/retained"]
		return testenv.Expect(record != "", "it is not retained")
	})
	env.Hub.Patch(t, testenv.KindOf("fleet.axle.dev/v1alpha1", "RetainedResource").Named(record), "spec: {action: Delete}")
	env.Hub.WaitGone(t, child.Ref())
}

func TestUsageHoldsBackAClaimsComposite(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}")))
	claim := s.claim("")
	s.settled(claim)
	composite, child := env.Hub.Get(t, s.compositeOf(claim)), env.Hub.Get(t, s.object("a"))
	protection := s.protect(composite.Ref())

	env.Hub.Delete(t, claim)
	env.Hub.WaitCondition(t, claim, "Synced", "False", "is in use", "it holds the books")
	s.untouched(composite)
	s.untouched(child)
	env.Hub.Delete(t, protection)
	env.Hub.WaitGone(t, s.delivered("a"))
}

func TestComposedUsageOrdersDeletion(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}"), resource("b", bucket, "{forProvider: {}}"), resource("u", usage, `{
  of: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, resourceSelector: {matchControllerRef: true}},
  by: {`+bucketType+`, resourceSelector: {matchControllerRef: true}}}`)))
	composite := s.composite("")
	resolved := env.Hub.WaitCondition(t, usage.Named(s.name+"-u"), "Ready", "True")
	if got, want := resolved.GetAnnotations()["crossplane.io/usage-details"], "Bucket/"+s.name+"-b uses Object/"+s.name+"-a"; got != want {
		t.Errorf("the details are %q, want %q", got, want)
	}
	used := env.Hub.Get(t, s.object("a"))
	env.Hub.Patch(t, s.bucket("b"), "metadata: {finalizers: [test.axle.dev/provider]}")

	env.Hub.Delete(t, composite)
	env.Hub.WaitCondition(t, composite, "Ready", "False", "Deleting", "is in use")
	s.untouched(used)
	env.Hub.Patch(t, s.bucket("b"), "metadata: {finalizers: null}")
	env.Hub.WaitGone(t, composite)
	env.Hub.WaitGone(t, s.delivered("a"))
}

func TestUsageEndsWithItsUserButWaitsForOneNotYetThere(t *testing.T) {
	s := parallelScene(t)
	s.apply("---\n{" + bucketType + ", metadata: {name: NAME-used}}")
	protection := s.apply(`
apiVersion: apiextensions.crossplane.io/v1alpha1
kind: Usage
metadata: {name: NAME}
spec:
  of: {` + bucketType + `, resourceRef: {name: NAME-used}}
  by: {` + bucketType + `, resourceRef: {name: NAME-user}}`)
	env.Hub.WaitCondition(t, protection, "Ready", "False", "spec.by")
	user := s.apply("---\n{" + bucketType + ", metadata: {name: NAME-user}}")
	env.Hub.WaitCondition(t, protection, "Ready", "True")
	env.Hub.Delete(t, user)
	env.Hub.WaitGone(t, protection)
}

func TestUsageHoldsAgainstKubectlAndOnlyForWhatItNames(t *testing.T) {
	s := parallelScene(t)
	used := s.apply("---\n{" + bucketType + ", metadata: {name: NAME, labels: {scene: NAME}}}")
	namesake := s.apply("---\n{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: NAME}}")
	other := s.apply("---\n{" + bucketType + ", metadata: {name: NAME-other}}")
	protection := s.protect(used)

	for _, args := range [][]string{
		{"delete", "bucket", s.name},
		{"delete", "--raw", "/apis/cloud.test.axle.dev/v1/buckets?labelSelector=scene%3D" + s.name},
	} {
		if result := env.Hub.Kubectl(t, args...); result.Code == 0 || !strings.Contains(result.Stderr, "Usage "+s.name) {
			t.Errorf("kubectl %v: %+v", args, result)
		}
	}
	env.Hub.Delete(t, namesake)
	env.Hub.Delete(t, other)

	env.Hub.Patch(t, protection, "spec: {of: {apiVersion: v1, kind: Namespace}, reason: \"two\\nlines\"}")
	waitRefused(t, testenv.Namespace.Named(s.name), "two lines")
	deleteWhenAllowed(t, used)
	env.Hub.Patch(t, protection, "spec: {reason: null, by: {"+bucketType+", resourceRef: {name: reader}}}")
	waitRefused(t, testenv.Namespace.Named(s.name), "Bucket reader uses it")
}

func TestReplayDeletionLetsADeletedCompositeWaitForTheUsage(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}")))
	composite := s.composite("")
	env.Hub.WaitCondition(t, composite, "Ready", "True")
	child, protection := env.Hub.Get(t, s.object("a")), s.protect(composite)
	s.replay()

	if warnings := deleteWhenAllowed(t, composite); !strings.Contains(warnings, "Usage "+s.name) {
		t.Errorf("kubectl warns %q", warnings)
	}
	env.Hub.WaitCondition(t, composite, "Ready", "False", "Deleting", "it holds the books")
	s.untouched(child)
	env.Hub.Delete(t, protection)
	env.Hub.WaitGone(t, s.delivered("a"))
}

func TestReplayDeletionLeavesTheGarbageCollectorNoPart(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}")))
	composite := s.composite("")
	env.Hub.WaitCondition(t, composite, "Ready", "True")
	s.protect(composite)
	s.replay()
	try := func(options ...client.DeleteOption) error {
		return env.Hub.Client.Delete(t.Context(), env.Hub.Get(t, composite).Unstructured, append(options, client.DryRunAll)...)
	}
	testenv.Eventually(t, func() error { return try() })
	for _, policy := range []client.PropagationPolicy{"Foreground", "Orphan"} {
		if err := try(policy); !apierrors.IsForbidden(err) {
			t.Errorf("a deletion with %s got %v", policy, err)
		}
	}
}

func TestReplayDeletionDeletesAnotherKindOnlyIfThatWasAskedFor(t *testing.T) {
	const attempt = "usage.crossplane.io/deletion-attempt-with-policy"
	s := parallelScene(t)
	used := env.Hub.Get(t, s.apply("---\n{"+bucketType+", metadata: {name: NAME}}"))
	protectAndRelease := func() {
		protection := s.protect(used.Ref())
		s.replay()
		waitRefused(t, used.Ref(), attempt)
		env.Hub.Delete(t, protection)
		env.Hub.WaitGone(t, protection)
	}
	protectAndRelease()
	s.protect(used.Ref())
	s.untouched(used)

	env.Hub.Patch(t, used.Ref(), "metadata: {annotations: {"+attempt+": Background}}")
	protectAndRelease()
	env.Hub.WaitGone(t, used.Ref())
}
