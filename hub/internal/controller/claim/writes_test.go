package claim

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/placement"
)

// ungatedPlan returns the plan for a claim without a rollout policy, which gets a copy on each spoke.
func ungatedPlan(t *testing.T, s *snapshot, spokes ...string) *plan {
	t.Helper()
	template, err := appKind.SharedTemplate(s.claim, nil)
	if err != nil {
		t.Fatal(err)
	}
	p := &plan{target: ungatedTarget(template, revisionRequest{composition: "app"}), placement: placedWith(t, "{}", spokes...), complete: true}
	p.placement.Decision = placement.Decide(p.placement.request(s))
	s.copies.primaryKey = choosePrimary(s.claim, s.copies, &p.placement)
	return p
}

func mustPlanWrites(t *testing.T, s *snapshot, p *plan, lastRepair time.Time) writePlan {
	t.Helper()
	w, err := planWrites(s, p, nil, lastRepair)
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func firstCopy(t *testing.T, claim *unstructured.Unstructured) *unstructured.Unstructured {
	t.Helper()
	s := snapshotOf(claim)
	return mustPlanWrites(t, s, ungatedPlan(t, s, "a"), time.Time{}).writes[0].composite
}

func TestACopyThatIsUpToDateIsNeitherWrittenNorDecodedAgain(t *testing.T) {
	claim := claimWith(t, "spec: {size: 1}")
	c := compositeOf(t, firstCopy(t, claim))
	s := snapshotOf(claim, c)
	w := mustPlanWrites(t, s, ungatedPlan(t, s, "a"), time.Time{})
	if len(w.writes) != 0 || len(w.upToDate) != 1 {
		t.Fatalf("the second plan is %+v", w)
	}
	c.matches, c.decode = w.upToDate[c], nil
	mustPlanWrites(t, s, ungatedPlan(t, s, "a"), time.Time{})
}

func TestRepairsAreSpacedOutAndChangesAreNot(t *testing.T) {
	edited := firstCopy(t, claimWith(t, "spec: {size: small}"))
	field.Put(edited.Object, "edited", "spec", "size")
	for name, tt := range map[string]struct {
		size           string
		ago, recheck   time.Duration
		writes, repair bool
	}{
		"the first repair":        {size: "small", ago: time.Hour, writes: true, repair: true},
		"a repair after a repair": {size: "small", ago: time.Second, recheck: repairEvery - time.Second},
		"a change after a repair": {size: "large", ago: time.Second, writes: true},
	} {
		s := snapshotOf(claimWith(t, "spec: {size: "+tt.size+"}"), compositeOf(t, edited))
		w := mustPlanWrites(t, s, ungatedPlan(t, s, "a"), noon.Add(-tt.ago))
		if (len(w.writes) == 1) != tt.writes || w.repairs != tt.repair || w.recheck != tt.recheck {
			t.Errorf("%s: the plan is %+v", name, w)
		}
	}
}

func TestManyCopiesAreMadeInBatchesAndOnlyThePrimaryGetsTheExternalName(t *testing.T) {
	var spokes []string
	for i := range maxWrites + 1 {
		spokes = append(spokes, fmt.Sprintf("%03d", i))
	}
	s := snapshotOf(claimWith(t, "metadata: {annotations: {crossplane.io/external-name: mine}}"))
	w := mustPlanWrites(t, s, ungatedPlan(t, s, spokes...), time.Time{})
	if len(w.writes) != maxWrites || w.recheck != continueAfter {
		t.Errorf("%d writes come now, and the rest after %s", len(w.writes), w.recheck)
	}
	for _, write := range w.writes {
		if u := write.composite; (u.GetAnnotations()[keys.AnnotationExternalName] != "") != (u.GetName() == s.copies.primaryKey.Name) {
			t.Errorf("%s has the annotations %v", u.GetName(), u.GetAnnotations())
		}
	}
}

func TestAdoptionRemovesWhatLeftTheClaimAndKeepsWhatOthersSet(t *testing.T) {
	c := compositeOf(t, parse(t, "XApp", "metadata: {name: web-x}, spec: {left: a, admins: b, fleet: {spoke: a}}"))
	s := snapshotOf(claimWith(t, "spec: {size: small, resourceRef: {name: web-x}}"), c)
	w, err := planWrites(s, ungatedPlan(t, s, "a"), map[types.NamespacedName]xr.Fields{c.key: {"spec": {"left": nil}}}, time.Time{})
	if err != nil {
		t.Fatal(err)
	}
	if spec := field.Map(w.writes[0].composite.Object, "spec"); spec["left"] != nil || spec["admins"] != "b" || spec["size"] != "small" {
		t.Errorf("the spec is %v", spec)
	}
}

func TestAnnotationsThatDoNotFitStallTheClaim(t *testing.T) {
	s := snapshotOf(claimWith(t, "spec: {}"))
	annotate(s.claim, "note", strings.Repeat("x", 256<<10))
	_, err := planWrites(s, ungatedPlan(t, s, "a"), nil, time.Time{})
	checkError(t, err, "TooLarge: ")
}
