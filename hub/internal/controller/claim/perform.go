package claim

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/axle-hub/axle/hub/internal/revisions"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
)

const writesAtOnce = 8

// A write creates or updates one composite.
type write struct {
	composite *unstructured.Unstructured
	spoke     string
	create    bool
	move      move

	result *store.Item
	err    error
}

// perform sends the writes, and takes their results into the pass.
func (p *pass) perform(ctx context.Context, writes []*write) error {
	if len(writes) == 0 {
		return nil
	}
	var group errgroup.Group
	group.SetLimit(writesAtOnce)
	for _, w := range writes {
		send := p.update
		if w.create {
			send = p.create
		}
		group.Go(func() error {
			w.result, w.err = send(ctx, w.composite)
			return nil
		})
	}
	_ = group.Wait() // Each write keeps its own error.

	var failure, race error
	var added []string
	moved, first := map[move][]string{}, len(p.copies) == 0
	for _, w := range writes {
		name := w.composite.GetName()
		if w.err == nil {
			var r *replica
			if r, w.err = p.readReplica(w.result, w.result.Unstructured()); w.err == nil {
				p.memo.replicas[name] = r
			}
		}
		switch {
		case lostRace(w.err):
			race = w.err
		case w.err != nil:
			failure = cmp.Or(failure, fmt.Errorf("write %s %s: %w", p.kind.Composite.Kind, name, w.err))
		case w.create:
			added = append(added, w.spoke)
		default:
			moved[w.move] = append(moved[w.move], w.spoke)
		}
		if w.create && w.err != nil && !apierrors.IsInvalid(w.err) && !slices.Contains(p.memo.unsure, name) {
			p.memo.unsure = append(p.memo.unsure, name)
		}
	}
	p.sortCopies()
	if p.rollout != nil {
		p.announce(moved)
	}
	if p.placed && len(added) > 0 {
		revisions.Added.Count(p.environmentName(), len(added))
		if !first {
			p.event(corev1.EventTypeNormal, "CopyAdded", "placed on %s", listSpokes(added))
		}
	}
	return cmp.Or(failure, race)
}
