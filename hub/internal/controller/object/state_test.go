package object

import (
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/internal/converge"
)

func TestANewTargetKeepsTheOldOneAndForgetsItsReport(t *testing.T) {
	st := state{targets: target.Records{settings}, finished: "f", delivered: "d"}
	otherVersion, other := settings, configMapOn("dev", "other")
	otherVersion.APIVersion = "v2"
	st.setTarget(otherVersion, false, converge.Overrides{})
	equal(t, "after a change of version", []any{st.targets, st.finished, st.delivered}, []any{target.Records{otherVersion}, "f", "d"})
	st.setTarget(other, false, converge.Overrides{})
	equal(t, "after a change of name", []any{st.targets, st.finished, st.delivered}, []any{target.Records{otherVersion, other}, "", ""})
}

func TestAReportWithAProblemClearsNothing(t *testing.T) {
	st := state{finished: "f", delivered: "d"}
	st.recordReport(&converge.Report{Problem: &converge.Problem{}})
	equal(t, "after a problem", st.finished+st.delivered, "fd")
	st.recordReport(&converge.Report{})
	equal(t, "after a clean report", st.finished+st.delivered, "")
}

func TestReferentsAreDroppedOnlyWhenAllAreKnown(t *testing.T) {
	old, found := []lineage.Reference{{Kind: "Secret", Name: "old"}}, []lineage.Reference{{Kind: "Secret", Name: "new"}}
	st := state{referents: old}
	equal(t, "dropped while incomplete", st.setReferents(found, false), nil)
	equal(t, "recorded while incomplete", len(st.referents), 2)
	equal(t, "dropped when complete", st.setReferents(found, true), old)
	equal(t, "recorded when complete", st.referents, found)
}

func TestStateIsWrittenOnceAndWithTheFinalizer(t *testing.T) {
	object, st := newObject(t, "annotations: {"+keys.AnnotationFinished+": stale}", ""), state{targets: target.Records{settings}}
	equal(t, "the first patch", st.metadataPatch(object), map[string]any{
		"annotations": map[string]any{keys.AnnotationTargets: st.targets.String(), keys.AnnotationFinished: nil},
		"finalizers":  []string{keys.FinalizerObject},
	})
	object.Annotations, object.Finalizers = map[string]string{keys.AnnotationTargets: st.targets.String()}, []string{keys.FinalizerObject}
	equal(t, "a second patch", st.metadataPatch(object) != nil, false)
	equal(t, "a patch with nothing to clean up", (&state{}).metadataPatch(newObject(t, "", "")) != nil, false)
}

func TestADeletedObjectOfProviderKubernetesTakesItsTargetFromItsStatus(t *testing.T) {
	for metadata, want := range map[string]target.Records{
		"": nil,
		"deletionTimestamp: '2026-01-01T00:00:00Z'":                                                      {settings},
		"deletionTimestamp: '2026-01-01T00:00:00Z', annotations: {" + keys.AnnotationTargets + ": '[]'}": nil,
	} {
		object := newObject(t, metadata, "")
		object.Status.AtProvider = &objectv1.ObjectObservation{Manifest: object.Spec.ForProvider.Manifest}
		st, err := stateOf(object)
		equal(t, metadata, []any{st.targets, describe(err)}, []any{want, ""})
	}
}
