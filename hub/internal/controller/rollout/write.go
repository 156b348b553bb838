package rollout

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/names"
	"github.com/axle-hub/axle/hub/internal/revisions"
)

const writesAtOnce = 8

// writeAll stores the plans side by side: a new Composition concerns every Environment, and a promotion
// should not wait for them all in turn. It passes over an Environment whose last write the cache has yet
// to show, since that brings another pass.
func (c *controller) writeAll(ctx context.Context, plans []*plan) []error {
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	errs := make([]error, len(plans))
	for i, p := range plans {
		if p.replaced = c.replaced[p.env.Name]; !slices.Contains(p.replaced, p.env.ResourceVersion) {
			p.replaced = nil
			group.Go(func() error {
				errs[i] = c.write(ctx, p)
				return nil
			})
		}
	}
	_ = group.Wait() // Each write keeps its own error.
	c.replaced = make(map[string][]string, len(plans))
	for _, p := range plans {
		c.replaced[p.env.Name] = p.replaced
	}
	return errs
}

// wroteOver notes a write that took the Environment from one resourceVersion to another.
func (p *plan) wroteOver(before, after string) {
	if before != after {
		p.replaced = append(p.replaced, before)
	}
}

// write stores a plan. The ledger goes first, since it is the decision and status only tells of it.
func (c *controller) write(ctx context.Context, p *plan) error {
	if p.err != nil {
		return p.err
	}
	env := p.env.DeepCopy()
	if err := annotate(env, revisions.AnnotationLedger, p.ledger); err != nil {
		return err
	}
	if !maps.Equal(p.approvals, env.Approvals()) {
		if err := annotate(env, fleetv1alpha1.AnnotationApprovals, p.approvals); err != nil {
			return err
		}
	}
	if !maps.Equal(env.Annotations, p.env.Annotations) {
		if err := c.h.Client.Patch(ctx, env, client.MergeFromWithOptions(p.env, client.MergeFromWithOptimisticLock{})); err != nil {
			return client.IgnoreNotFound(fmt.Errorf("record the revisions of Environment %s: %w", env.Name, err))
		}
		p.wroteOver(p.env.ResourceVersion, env.ResourceVersion)
	}
	for _, s := range p.admitted {
		revisions.Promoted.Count(env.Name, 1)
		// A distinct action keeps the recorder from folding two promotions into one series.
		c.h.Events.Eventf(env, nil, corev1.EventTypeNormal, "RevisionPromoted", "Promote-"+names.Hash(s.Current),
			"revision %s of Composition %s has entered", s.Current, s.Composition)
	}

	if equality.Semantic.DeepEqual(env.Status.Revisions, p.revisions) {
		return nil
	}
	version := env.ResourceVersion
	env.Status.Revisions = p.revisions
	if err := c.h.Client.Status().Update(ctx, env); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("write the status of Environment %s: %w", env.Name, err)
	}
	p.wroteOver(version, env.ResourceVersion)
	return nil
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
