package fence

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

func TestWhoseAResourceIs(t *testing.T) {
	const (
		labelled    = "labels: {crossplane.io/composite: x}"
		prodsClaim  = "claimRef: {apiVersion: test/v1, kind: App, namespace: prod, name: app}"
		listsObject = "resourceRefs: [{" + anObject + ", name: x}]"
	)
	composite := func(metadata, spec string) string {
		return "{apiVersion: test/v1, kind: XApp, metadata: {name: x, " + metadata + "}, spec: {" + spec + "}}\n"
	}
	local := func(metadata, spec string) string {
		return "{apiVersion: test/v1, kind: Local, metadata: {" + metadata + "}, spec: {" + spec + "}}\n"
	}
	ownedBy := func(kind string) string {
		return "ownerReferences: [{apiVersion: test/v1, kind: " + kind + ", name: x, controller: true}]"
	}
	// The subject is the first line. An empty namespace and answer stand for an administrator.
	for name, c := range map[string]struct{ lines, namespace, answer string }{
		"a claim's Object":                {lines: objectOf("dev", "dev"), namespace: "dev"},
		"an Object made directly":         {lines: "{" + anObject + ", metadata: {name: x}}"},
		"a composite without a claim":     {lines: composite("", "")},
		"what that composes":              {lines: objectOf("x", "x") + "\n" + composite(labelled, listsObject)},
		"another controller's":            {lines: composite(ownedBy("Operator"), "")},
		"an Object with a claimRef":       {lines: "{" + anObject + ", metadata: {name: x}, spec: {" + prodsClaim + "}}"},
		"a namespaced composite":          {lines: local("namespace: dev, name: x", ""), namespace: "dev"},
		"another controller's, in a team": {lines: local("namespace: dev, name: child, "+ownedBy("Operator"), ""), namespace: "dev"},
		"a namespaced composite with another's claimRef": {
			lines: local("namespace: dev, name: prod, "+labelled, prodsClaim), namespace: "dev",
		},
		"what a namespaced composite composes": {
			lines: strings.Replace(objectOf("dev/x", "x"), "XApp", "Local", 1) + "\n" + local("namespace: dev, name: x, "+labelled, listsObject), namespace: "dev",
		},
		"a child that only an owner reference ties to it": {
			lines: local("namespace: dev, name: child, "+labelled+", "+ownedBy("Local"), "") +
				local("namespace: dev, name: x, "+labelled, "resourceRefs: [{apiVersion: test/v1, kind: Local, namespace: dev, name: child}]"),
			namespace: "dev",
		},
		"a namesake of its parent in another namespace": {
			lines:  strings.Replace(objectOf("dev/x", "x"), "XApp", "Local", 1) + "\n" + local("namespace: prod, name: x", listsObject),
			answer: "waits: waiting for Local dev/x, which composed Object x",
		},
		"a nested composite with another's claimRef": {
			lines: composite("annotations: {state.axle.dev/parent: XApp.v1.test/dev}", prodsClaim) +
				strings.Replace(claimIn("dev"), "resourceRefs: [", "resourceRefs: [{apiVersion: test/v1, kind: XApp, name: x}, ", 1),
			namespace: "dev",
		},
		"a parent that does not list it": {lines: objectOf("prod", "x"), answer: "waits: XApp prod to list Object x"},
		"an absent parent":               {lines: objectOf("absent", "x"), answer: "waits: waiting for XApp absent"},
		"a stripped parent":              {lines: composite("annotations: {crossplane.io/composition-resource-name: a}", ""), answer: "waits: waits for its composite"},
		"a claim that binds another":     {lines: composite("", prodsClaim), answer: "waits: App prod/app to bind XApp x"},
		"an absent claim":                {lines: composite("", strings.Replace(prodsClaim, "app", "gone", 1)), answer: "waits: App prod/gone, the claim of"},
		"a copy without its claimRef":    {lines: composite("annotations: {state.axle.dev/copy: a}", ""), answer: "waits: waits for its claimRef"},
		"a circle": {
			lines:  composite("annotations: {state.axle.dev/parent: XApp.v1.test/x}", "resourceRefs: [{apiVersion: test/v1, kind: XApp, name: x}]"),
			answer: "refused: go round in a circle",
		},
		"a namespace that has left its Environment": {
			lines: local("namespace: out, name: x, annotations: {state.axle.dev/environment: dev}", ""), answer: "refused: namespace out has left Environment dev",
		},
	} {
		first, _, _ := strings.Cut(c.lines, "\n")
		subject := parse(t, first)
		p, err := newChecker(t.Context(), hubWith(t, c.lines), snapshotOf(t, environments), refOf(subject), subject)
		if wantAnswer(t, name, err, c.answer); err == nil && (p.Namespace() != c.namespace || p.Fenced() != (c.namespace != "")) {
			t.Errorf("%s belongs to namespace %q, want %q", name, p.Namespace(), c.namespace)
		}
	}
}

func TestAnOwnerThatIsNobodyIsRefused(t *testing.T) {
	s := snapshotOf(t, environments)
	_, err := teamOf(s, owner{})
	wantAnswer(t, "as a subject", err, "refused: neither to a namespace nor to an administrator")
	wantAnswer(t, "as what is read", team{snapshot: s, namespace: "dev"}.useResourcesOf(owner{}), "refused: another namespace")
}

func TestANamespaceInTwoEnvironmentsIsRefused(t *testing.T) {
	_, err := teamOf(snapshotOf(t, environments+"- {metadata: {name: second}, spec: {namespaces: [dev]}}"), owner{namespace: "dev"})
	wantAnswer(t, "dev", err, "refused: more than one Environment")
}

func TestAHubWithoutEnvironmentsFencesOnlyWhatRemembersOne(t *testing.T) {
	for annotations, answer := range map[string]string{"": "", "state.axle.dev/environment: dev": "refused: has left Environment dev"} {
		text := "{apiVersion: test/v1, kind: XApp, metadata: {name: dev, annotations: {" + annotations + "}}, spec: {claimRef: {apiVersion: test/v1, kind: App, namespace: dev, name: app}}}"
		hub, subject := hubWith(t, text), parse(t, text)
		p, err := newChecker(t.Context(), hub, &snapshot{}, refOf(subject), subject)
		if wantAnswer(t, annotations, err, answer); err == nil && p.Fenced() {
			t.Error("the claim is fenced")
		}
		if woken := hub.wakes.Has(refOf(subject).ID()); woken != (err != nil) {
			t.Errorf("%q: a change to the composite wakes it: %t", annotations, woken)
		}
	}
}

func TestOnlyAFailedCheckWaitsForWhatItRead(t *testing.T) {
	hub := hubWith(t, "")
	p := checksOf(t, hub, "dev")
	if err := p.CheckRead(t.Context(), refOf(parse(t, objectOf("dev", "dev")))); err != nil || len(hub.wakes) > 0 {
		t.Errorf("a check that passes gave %v, and waits for %v", err, hub.wakes)
	}
	theirs := refOf(parse(t, objectOf("prod", "prod")))
	claim := lineage.Reference{APIVersion: "test/v1", Kind: "App", Namespace: "prod", Name: "app"}.Ref()
	if err := p.CheckRead(t.Context(), theirs); err == nil || !hub.wakes.HasAll(theirs.ID(), claim.ID()) {
		t.Errorf("a check that fails gave %v, and waits for %v", err, hub.wakes)
	}
}
