package object

import (
	"context"
	"encoding/json"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge"
)

const annotationDelivered = keys.StatePrefix + "delivered"

// state is what an Object keeps in its annotations, because it could not be observed again.
type state struct {
	targets target.Records
	// referents lists the resources on the hub that may have the Object's reference finalizer.
	referents []lineage.Reference
	// finished and delivered repeat the engine's report on the current target, for the next engine.
	finished, delivered string
}

func stateOf(o *objectv1.Object) (state, error) {
	targets, err := target.Read(o.Annotations)
	if err != nil {
		return state{}, invalidf("%v", err)
	}
	// provider-kubernetes records no target. If one of its Objects is deleted before Axle has recorded
	// one, the status shows what it delivered.
	var live unstructured.Unstructured
	if _, recorded := o.Annotations[keys.AnnotationTargets]; !recorded && o.DeletionTimestamp != nil && o.Status.AtProvider != nil &&
		live.UnmarshalJSON(o.Status.AtProvider.Manifest.Raw) == nil && live.GetName() != "" {
		targets = target.Records{target.Of(o.Spec.Spoke(), &live)}
	}
	return state{targets, recordedReferents(o), o.Annotations[keys.AnnotationFinished], o.Annotations[annotationDelivered]}, nil
}

func recordedReferents(o metav1.Object) (referents []lineage.Reference) {
	_ = json.Unmarshal([]byte(o.GetAnnotations()[keys.AnnotationReferents]), &referents) // Without a record, there are none.
	return referents
}

// setTarget makes r the current target. keep outlasts a later change of the policy, so that a resource
// which was only observed is not deleted when the Object turns to managing another.
func (s *state) setTarget(r target.Record, keep bool, overrides converge.Overrides) {
	if len(s.targets) > 0 && !s.targets.Current().Same(r) {
		s.finished, s.delivered = "", ""
	}
	r.Keep, r.Overrides = keep, overrides
	s.targets = s.targets.With(r)
}

// setReferents records the referents that were found, and returns those that it drops. Unless found is
// complete it drops none, since a reference that could not be read may still name them.
func (s *state) setReferents(found []lineage.Reference, complete bool) (dropped []lineage.Reference) {
	others := slices.DeleteFunc(slices.Clone(s.referents), func(r lineage.Reference) bool {
		return slices.ContainsFunc(found, func(f lineage.Reference) bool { return f.Ref().ID() == r.Ref().ID() })
	})
	if !complete {
		s.referents = slices.Concat(found, others)
		return nil
	}
	s.referents = found
	return others
}

// recordReport keeps what a new engine must be told. A report with a problem clears nothing, because an
// engine that is in trouble may know less than the last one did.
func (s *state) recordReport(r *converge.Report) {
	if r.Finished != "" || r.Problem == nil {
		s.finished = r.Finished
	}
	if r.Delivered != "" || r.Problem == nil {
		s.delivered = r.Delivered
	}
}

// metadataPatch returns the fields of a merge patch that stores s in an Object, with the Object's finalizer
// if there is anything to clean up. It returns nil if the Object has all that already.
func (s *state) metadataPatch(object metav1.Object) map[string]any {
	values := map[string]string{keys.AnnotationTargets: "", keys.AnnotationReferents: "", keys.AnnotationFinished: s.finished, annotationDelivered: s.delivered}
	if len(s.targets) > 0 {
		values[keys.AnnotationTargets] = s.targets.String()
	}
	if len(s.referents) > 0 {
		text, _ := json.Marshal(s.referents) // Strings always encode.
		values[keys.AnnotationReferents] = string(text)
	}
	changes := map[string]any{}
	for key, value := range values {
		switch value {
		case object.GetAnnotations()[key]:
		case "":
			changes[key] = nil
		default:
			changes[key] = value
		}
	}
	fields := map[string]any{"annotations": changes}
	if finalizers := object.GetFinalizers(); !slices.Contains(finalizers, keys.FinalizerObject) && len(s.targets)+len(s.referents) > 0 {
		fields["finalizers"] = append(slices.Clone(finalizers), keys.FinalizerObject)
	} else if len(changes) == 0 {
		return nil
	}
	return fields
}

// saveState writes the state if it has changed, and updates the snapshot's item.
func saveState(ctx context.Context, objects *store.Store, s *snapshot, st state) error {
	patch := st.metadataPatch(s.item)
	if patch == nil {
		return nil
	}
	item, err := objects.PatchMetadata(ctx, s.item, patch, fieldManager)
	if apierrors.IsRequestEntityTooLargeError(typeSizeError(err)) {
		return errTooLarge
	} else if err != nil {
		return err
	}
	s.item = item
	return nil
}
