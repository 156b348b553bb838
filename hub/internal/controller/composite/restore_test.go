package composite

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/ownership/connection"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
)

func TestTheFirstUIDOutlastsARestoreAndARecreation(t *testing.T) {
	orphaned := children{present(bucket(t, "b", "annotations: {"+lineage.AnnotationParentUID+": predecessor}"))}
	for _, tc := range []struct {
		metadata string
		found    children
		want     string
	}{{"", nil, "uid"}, {"", orphaned, "predecessor"}, {wasRestored, orphaned, "earlier"}} {
		c := newComposite(t, tc.metadata, "")
		next := initialized(c)
		setFirstUID(c, next, tc.found, "secrets")
		if key, _ := connection.KeyOf(next); annotation(next, keys.AnnotationFirstUID) != tc.want || key.String() != "secrets/"+tc.want {
			t.Errorf("want %s, got %v", tc.want, next)
		}
	}
}

func TestARestoredCompositeWaitsLongerForACloudResourceThanForAnObject(t *testing.T) {
	cloud, object := missing(bucket(t, "b", "")), missing(parse(t, objectType+"metadata: {name: o}"))
	for name, tc := range map[string]struct {
		metadata string
		child    child
		age      time.Duration
		deleted  bool
		want     time.Duration
	}{
		"not restored":         {"", cloud, 0, false, 0},
		"an Object":            {wasRestored, object, time.Second, false, objectArrival - time.Second},
		"an overdue Object":    {wasRestored, object, time.Minute, false, 0},
		"a cloud resource":     {wasRestored, cloud, time.Minute, false, otherArrival - time.Minute},
		"one seen to go":       {wasRestored, cloud, 0, true, 0},
		"a nameless reference": {wasRestored, child{}, 0, false, 0},
	} {
		var got time.Duration
		if err := awaitRestoredChildren(newComposite(t, tc.metadata, ""), children{tc.child}, created.Add(tc.age), func(lineage.ID) bool { return tc.deleted }); err != nil {
			got = blocked.As(err).RecheckAfter
		}
		if got != tc.want {
			t.Errorf("%s: it waits %s, want %s", name, got, tc.want)
		}
	}
}

func TestARecoveringCompositeWritesOnlyWhatEndsItsWait(t *testing.T) {
	withStatus := func(name, fields string) *unstructured.Unstructured {
		return parse(t, bucketType+"metadata: {name: "+name+"}, spec: {forProvider: {}}, status: {"+fields+"}")
	}
	observed, untried, tried := withStatus("observed", "atProvider: {arn: a}"), withStatus("untried", ""), withStatus("tried", "conditions: []")
	for name, tc := range map[string]struct {
		found    children
		age      time.Duration
		unsteady bool
		// wait holds back writes but those that are allowed, and pruneWait pruning.
		wait, allowed, pruneWait string
		complete                 bool
	}{
		"all observed":         {found: children{present(observed)}, allowed: "observed missing", complete: true},
		"an unsteady status":   {found: children{present(observed)}, unsteady: true, wait: "restoring", pruneWait: "the composite's status to settle"},
		"two awaited":          {found: children{present(tried), present(untried)}, wait: "Bucket tried", allowed: "missing", pruneWait: "Bucket tried to be observed again"},
		"the last, tried":      {found: children{present(observed), present(tried)}, wait: "Bucket tried", allowed: "tried missing", pruneWait: "Bucket tried to be observed again"},
		"the last, untried":    {found: children{present(untried)}, wait: "Bucket untried", allowed: "missing", pruneWait: "Bucket untried to be observed again"},
		"awaited for too long": {found: children{present(untried)}, age: 2 * restoreWindow, allowed: "untried missing", pruneWait: "Bucket untried to be observed again"},
	} {
		r := assessRecovery(newComposite(t, wasRestored, ""), tc.found, false, !tc.unsteady, created.Add(tc.age))
		checkError(t, name, r.wait(), tc.wait)
		all := slices.DeleteFunc(append(tc.found, missing(bucket(t, "missing", ""))), func(c child) bool { return !r.allowsWrite(wants(nil, c.live)) })
		allowed, pruneWait := namesOf(all, func(c child) string { return c.ref.Name }), awaitedBeforePruning(nil, nil, r)
		if allowed != tc.allowed || pruneWait != tc.pruneWait || r.complete() != tc.complete {
			t.Errorf("%s: it writes %q, prunes after %q, and is complete: %v", name, allowed, pruneWait, r.complete())
		}
	}
}

func TestOnlyNamesThatCannotBeDerivedAreRecorded(t *testing.T) {
	c := newComposite(t, "annotations: {"+annotationNames+`: '{"left":"x-left","renamed":"x-old"}'}`, "")
	existing := func(resource, name string) *desired {
		d := wants(bucket(t, name, ""), bucket(t, name, ""))
		d.Name = resource
		return d
	}
	derived := names.Child("x", names.Parent{GroupKind: c.ref.GroupKind(), Name: "x"}, "", "derived")
	next := initialized(c)
	recordNames(c, next, []*desired{existing("random", "x-abcde"), existing("derived", derived), existing("renamed", "chosen")})
	if got, want := annotation(next, annotationNames), `{"left":"x-left","random":"x-abcde"}`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
