package retainedresource

import (
	"errors"
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/field"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/ownership/removal"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

var (
	volume    = fleetv1.ResourceName{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: "shop", Name: "data"}
	undecided = &fleetv1.RetainedResource{ObjectMeta: metav1.ObjectMeta{Name: "r"}, Spec: fleetv1.RetainedResourceSpec{Resource: volume}}
	toDelete  = &fleetv1.RetainedResource{ObjectMeta: metav1.ObjectMeta{Name: "r"}, Spec: fleetv1.RetainedResourceSpec{Resource: volume, Action: fleetv1.RetainedDelete}}
	toRelease = &fleetv1.RetainedResource{ObjectMeta: metav1.ObjectMeta{Name: "r"}, Spec: fleetv1.RetainedResourceSpec{Resource: volume, Action: "Release"}}
)

func TestAResourceIsTakenBackOnlyByACurrentReportOnIt(t *testing.T) {
	live := func(name string) []byte {
		return fmt.Appendf(nil, `{"kind": "PersistentVolumeClaim", "metadata": {"namespace": "shop", "name": %q}}`, name)
	}
	for name, c := range map[string]struct {
		report *converge.Report
		want   bool
	}{
		"no report":         {},
		"not yet applied":   {report: &converge.Report{Live: live("data")}},
		"an earlier target": {report: &converge.Report{Current: true, Live: live("other")}},
		"applied":           {report: &converge.Report{Current: true, Live: live("data")}, want: true},
	} {
		if got := takenBack(volume, c.report); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestAWantedResourceIsReleasedButNotDeleted(t *testing.T) {
	for _, c := range []struct {
		record         *fleetv1.RetainedResource
		wantedBy, want string
	}{
		{undecided, "", "<nil>"},
		{toDelete, "", "Delete"},
		{toRelease, "", "Release"},
		{toRelease, "a", "Release"},
		{toDelete, "a", "Object a wants it again, so it is not deleted"},
	} {
		request, err := planRequest(c.record, c.wantedBy, nil)
		got := fmt.Sprint(err)
		if request != nil && request.Retired[0].Retained {
			got = string(request.Retired[0].Removal)
		}
		if got != c.want {
			t.Errorf("action %q, wanted by %q: got %s, want %s", c.record.Spec.Action, c.wantedBy, got, c.want)
		}
	}
}

func TestWhenAnActionOnASpokeIsDone(t *testing.T) {
	away := delivery.View{Obstacle: "away"}
	for name, c := range map[string]struct {
		record           *fleetv1.RetainedResource
		view             delivery.View
		noProviderConfig bool
		want             string
	}{
		"no report yet":            {toDelete, delivery.View{}, false, "false <nil>"},
		"removed":                  {toDelete, delivery.View{Report: &converge.Report{Removed: true}}, false, "true <nil>"},
		"refused":                  {toDelete, delivery.View{Report: &converge.Report{Problem: &converge.Problem{Message: "no"}}}, false, "false no"},
		"a release out of reach":   {toRelease, away, false, "false away"},
		"a release with no spoke":  {toRelease, away, true, "true <nil>"},
		"a deletion with no spoke": {toDelete, away, true, "false away"},
	} {
		if got := fmt.Sprint(judgeRequest(c.record, c.view, c.noProviderConfig)); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func TestOnlyAResourceThatIsStillRetainedIsActedOn(t *testing.T) {
	retained := &metav1.ObjectMeta{Annotations: map[string]string{removal.AnnotationRetained: "r"}}
	for want, got := range map[deletion.Fate]deletion.Fate{
		deletion.Deleted:    fateOnHub(toDelete, retained),
		deletion.Left:       fateOnHub(toRelease, retained),
		deletion.HandedOver: fateOnHub(toDelete, &metav1.ObjectMeta{}),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestADuplicateHasTheSameExternalNameAndProviderConfig(t *testing.T) {
	bucket := func(uid types.UID, external, config, record string) *unstructured.Unstructured {
		u := &unstructured.Unstructured{}
		u.SetUID(uid)
		u.SetAnnotations(map[string]string{keys.AnnotationExternalName: external, removal.AnnotationRetained: record})
		field.Put(u.Object, config, "spec", "providerConfigRef", "name")
		return u
	}
	retained := bucket("1", "logs", "", "r")
	for name, c := range map[string]struct {
		other *unstructured.Unstructured
		want  bool
	}{
		"the same":         {bucket("2", "logs", "default", ""), true},
		"itself":           {bucket("1", "logs", "", ""), false},
		"another name":     {bucket("2", "media", "", ""), false},
		"another account":  {bucket("2", "logs", "other", ""), false},
		"retained as well": {bucket("2", "logs", "", "r2"), false},
	} {
		if got := findDuplicate(retained, []*unstructured.Unstructured{c.other}) != nil; got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}

func TestSyncedLastsAsLongAsTheAction(t *testing.T) {
	record, why := toDelete.DeepCopy(), errors.New("away")
	got := []bool{setSynced(record, nil), setSynced(record, why), setSynced(record, why)}
	record.Spec.Action = ""
	if got = append(got, setSynced(record, nil)); fmt.Sprint(got) != "[false true false true]" || len(record.Status.Conditions) > 0 {
		t.Errorf("the writes are %v, and leave %v", got, record.Status.Conditions)
	}
}
