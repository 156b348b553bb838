package definition

import (
	"fmt"
	"slices"
	"testing"

	gocmp "github.com/google/go-cmp/cmp"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	v1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xcrd"
)

func noteXRD(t *testing.T) *v1.CompositeResourceDefinition {
	t.Helper()
	xrd := &v1.CompositeResourceDefinition{}
	if err := yaml.UnmarshalStrict([]byte(`{metadata: {name: xnotes.example.org, generation: 2}, spec: {group: example.org,
  names: {kind: XNote, plural: xnotes}, claimNames: {kind: Note, plural: notes}, versions: [{name: v1, served: true, referenceable: true}]}}`), xrd); err != nil {
		t.Fatal(err)
	}
	return xrd
}

func mustPlan(t *testing.T, xrd *v1.CompositeResourceDefinition, composites, claims *extv1.CustomResourceDefinition) plan {
	t.Helper()
	p, err := planCRDs(xrd, composites, claims)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestWhichEditsAreRefused(t *testing.T) {
	type world struct {
		xrd                *v1.CompositeResourceDefinition
		composites, claims *extv1.CustomResourceDefinition
	}
	ownedBy := func(kind, name string) func(world) {
		return func(w world) {
			w.composites.Annotations = nil
			w.composites.OwnerReferences = []metav1.OwnerReference{{Kind: kind, Name: name, Controller: new(true)}}
		}
	}
	for name, tc := range map[string]struct {
		change                 func(world)
		refusal, claimConflict string
	}{
		"its own CRDs":                {change: func(world) {}},
		"Crossplane's CRD":            {change: ownedBy(v1.CompositeResourceDefinitionKind, "xnotes.example.org")},
		"Crossplane's, with no owner": {change: func(w world) { w.composites.Annotations = nil }},
		"a provider's CRD":            {change: ownedBy("ProviderRevision", "p"), refusal: reasonConflict},
		"an ordinary CRD":             {change: func(w world) { w.composites.Annotations, w.composites.Spec.Names.Categories = nil, nil }, refusal: reasonConflict},
		"another XRD's claims":        {change: func(w world) { w.claims.Annotations[annotationDefinition] = "other" }, claimConflict: reasonConflict},
		"another scope":               {change: func(w world) { w.xrd.Spec.Scope = v1.ScopeNamespaced }, refusal: reasonUnsupportedScope},
		"no referenceable version":    {change: func(w world) { w.xrd.Spec.Versions[0].Referenceable = false }, refusal: reasonInvalid},
	} {
		first := mustPlan(t, noteXRD(t), nil, nil)
		w := world{noteXRD(t), first.composite.want, first.claim.want}
		tc.change(w)
		p := mustPlan(t, w.xrd, w.composites, w.claims)
		if p.refusal.reason != tc.refusal || p.claimConflict.reason != tc.claimConflict {
			t.Errorf("%s: the refusal is %v, and the claim's %v", name, p.refusal, p.claimConflict)
		}
		if p.composite != nil && len(p.composite.want.OwnerReferences) > 0 {
			t.Errorf("%s: the CRD keeps its owner", name)
		}
	}
}

func TestWhatOthersAddedToACRDStaysButForTrackingKeys(t *testing.T) {
	xrd := noteXRD(t)
	xrd.Spec.Conversion = &extv1.CustomResourceConversion{Strategy: extv1.WebhookConverter, Webhook: &extv1.WebhookConversion{ClientConfig: &extv1.WebhookClientConfig{}}}
	withWebhook, withHubOnly := mustPlan(t, xrd, nil, nil).composite.want, mustPlan(t, noteXRD(t), nil, nil).composite.want
	conversionWebhook(withWebhook).CABundle = []byte("injected")
	xcrd.AddHubOnly(withHubOnly)
	for live, xrd := range map[*extv1.CustomResourceDefinition]*v1.CompositeResourceDefinition{withWebhook: xrd, withHubOnly: noteXRD(t)} {
		live.Labels = map[string]string{"team": "shop"}
		tracked := live.DeepCopy()
		tracked.Labels["app.kubernetes.io/instance"] = "argo"
		if want := mustPlan(t, xrd, tracked, nil).composite.want; !xcrd.SameJSON(live, want) {
			t.Errorf("the CRD changes: %s", gocmp.Diff(live, want))
		}
	}
}

func TestControllersRunOnlyOnCRDsThatTheHubHasAdopted(t *testing.T) {
	xrd := noteXRD(t)
	own := mustPlan(t, xrd, nil, nil).composite.want
	unadopted, namespaced, deleted := own.DeepCopy(), own.DeepCopy(), xrd.DeepCopy()
	unadopted.Annotations, namespaced.Spec.Scope, deleted.DeletionTimestamp = nil, extv1.NamespaceScoped, new(metav1.Now())
	got := []bool{canReconcile(own, xrd), canReconcile(nil, xrd), canReconcile(namespaced, xrd), canReconcile(unadopted, xrd), canReconcile(unadopted, deleted)}
	if want := []bool{true, false, false, false, true}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestAWrittenCRDIsAwaitedUntilItServes(t *testing.T) {
	xrd := noteXRD(t)
	for condition, want := range map[extv1.CustomResourceDefinitionCondition]string{
		{Type: extv1.Established, Status: extv1.ConditionTrue}:    "",
		{Type: extv1.Established, Status: extv1.ConditionFalse}:   keys.ReasonWaiting,
		{Type: extv1.NamesAccepted, Status: extv1.ConditionFalse}: reasonConflict,
	} {
		crd := mustPlan(t, xrd, nil, nil).composite.want
		crd.Status.Conditions = append(crd.Status.Conditions, condition)
		if got := problemOf(crd, compositeCRD(xrd)); got.reason != want {
			t.Errorf("%s=%s: got %v, want %q", condition.Type, condition.Status, got, want)
		}
	}
}

func TestRolesCoverOnlyTheKindsThatAreServed(t *testing.T) {
	xrd := noteXRD(t)
	for kinds, want := range map[servedKinds]string{
		{xrd, false, false}: "[[] [] []]",
		{xrd, true, false}:  "[[xnotes] [] []]",
		{xrd, true, true}:   "[[xnotes notes] [notes] [notes]]",
	} {
		var got [3][]string
		for i, role := range desiredRoles(kinds) {
			for _, rule := range role.Rules {
				got[i] = append(got[i], rule.Resources[0])
			}
		}
		if fmt.Sprint(got) != want {
			t.Errorf("hub, view and edit cover %v, want %s", got, want)
		}
	}
}

func TestOfferedGoesWithTheClaim(t *testing.T) {
	xrd := noteXRD(t)
	conditions := func(out outcome) (got string) {
		xrd.Status = *statusFor(xrd, out, v1.ControllerStatus{})
		for _, c := range xrd.Status.Conditions {
			got += fmt.Sprintf("%s=%s %s %d;", c.Type, c.Status, c.Reason, c.ObservedGeneration)
		}
		return got
	}
	if got := conditions(outcome{claim: problem{reasonConflict, "taken"}}); got != "Established=True WatchingCompositeResource 2;Offered=False CRDConflict 2;" {
		t.Errorf("got %s", got)
	}
	if xrd.Spec.ClaimNames = nil; conditions(outcome{}) != "Established=True WatchingCompositeResource 2;" {
		t.Errorf("got %v", xrd.Status.Conditions)
	}
}
