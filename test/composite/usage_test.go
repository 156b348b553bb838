package composite

import (
	"testing"

	"github.com/axle-hub/axle/internal/testenv"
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
	return protection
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
	env.Hub.WaitGone(t, child.Ref())
}

func TestUsageHoldsBackAClaimsComposite(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(object("a", "{}")))
	claim := s.claim("")
	s.settled(claim)
	composite, child := s.compositeOf(claim), env.Hub.Get(t, s.object("a"))
	protection := s.protect(composite)

	env.Hub.Delete(t, claim)
	env.Hub.WaitCondition(t, composite, "Ready", "False", "Deleting", "it holds the books")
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
