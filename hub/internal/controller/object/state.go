package object

import (
	"context"
	"encoding/json"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/ownership/target"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/converge"
)

const (
	annotationHolds     = keys.StatePrefix + "holds"
	annotationDelivered = keys.StatePrefix + "delivered"
)

// state is what an Object keeps in its annotations, since it could not be observed again.
type state struct {
	// targets ends with the resource that was last asked for.
	targets target.Records
	// holds lists the resources on the hub that may bear the Object's finalizer.
	holds []lineage.Reference
	// finished and delivered repeat the engine's report on the last target.
	finished, delivered string
}

func stateOf(o *objectv1.Object) (*state, error) {
	targets, err := target.Read(o.Annotations)
	if err != nil {
		return nil, invalidf("%v", err)
	}
	// provider-kubernetes keeps no record, but its status shows what it delivered.
	var live unstructured.Unstructured
	if _, recorded := o.Annotations[keys.AnnotationTargets]; !recorded && o.Status.AtProvider != nil &&
		live.UnmarshalJSON(o.Status.AtProvider.Manifest.Raw) == nil && live.GetName() != "" && o.DeletionTimestamp != nil {
		targets = target.Records{target.Of(o.Spec.Spoke(), &live)}
	}
	return &state{targets, heldBy(o), o.Annotations[keys.AnnotationFinished], o.Annotations[annotationDelivered]}, nil
}

// aim makes r the resource that is asked for. keep outlasts a later change of the policy, so that a
// resource which was only observed is not deleted when the Object turns to managing another.
func (s *state) aim(r target.Record, keep bool, overrides converge.Overrides) {
	if n := len(s.targets); n > 0 && !s.targets[n-1].Same(r) {
		s.finished, s.delivered = "", ""
	}
	r.Keep, r.Overrides = keep, overrides
	s.targets = s.targets.With(r)
}

// learn keeps what a new engine must be told. One that is in trouble may know less than the last did.
func (s *state) learn(r *converge.Report) {
	if r.Finished != "" || r.Problem == nil {
		s.finished = r.Finished
	}
	if r.Delivered != "" || r.Problem == nil {
		s.delivered = r.Delivered
	}
}

func (s *state) annotations() map[string]string {
	values := map[string]string{keys.AnnotationTargets: "", annotationHolds: "", keys.AnnotationFinished: s.finished, annotationDelivered: s.delivered}
	if len(s.targets) > 0 {
		values[keys.AnnotationTargets] = s.targets.String()
	}
	if len(s.holds) > 0 {
		text, _ := json.Marshal(s.holds) // Strings always encode.
		values[annotationHolds] = string(text)
	}
	return values
}

// save writes s and the Object's finalizer, if they are not there already.
func (t *turn) save(ctx context.Context, s *state) error {
	changes := map[string]any{}
	for key, value := range s.annotations() {
		switch value {
		case t.item.Annotations[key]:
		case "":
			changes[key] = nil
		default:
			changes[key] = value
		}
	}
	fields := map[string]any{"annotations": changes}
	if !slices.Contains(t.item.Finalizers, keys.FinalizerObject) && len(s.targets)+len(s.holds) > 0 {
		fields["finalizers"] = append(slices.Clone(t.item.Finalizers), keys.FinalizerObject)
	} else if len(changes) == 0 {
		return nil
	}
	item, err := t.h.Store.PatchMetadata(ctx, t.item, fields, fieldManager)
	if err == nil {
		t.item = item
	} else if tooLarge(err) {
		return errTooLarge
	}
	return err
}

// refinalize adds and drops finalizers of any resource on the hub, if that changes them.
func (c *controller) refinalize(ctx context.Context, item *store.Item, add string, drop ...string) error {
	next := slices.DeleteFunc(slices.Clone(item.Finalizers), func(f string) bool { return slices.Contains(drop, f) })
	if add != "" && !slices.Contains(next, add) {
		next = append(next, add)
	}
	if slices.Equal(next, item.Finalizers) {
		return nil
	}
	_, err := c.h.Store.PatchMetadata(ctx, item, map[string]any{"finalizers": next}, fieldManager)
	return client.IgnoreNotFound(err)
}
