package claim_test

import (
	"os"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// load creates a resource as a restore does: with a new UID, no status and no field managers.
func load(t *testing.T, saved testenv.Resource) {
	t.Helper()
	u := saved.DeepCopy()
	u.SetUID("")
	u.SetResourceVersion("")
	u.SetManagedFields(nil)
	delete(u.Object, "status")
	if err := env.Hub.Client.Create(t.Context(), u, client.FieldOwner("restore")); err != nil {
		t.Fatal(err)
	}
}

func TestWhatCrossplaneLeftIsAdoptedInPlace(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	name := tm.name + "-x7k2p"
	// The claim lost options.colour after Crossplane had stopped.
	composite := testenv.Parse(t, `
apiVersion: claim.test/v1
kind: XMemo
metadata:
  name: `+name+`
  labels: {crossplane.io/claim-name: a, crossplane.io/claim-namespace: `+tm.name+`}
spec:
  claimRef: {apiVersion: claim.test/v1, kind: Memo, name: a, namespace: `+tm.name+`}
  compositionRef: {name: `+tm.name+`}
  text: hello
  options: {colour: red}`)[0]
	load(t, testenv.Parse(t, `
apiVersion: claim.test/v1
kind: Memo
metadata: {name: a, namespace: `+tm.name+`, finalizers: [finalizer.apiextensions.crossplane.io]}
spec: {text: hello, resourceRef: {apiVersion: claim.test/v1, kind: XMemo, name: `+name+`}}`)[0])
	claim := memo.In(tm.name, "a")
	env.Hub.WaitCondition(t, claim, "Synced", "False", "waits", "for its composites")
	if err := env.Hub.Client.Apply(t.Context(), client.ApplyConfigurationFromUnstructured(composite.Unstructured), client.FieldOwner("apiextensions.crossplane.io/claim")); err != nil {
		t.Fatal(err)
	}

	tm.ready(claim)
	if got := tm.composites(); len(got) != 1 || got[0].GetUID() != composite.GetUID() || got[0].Field("spec.options") != nil {
		t.Fatalf("want Crossplane's composite alone, without the field that left its claim: %v", got)
	}
	env.Hub.Patch(t, claim, `spec: {text: null}`)
	spoke().WaitField(t, tm.delivered("a"), "data.text", "")
}

func TestTheRecordedTakeoversClaimsKeepTheirComposites(t *testing.T) {
	t.Parallel()
	recorded, err := os.ReadFile("../../../shared/compat/takeover/hub.yaml")
	if os.IsNotExist(err) {
		t.Skip("../shared is absent")
	} else if err != nil {
		t.Fatal(err)
	}
	env.Hub.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: dev}}")
	env.Register(t, "dev", spoke())
	for _, r := range testenv.Parse(t, string(recorded)) {
		switch r.GetKind() {
		case "CompositeResourceDefinition":
			r.SetAPIVersion("apiextensions.crossplane.io/v1")
			load(t, r)
			env.Hub.WaitCondition(t, r.Ref(), "Offered", "True")
		case "Composition", "CompositionRevision", "Note", "XNote":
			u := r.DeepCopy()
			u.SetResourceVersion("")
			u.SetOwnerReferences(nil)
			testenv.Eventually(t, func() error { return client.IgnoreAlreadyExists(env.Hub.Client.Create(t.Context(), u)) })
		}
	}

	note, xnote := testenv.KindOf("example.org/v1", "Note"), testenv.KindOf("example.org/v1", "XNote")
	for claim, composite := range map[string]string{"alpha": "alpha-rzjrk", "beta": "beta-sqzzc"} {
		if got := env.Hub.WaitCondition(t, note.In("dev", claim), "Ready", "True").Str("spec.resourceRef.name"); got != composite {
			t.Errorf("%s is bound to %s, want %s", claim, got, composite)
		}
	}
	if n := len(env.Hub.List(t, xnote, "")); n != 2 {
		t.Errorf("there are %d composites, want 2", n)
	}
	env.Hub.Patch(t, note.In("dev", "alpha"), `spec: {text: null}`)
	env.Hub.WaitField(t, xnote.Named("alpha-rzjrk"), "spec.text", "")
	env.Hub.Delete(t, note.In("dev", "beta"))
	env.Hub.WaitGone(t, xnote.Named("beta-sqzzc"))
}

func TestARestoreInEitherOrderMakesNothingAnew(t *testing.T) {
	tm := newTeam(t)
	saved := map[string][]testenv.Resource{}
	for _, name := range []string{"claim-first", "composite-first"} {
		claim := tm.claim(name, "text: hello, options: {colour: red}")
		composite := tm.ready(claim)
		saved[name] = []testenv.Resource{env.Hub.Get(t, claim), env.Hub.Get(t, composite), spoke().Get(t, tm.delivered(name))}
	}
	env.Axle.Kill()
	for _, resources := range saved {
		for _, r := range resources[:2] {
			env.Hub.Patch(t, r.Ref(), `metadata: {finalizers: null}`)
			env.Hub.Delete(t, r.Ref())
		}
	}
	env.Axle.Start(t)

	load(t, saved["composite-first"][1])
	load(t, saved["claim-first"][0])
	env.Hub.WaitCondition(t, memo.In(tm.name, "claim-first"), "Synced", "False", "restored")
	load(t, saved["claim-first"][1])
	load(t, saved["composite-first"][0])

	for name, resources := range saved {
		const firstUID = "metadata.annotations[state.axle.dev/first-uid]"
		if got := env.Hub.Get(t, tm.ready(resources[0].Ref())); got.Str(firstUID) != resources[1].Str(firstUID) {
			t.Errorf("%s is bound to another composite:\n%s", name, got)
		}
		env.Hub.Patch(t, resources[0].Ref(), `spec: {options: null}`)
		if spoke().WaitField(t, tm.delivered(name), "data.colour", "").GetUID() != resources[2].GetUID() {
			t.Errorf("the resource of %s was made anew", name)
		}
	}
	if n := len(tm.composites()); n != 2 {
		t.Errorf("there are %d composites, want 2", n)
	}
}
