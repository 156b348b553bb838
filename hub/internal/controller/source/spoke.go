package source

import (
	"context"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/runtime/status"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/internal/content/folder"
)

// A spoke that leaves the folder is drained first and deleted last. A deletion could not be taken back
// if its file returned, and would revoke its agent.

var spokeKind = spokev1.GroupVersion.WithKind(kindProviderConfig)

func isSpoke(id folder.ID) bool { return id.GroupKind == spokeKind.GroupKind() }

// prunedBy names the Source that drains a spoke, which may be nil.
func prunedBy(spoke *store.Item) string {
	if spoke == nil {
		return ""
	}
	return spoke.Annotations[keys.AnnotationPrunedBy]
}

// drainSpokes starts to drain the spokes that are to be deleted, and returns those that are still in use.
// It does not wait for the gate: placement itself moves a copy only once its replacement is Healthy.
func (p *pass) drainSpokes(ctx context.Context, leavers []*leaver) (inUse []*leaver, _ error) {
	var unmarked []*leaver
	for _, l := range those(leavers, func(l *leaver) bool { return isSpoke(l.id) && !l.spared() }) {
		drained := meta.FindStatusCondition(status.Conditions(l.live.Unstructured()), keys.Drained)
		waitsFor := "the hub has yet to look what needs it"
		switch {
		case prunedBy(l.live) != p.src.Name:
			unmarked = append(unmarked, l)
		case drained != nil && drained.Status == metav1.ConditionTrue:
			continue
		case drained != nil:
			waitsFor = drained.Message
		}
		p.fail(failf(fleet.ReasonPruning, "spoke %s has left the folder, and is deleted once it is drained: %s", l.id.Name, waitsFor))
		p.passing, inUse = true, append(inUse, l)
	}
	if len(unmarked) == 0 {
		return inUse, nil
	}
	if current, err := p.sourcesAreCurrent(ctx); err != nil || !current {
		return inUse, err
	}
	for _, l := range unmarked {
		if err := p.markPruned(ctx, &l.live, p.src.Name); err != nil {
			return inUse, err
		}
	}
	return inUse, nil
}

// keepSpokes ends the drain of each spoke that is in the folder again, or that is no longer to be deleted.
func (p *pass) keepSpokes(ctx context.Context, entries []*entry, leavers []*leaver) error {
	for _, e := range entries {
		if prunedBy(e.live) != "" && e.heldBy == "" {
			if err := p.markPruned(ctx, &e.live, nil); err != nil {
				return err
			}
		}
	}
	kinds := map[schema.GroupKind]*meta.RESTMapping{}
	for id := range p.inventory {
		if !isSpoke(id) || p.rev.has(id) {
			continue
		}
		var live *store.Item
		spoke := &live
		if i := slices.IndexFunc(leavers, func(l *leaver) bool { return l.id == id }); i < 0 {
			var err error
			if live, err = p.find(ctx, id, kinds); err != nil {
				return err
			}
		} else if leavers[i].spared() {
			spoke = &leavers[i].live
		}
		if prunedBy(*spoke) == p.src.Name {
			if err := p.markPruned(ctx, spoke, nil); err != nil {
				return err
			}
		}
	}
	return nil
}

// markPruned sets the annotation, or removes it if source is nil, and brings the spoke up to date.
func (p *pass) markPruned(ctx context.Context, spoke **store.Item, source any) error {
	marked, err := p.annotate(ctx, *spoke, keys.AnnotationPrunedBy, source)
	if err != nil {
		return fmt.Errorf("annotate ProviderConfig %s: %w", (*spoke).Name, err)
	}
	*spoke = marked
	return nil
}

// givesAccess reports whether the hub may need a resource to reach a spoke.
func givesAccess(id folder.ID, spoke *store.Item) bool {
	if stageOf(id.GroupKind) != stageCredentials {
		return false
	}
	var config spokev1.ProviderConfig
	if spoke.Decode(&config) != nil {
		return true
	}
	if id.GroupKind != kindSecret && id.GroupKind != kindSealedSecret {
		return id.GroupKind != kindConfigMap && config.Spec.Credentials.Source == spokev1.SourceInjectedIdentity
	}
	for _, secret := range config.Secrets() {
		if secret.Namespace == id.Namespace && secret.Name == id.Name {
			return true
		}
	}
	return false
}
