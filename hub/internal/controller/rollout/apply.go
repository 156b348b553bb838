package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/revisions"
)

const concurrentWrites = 8

// A writer stores plans on their Environments.
type writer struct {
	client client.Client
	events events.EventRecorder
	// superseded holds, by Environment, the resourceVersions that the last writes to it replaced.
	superseded map[string][]string
}

// writeAll stores the plans concurrently: a new Composition concerns every Environment, and a promotion
// should not wait for them all in turn. It skips an Environment whose last write is not in the cache yet,
// since that write's event brings another reconcile.
func (w *writer) writeAll(ctx context.Context, plans []*environmentPlan) []error {
	superseded, errs := make([][]string, len(plans)), make([]error, len(plans))
	// ParallelizeUntil must not see a cancellation, or it would skip plans without an error.
	workqueue.ParallelizeUntil(context.WithoutCancel(ctx), concurrentWrites, len(plans), func(i int) {
		env := plans[i].env
		if superseded[i] = w.superseded[env.Name]; !slices.Contains(superseded[i], env.ResourceVersion) {
			superseded[i], errs[i] = w.write(ctx, plans[i])
		}
	})
	w.superseded = make(map[string][]string, len(plans))
	for i, p := range plans {
		w.superseded[p.env.Name] = superseded[i]
	}
	return errs
}

// write stores a plan, and returns the resourceVersions that it replaced. The ledger goes first, since
// it is the decision and the status only reports it.
func (w *writer) write(ctx context.Context, p *environmentPlan) (superseded []string, _ error) {
	env, err := annotated(p)
	if err != nil {
		return nil, err
	}
	wroteOver := func(version string) {
		if env.ResourceVersion != version {
			superseded = append(superseded, version)
		}
	}
	if !maps.Equal(env.Annotations, p.env.Annotations) {
		if err := w.client.Patch(ctx, env, client.MergeFromWithOptions(p.env, client.MergeFromWithOptimisticLock{})); err != nil {
			return nil, client.IgnoreNotFound(fmt.Errorf("record the revisions of Environment %s: %w", env.Name, err))
		}
		wroteOver(p.env.ResourceVersion)
	}
	for _, s := range p.admitted {
		revisions.Promoted.Add(env.Name, 1)
		// A distinct action keeps the recorder from folding two promotions into one series.
		w.events.Eventf(env, nil, corev1.EventTypeNormal, "RevisionPromoted", "Promote-"+names.Hash(s.Current),
			"revision %s of Composition %s has entered", s.Current, s.Composition)
	}

	if equality.Semantic.DeepEqual(env.Status.Revisions, p.status) {
		return superseded, nil
	}
	version := env.ResourceVersion
	env.Status.Revisions = p.status
	if err := w.client.Status().Update(ctx, env); client.IgnoreNotFound(err) != nil {
		return superseded, fmt.Errorf("write the status of Environment %s: %w", env.Name, err)
	}
	wroteOver(version)
	return superseded, nil
}

// annotated returns a copy of the Environment with the plan's ledger and approvals.
func annotated(p *environmentPlan) (*fleetv1alpha1.Environment, error) {
	if p.err != nil {
		return nil, p.err
	}
	env := p.env.DeepCopy()
	err := annotate(env, revisions.AnnotationLedger, p.ledger)
	if err == nil && !maps.Equal(p.approvals, env.Approvals()) {
		err = annotate(env, fleetv1alpha1.AnnotationApprovals, p.approvals)
	}
	return env, err
}

// annotate stores the entries as JSON, and removes the annotation if there are none.
func annotate[V any](env *fleetv1alpha1.Environment, key string, entries map[string]V) error {
	if len(entries) == 0 {
		delete(env.Annotations, key)
		return nil
	}
	stored, err := json.Marshal(entries)
	if err != nil {
		return fmt.Errorf("encode the annotation %s of Environment %s: %w", key, env.Name, err)
	}
	metav1.SetMetaDataAnnotation(&env.ObjectMeta, key, string(stored))
	return nil
}
