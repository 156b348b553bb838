package composite

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func (s scene) revisions() []testenv.Resource {
	return env.Hub.List(s, revision, "crossplane.io/composition-name="+s.name)
}

func (s scene) saying(text string) {
	s.composition("NAME", xapp, pipeline(object("a", "{text: "+text+"}")))
}

func TestAutomaticFollowsRevisionsAndReturnsToAnEarlierOne(t *testing.T) {
	s := parallelScene(t)
	s.saying("one")
	composite := s.composite("")
	first := s.settled(composite).Str("spec.compositionRevisionRef.name")

	s.saying("two")
	env.Hub.WaitField(t, s.delivered("a"), "data.text", "two")
	s.saying("one")
	env.Hub.WaitField(t, s.delivered("a"), "data.text", "one")
	env.Hub.WaitField(t, composite, "spec.compositionRevisionRef.name", first)
	env.Hub.WaitField(t, revision.Named(first), "spec.revision", 3)
	if got := s.revisions(); len(got) != 2 {
		t.Errorf("want two revisions, got %v", names(got))
	}

	// Of a deleted Composition, only the revision that is referred to stays.
	env.Hub.Delete(t, testenv.Composition.Named(s.name))
	env.Hub.WaitCondition(t, composite, "Synced", "False", "does not exist")
	testenv.Eventually(t, func() error {
		got := names(s.revisions())
		return testenv.Expect(len(got) == 1 && got[0] == first, "the revisions are %v", got)
	})
	env.Hub.Get(t, s.delivered("a"))
}

func TestManualStaysOnItsRevisionUntilMoved(t *testing.T) {
	s := parallelScene(t)
	s.saying("one")
	composite := s.composite("compositionUpdatePolicy: Manual")
	first := s.settled(composite).Str("spec.compositionRevisionRef.name")

	s.saying("two")
	var second string
	testenv.Eventually(t, func() error {
		for _, name := range names(s.revisions()) {
			if name != first {
				second = name
			}
		}
		return testenv.Expect(second != "", "there is no second revision")
	})
	s.nudge(composite)
	env.Hub.WaitField(t, s.object("a"), "spec.forProvider.manifest.data.text", "one")

	env.Hub.Patch(t, composite, "spec: {compositionRevisionRef: {name: "+second+"}}")
	env.Hub.WaitField(t, s.delivered("a"), "data.text", "two")
}

func TestRevisionSelectorPicksByLabel(t *testing.T) {
	s := parallelScene(t)
	s.saying("one")
	env.Hub.Patch(t, testenv.Composition.Named(s.name), "metadata: {labels: {channel: stable}}")
	composite := s.composite("compositionRevisionSelector: {matchLabels: {channel: stable}}")
	stable := s.settled(composite).Str("spec.compositionRevisionRef.name")

	count := len(s.revisions())
	env.Hub.Patch(t, testenv.Composition.Named(s.name), "metadata: {labels: {channel: edge}}")
	testenv.Eventually(t, func() error { return testenv.Expect(len(s.revisions()) > count, "there is no new revision") })
	s.nudge(composite)
	env.Hub.WaitField(t, composite, "spec.compositionRevisionRef.name", stable)
}

func TestEnforcedCompositionCannotBeAvoided(t *testing.T) {
	s := parallelScene(t)
	kind := testenv.KindOf(s.name+".axle.dev/v1", "XNote")
	s.apply(xrd("NAME.axle.dev", "XNote", "") + "  enforcedCompositionRef: {name: NAME-enforced}\n")
	s.composition("NAME-enforced", kind, pipeline(object("a", "{text: enforced}")))
	env.Hub.WaitCondition(t, s.composition("NAME", kind, pipeline(object("a", "{text: chosen}"))), "Ready", "True")

	note := s.apply("apiVersion: NAME.axle.dev/v1\nkind: XNote\nmetadata: {name: NAME}\nspec: {compositionRef: {name: NAME}}")
	env.Hub.WaitField(t, s.delivered("a"), "data.text", "enforced")
	env.Hub.Patch(t, note, "spec: {compositionUpdatePolicy: Manual, compositionRevisionRef: {name: "+names(s.revisions())[0]+"}}")
	env.Hub.WaitCondition(t, note, "Synced", "False", "is not a revision of Composition "+s.name+"-enforced")
}

func TestInvalidCompositionSaysSoOnItselfAndOnTheClaim(t *testing.T) {
	s := parallelScene(t)
	composition := s.composition("NAME", xapp, `
resources:
- name: web
  base: {apiVersion: v1, kind: ConfigMap}
  patches: [{type: PatchSet, patchSetName: absent}]`)
	env.Hub.WaitCondition(t, composition, "Ready", "False", "InvalidComposition", "web", "absent")
	claim := s.claim("")
	env.Hub.WaitCondition(t, claim, "Synced", "False", s.name, "web", "absent")

	s.saying("mended")
	env.Hub.WaitCondition(t, composition, "Ready", "True")
	s.settled(claim)
}
