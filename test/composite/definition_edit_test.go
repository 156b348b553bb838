package composite

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// notes is an XRD whose spec and status have the given properties.
func (s scene) notes(properties string) string {
	section := "{type: object, properties: {" + properties + "}}"
	return strings.Replace(xrd(s.name+".axle.dev", "XNote", "Note"), openSchema, "{openAPIV3Schema: {type: object, properties: {spec: "+section+", status: "+section+"}}}", 1)
}

// note serves Notes that deliver spec.text, repeat it in their status, and have a disk while they ask for one.
func (s scene) note(properties, spec string) (definition, claim testenv.Ref) {
	s.Helper()
	definition = s.apply(s.notes(properties))
	env.Hub.WaitCondition(s, definition, "Offered", "True")
	s.composition("NAME", testenv.KindOf(s.name+".axle.dev/v1", "XNote"), pipeline(
		object("a", `{text: "{{ $spec.text }}"}`), when("$spec.disk", object("disk", "{}")),
		"apiVersion: NAME.axle.dev/v1\nkind: XNote\nstatus: {text: \"{{ $spec.text }}\"}"))
	claim = s.apply("apiVersion: NAME.axle.dev/v1\nkind: Note\nmetadata: {name: memo, namespace: NAME}\nspec: " + spec)
	s.settled(claim)
	return definition, claim
}

// flows shows that both controllers run, with a schema that has text in spec and in status.
func (s scene) flows(claim testenv.Ref, text string) {
	s.Helper()
	env.Hub.Patch(s, claim, "spec: {text: "+text+"}")
	env.Hub.WaitField(s, s.delivered("a"), "data.text", text)
	env.Hub.WaitField(s, claim, "status.text", text)
}

const textAndDisk = "text: {type: string}, disk: {type: boolean}"

// refusedEditKeepsTheOldSchema edits the text of an XRD, and wants a refusal with the given words.
func refusedEditKeepsTheOldSchema(old, replacement string, words ...string) func(scene, outage) {
	return func(s scene, outage outage) {
		t := s.T
		definition, claim := s.note(textAndDisk, "{text: one, disk: true}")
		disk := env.Hub.WaitExists(t, s.delivered("disk"))

		s.apply(strings.ReplaceAll(s.notes(textAndDisk), old, replacement) + "  enforcedCompositionRef: {name: absent}\n")
		env.Hub.WaitCondition(t, definition, "Established", "False", words...)
		s.flows(claim, "two")
		outage.begin()
		outage.end()
		s.flows(claim, "three")
		s.untouched(disk)
		for _, name := range []string{"xnotes.", "notes."} {
			if generation := env.Hub.Get(t, testenv.CRD.Named(name+s.name+".axle.dev")).GetGeneration(); generation != 1 {
				t.Errorf("CRD %s was rewritten", name)
			}
		}

		// Its owners can still delete what is left of a deleted XRD.
		env.Hub.Delete(t, definition)
		env.Hub.WaitCondition(t, definition, "Established", "False", "Terminating")
		s.flows(claim, "four")
		env.Hub.Delete(t, claim)
		env.Hub.WaitGone(t, definition)
	}
}

func TestXRDEditGoesOnOnceNoClaimUsesTheField(t *testing.T) {
	s := parallelScene(t)
	const kept = "text: {type: string}"
	definition, claim := s.note(textAndDisk+", size: {type: integer, default: 3}, tier: {type: string, default: low}", "{text: one, disk: true, tier: low}")

	s.apply(s.notes(kept))
	held := env.Hub.WaitCondition(t, definition, "Offered", "False", "FieldInUse", "spec.disk", "spec.tier")
	if message := held.Condition("Offered").Message; strings.Contains(message, "spec.size") {
		t.Errorf("a default that nobody chose holds the edit: %s", message)
	}
	const without = "apiVersion: NAME.axle.dev/v1\nkind: Note\nmetadata: {name: memo, namespace: NAME}\nspec: "
	s.apply(without + "{text: one, tier: low}")
	env.Hub.Wait(t, definition, func(r testenv.Resource) error {
		c := r.Condition("Offered")
		return testenv.Expect(c.Reason == "FieldInUse" && !strings.Contains(c.Message, "spec.disk"), "want only spec.tier in use")
	})
	s.apply(without + "{text: one}")
	env.Hub.WaitCondition(t, definition, "Established", "True")
	env.Hub.WaitCondition(t, definition, "Offered", "True")
	env.Hub.WaitField(t, testenv.CRD.Named("notes."+s.name+".axle.dev"), "spec.versions[0].schema.openAPIV3Schema.properties.spec.properties.disk.type", "")
	s.flows(claim, "two")
}

func TestTrackingKeysLeaveGeneratedCRDs(t *testing.T) {
	s := parallelScene(t)
	const tracked = "labels: {app.kubernetes.io/instance: argo, kustomize.toolkit.fluxcd.io/name: flux, team: shop}"
	text := strings.Replace(s.notes(textAndDisk), "metadata: {", "metadata: {"+tracked+", ", 1)
	definition := s.apply(text)
	env.Hub.WaitCondition(t, definition, "Offered", "True")
	check := func() {
		for _, name := range []string{"xnotes.", "notes."} {
			crd := testenv.CRD.Named(name + s.name + ".axle.dev")
			untracked := func(r testenv.Resource) error {
				return testenv.Expect(len(r.GetLabels()) == 1 && r.GetLabels()["team"] == "shop" && r.GetAnnotations()["argocd.argoproj.io/tracking-id"] == "", "it is tracked")
			}
			if err := untracked(env.Hub.Get(t, crd)); err != nil {
				t.Fatalf("%s: %v", crd, err)
			}
			env.Hub.Patch(t, crd, "metadata: {"+tracked+", annotations: {argocd.argoproj.io/tracking-id: argo}}")
			env.Hub.Wait(t, crd, untracked)
		}
	}
	check()
	s.apply(strings.Replace(text, "referenceable: true", "referenceable: false", 1))
	env.Hub.WaitCondition(t, definition, "Established", "False", "InvalidDefinition")
	check()
}

func TestCommandsReadTheServedVersionWhileAnEditWaits(t *testing.T) {
	s := parallelScene(t)
	definition, _ := s.note(textAndDisk, "{text: one, disk: true}")
	next := strings.Replace(s.notes("text: {type: string}"), "  - {name: v1,", "  - {name: v1, served: true, referenceable: false, schema: "+openSchema+"}\n  - {name: v2,", 1)
	s.apply(next)
	env.Hub.WaitCondition(t, definition, "Offered", "False", "FieldInUse")

	if tree := env.Run(t, "tree", "memo", "-n", s.name).OK(t); !strings.Contains(tree, "memo") {
		t.Errorf("the tree lacks the claim:\n%s", tree)
	}
}
