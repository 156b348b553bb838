package source

import (
	"fmt"
	"slices"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/content/folder"
)

func TestWhichPrunesAreSuspicious(t *testing.T) {
	for _, c := range []struct {
		doomed, owned, wanted int
		want                  bool
	}{
		{0, 0, 0, false}, {1, 1, 0, true}, {8, 9, 1, false}, {5, 10, 5, false}, {6, 10, 4, true}, {10, 10, 10, true}, {0, 50, 0, false},
	} {
		if got := suspicious(c.doomed, c.owned, c.wanted); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}

var optsOut = annotations{fleet.AnnotationPrune: "Disabled"}

func TestWhichRevisionNeedsAConfirmation(t *testing.T) {
	many := func(n int, a annotations) (stale []staleResource) {
		for i := range n {
			stale = append(stale, staleOf(inDev(kindConfigMap, fmt.Sprint("c", i)), a))
		}
		return stale
	}
	for name, c := range map[string]struct {
		stale     []staleResource
		kept      int
		missing   bool
		confirmed string
		want      string
	}{
		"a missing folder":        {stale: many(2, nil), missing: true, want: "commit abcdef1 has no folder own: `axle source confirm own` deletes 2"},
		"an empty folder":         {stale: many(60, nil), want: "the folder is empty"},
		"more than half":          {stale: many(6, nil), kept: 4, want: "more than half of 10"},
		"half":                    {stale: many(5, nil), kept: 5},
		"resources that are left": {stale: many(6, optsOut), kept: 4},
		"a confirmed revision":    {stale: many(2, nil), confirmed: "id"},
		"another confirmed":       {stale: many(2, nil), confirmed: "earlier", want: "deletes 2"},
	} {
		snap := snapshotOf()
		snap.revision.missing, snap.revision.resources = c.missing, make([]*resource, c.kept)
		snap.source.Annotations[fleet.AnnotationConfirmed] = c.confirmed
		desired := slices.Repeat([]*desiredResource{{live: itemWith(annotations{fleet.AnnotationSource: "own"})}}, c.kept)
		got := confirmationFor(snap, desired, c.stale)
		if wantFailure(t, name, got, c.want); got != nil && (int(got.pending.Count) != len(c.stale) || len(got.pending.Resources) != min(len(c.stale), maxListed)) {
			t.Errorf("%s: pending is %+v", name, got.pending)
		}
	}
}

func TestWhatIsPrunedNow(t *testing.T) {
	plain, taken, terminating := staleOf(inDev(kindConfigMap, "a"), nil), staleOf(inDev(kindConfigMap, "a"), nil), staleOf(inDev(kindConfigMap, "a"), nil)
	taken.takenBy, terminating.live.DeletionTimestamp = "other", &metav1.Time{}
	namespace := func(name string, a annotations) staleResource {
		return staleOf(folder.ID{GroupKind: kindNamespace, Name: name}, a)
	}
	crd := staleOf(folder.ID{GroupKind: kindCRD, Name: "notes.example.com"}, nil)
	crd.defines.Kind = "Note"
	other := sourceNamed("other")
	other.Annotations[annotationInventory], _ = inventory{inDev(kindSecret, "theirs"): ""}.encode()
	own := inventory{{GroupKind: claimKind, Namespace: "team", Name: "mine"}: ""}

	for name, c := range map[string]struct {
		stale             staleResource
		awaited           string
		deleted           bool
		released, pending bool
		words             string
	}{
		"a plain resource":          {stale: plain, released: true, pending: true},
		"behind a closed gate":      {stale: plain, awaited: "Note b is Healthy", words: "is pruned once Note b is Healthy, or 10 minutes"},
		"one that has moved":        {stale: taken, words: "waits for Source other to take it over"},
		"one that is being deleted": {stale: terminating, pending: true},
		"an empty namespace":        {stale: namespace("empty", nil), released: true, pending: true},
		"an occupied namespace":     {stale: namespace("dev", nil), words: "while it holds Secret dev/theirs of Source other"},
		"that of a deleted Source":  {stale: namespace("dev", nil), deleted: true},
		"one that is left anyway":   {stale: namespace("dev", optsOut), released: true, pending: true},
		"a CRD in use":              {stale: crd, words: "team/mine of Source own"},
	} {
		snap := snapshotOf(other)
		if c.deleted {
			snap.source.DeletionTimestamp = &metav1.Time{}
		}
		plan := planPrune(snap, []staleResource{c.stale}, c.awaited, own)
		if wantFailure(t, name, &plan.outcome, c.words); (len(plan.release) > 0) != c.released || (len(plan.pending) > 0) != c.pending {
			t.Errorf("%s: it releases %q, and waits for %q", name, namesOf(plan.release), namesOf(plan.pending))
		}
	}
}

func TestWhichOtherSourcesHoldUpAPrune(t *testing.T) {
	asked, id := time.Unix(1000, 0), inDev(kindConfigMap, "a")
	has, lacks := &revision{commit: "c", stated: map[folder.ID]bool{id: true}}, &revision{commit: "c"}
	broken, unreachable := &revision{commit: "c", failure: pruningf("broken")}, &revision{failure: pruningf("down")}
	elsewhere := func(src *fleet.Source) { src.Spec.Git.URL = "https://git.example.com/other" }
	for name, c := range map[string]struct {
		change func(*fleet.Source)
		result pollResult
		taken  bool
		words  string
	}{
		"one that has it":               {result: pollResult{has, asked}, taken: true},
		"one that lacks it":             {result: pollResult{lacks, asked}},
		"one that has never polled":     {words: "waiting to see whether Source other takes over"},
		"one that polled too early":     {result: pollResult{has, asked.Add(-1)}, words: "waiting to see"},
		"a broken one":                  {result: pollResult{broken, asked}, words: "may have moved to Source other, which is failing"},
		"a broken one elsewhere":        {change: elsewhere, result: pollResult{broken, asked}},
		"an unreachable one elsewhere":  {change: elsewhere, result: pollResult{rev: unreachable}},
		"an unreachable one, never run": {result: pollResult{rev: unreachable}},
		"an unreachable one": {
			change: func(src *fleet.Source) { src.Annotations[annotationInventory] = "any" }, result: pollResult{rev: unreachable}, words: "which is failing",
		},
		"one that may not apply it": {change: func(src *fleet.Source) { src.Spec.Environment = "prod" }, result: pollResult{has, asked}},
		"one that is being deleted": {change: func(src *fleet.Source) { src.DeletionTimestamp = &metav1.Time{} }, result: pollResult{has, asked}},
	} {
		other := sourceNamed("other")
		if c.change != nil {
			c.change(&other)
		}
		snap, stale := snapshotOf(other), []staleResource{staleOf(id, nil)}
		var peers []peer
		for _, src := range possibleTakers(snap, stale) {
			peers = append(peers, peer{src, c.result})
		}
		stale, hold := planHandover(snap, stale, peers, asked)
		if wantFailure(t, name, hold, c.words); (stale[0].takenBy == "other") != c.taken {
			t.Errorf("%s: it is taken by %q", name, stale[0].takenBy)
		}
	}
}

func TestADrainHoldsUpOnlyTheSpokeAndItsCredentials(t *testing.T) {
	const all = "spoke kubeconfig password settings role"
	fromSecret := spokev1.Credentials{Source: spokev1.SourceSecret, SecretRef: &spokev1.SecretKeySelector{Namespace: "dev", Name: "kubeconfig"}}
	draining := annotations{keys.AnnotationPrunedBy: "own"}
	for name, c := range map[string]struct {
		marks                  annotations
		credentials            spokev1.Credentials
		drained                *metav1.Condition
		start, prunable, words string
	}{
		"not begun":        {credentials: fromSecret, start: "spoke", prunable: "password settings role", words: "the hub has yet to look"},
		"draining":         {marks: draining, credentials: fromSecret, drained: &metav1.Condition{Message: "waiting for claims"}, prunable: "password settings role", words: "waiting for claims"},
		"the hub's rights": {marks: draining, credentials: spokev1.Credentials{Source: spokev1.SourceInjectedIdentity}, prunable: "kubeconfig password settings", words: "once it is drained"},
		"drained":          {marks: draining, credentials: fromSecret, drained: &metav1.Condition{Status: metav1.ConditionTrue}, prunable: all},
		"to be left":       {marks: optsOut, credentials: fromSecret, prunable: all},
	} {
		spoke := staleOf(folder.ID{GroupKind: kindSpoke, Name: "spoke"}, c.marks)
		spoke.config, spoke.drained = &spokev1.ProviderConfig{}, c.drained
		spoke.config.Spec.Credentials = c.credentials
		plan := planDrains("own", []staleResource{
			spoke, staleOf(inDev(kindSealedSecret, "kubeconfig"), nil), staleOf(inDev(kindSecret, "password"), nil), staleOf(inDev(kindConfigMap, "settings"), nil),
			staleOf(inDev(schema.GroupKind{Group: "rbac.authorization.k8s.io", Kind: "Role"}, "role"), nil),
		})
		if wantFailure(t, name, &plan.outcome, c.words); namesOf(plan.start) != c.start || namesOf(plan.prunable) != c.prunable {
			t.Errorf("%s: it starts to drain %q, and prunes %q", name, namesOf(plan.start), namesOf(plan.prunable))
		}
	}
}
