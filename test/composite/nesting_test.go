package composite

import (
	"fmt"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestRootCauseAndDriftReachTheClaimThroughNesting(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(resource("part", xpart, `{compositionRef: {name: NAME-part}, key: "{{ $spec.key }}"}`)))
	s.composition("NAME-part", xpart, pipeline(resource("a", testenv.Object,
		`{drift: {policy: Report}, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: NAME, name: a}, data: {"{{ $spec.key }}": wanted}}}}`)))
	claim := s.claim("key: not valid")
	env.Hub.WaitCondition(t, claim, "Healthy", "False", "default", "ConfigMap", "a valid config key")

	s.claim("key: valid")
	s.settled(claim)
	env.Hub.WaitCondition(t, claim, "Drifted", "False")
	if root := env.Hub.Get(t, s.object("a")).GetLabels()["crossplane.io/composite"]; root != s.compositeOf(claim).Name {
		t.Errorf("the Object is labelled with %s, not the outermost composite", root)
	}
	env.Hub.Patch(t, s.delivered("a"), "data: {valid: edited}")
	env.Hub.WaitCondition(t, claim, "Drifted", "True", "ConfigMap")

	env.Hub.Delete(t, claim)
	env.Hub.WaitGone(t, s.delivered("a"))
	env.Hub.WaitGone(t, xpart.Named(s.name+"-part"))
}

func TestProvidersErrorReachesTheClaim(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline(resource("b", bucket, "{forProvider: {region: north}}")))
	claim := s.claim("")
	env.Hub.WaitExists(t, s.bucket("b"))
	env.Hub.WaitCondition(t, claim, "Ready", "False")
	env.Hub.PatchStatus(t, s.bucket("b"), `status: {conditions: [{type: Synced, status: "False", reason: ReconcileError, message: quota exceeded}]}`)
	env.Hub.WaitCondition(t, claim, "Healthy", "False", "Bucket "+s.name+"-b: quota exceeded")
	s.provision(s.bucket("b"), "{arn: b}")
	s.settled(claim)
}

func nest(name, composition string) string {
	return fmt.Sprintf("- {name: %s, base: {apiVersion: %s, kind: XApp, spec: {compositionRef: {name: %s}}}}\n", name, xapp.APIVersion, composition)
}

func TestCompositionThatComposesItselfIsRefused(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, "resources:\n"+nest("a", "NAME")+nest("b", "NAME")+nest("c", "NAME"))
	claim := s.claim("")
	env.Hub.WaitCondition(t, claim, "Synced", "False", "Composition "+s.name+" composes itself")

	other := newScene(t)
	other.composition("NAME", xapp, pipeline(object("a", "{}")))
	other.settled(other.claim(""))
	made := func() []testenv.Resource { return env.Hub.List(t, xapp, "crossplane.io/claim-namespace="+s.name) }
	if got := made(); len(got) != 4 {
		t.Errorf("want the composite and its three children, got %v", names(got))
	}
	env.Hub.Delete(t, claim)
	testenv.Eventually(t, func() error { return testenv.Expect(len(made()) == 0, "composites are left") })
}

func TestNestingPastTheLimitIsRefused(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, "resources:\n"+nest("a", "NAME-2"))
	for level := 2; level <= 11; level++ {
		s.composition(fmt.Sprintf("NAME-%d", level), xapp, "resources:\n"+nest("a", fmt.Sprintf("NAME-%d", level+1)))
	}
	env.Hub.WaitCondition(t, s.claim(""), "Synced", "False", "deeper than the limit of 10", s.name+"-11")
}

func TestRunawayTemplateIsRefusedAndOthersGoOn(t *testing.T) {
	s := parallelScene(t)
	s.composition("NAME", xapp, pipeline("{{ range until 9000 }}{{ range until 9000 }}{{ range until 9000 }}{{ end }}{{ end }}{{ end }}"))
	claim := s.claim("")
	other := newScene(t)
	other.composition("NAME", xapp, pipeline(object("a", "{}")))
	other.settled(other.claim(""))
	env.Hub.WaitCondition(t, claim, "Synced", "False", s.name, "limit")
}
