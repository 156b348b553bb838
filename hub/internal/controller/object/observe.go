package object

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/internal/delivery"
	"github.com/axle-hub/axle/hub/internal/delivery/mirror"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/hub/internal/runtime/blocked"
	"github.com/axle-hub/axle/hub/internal/runtime/store"
	"github.com/axle-hub/axle/hub/internal/runtime/waiters"
	"github.com/axle-hub/axle/hub/internal/runtime/watched"
	"github.com/axle-hub/axle/internal/converge/management"
)

// A snapshot is an Object as a reconcile found it.
type snapshot struct {
	id     lineage.ID
	object *objectv1.Object
	policy management.Policy
	// item is the stored version. saveState replaces it, so that the next write does not conflict.
	item *store.Item
}

func newSnapshot(item *store.Item) (*snapshot, error) {
	object := &objectv1.Object{}
	if err := item.Decode(object); err != nil {
		return nil, err
	}
	return &snapshot{id: objectRef(item.Name).ID(), object: object, policy: management.PolicyOf(object), item: item}, nil
}

func objectRef(name string) lineage.Ref {
	return lineage.Ref{GroupVersionKind: objectv1.ObjectKind, Name: name}
}

func providerConfigID(spoke string) lineage.ID {
	return lineage.ID{GroupKind: spokev1.GroupVersion.WithKind("ProviderConfig").GroupKind(), Name: spoke}
}

// reportID stands for an Object's next report, among the things that other Objects wait for.
func reportID(object string) lineage.ID { return lineage.ID{Name: object} }

// admit asks the fence whether the Object may use its spoke.
func admit(ctx context.Context, f *fence.Fence, s *snapshot) (*fence.Checker, error) {
	checker, err := f.CheckerFor(ctx, objectRef(s.id.Name), s.item)
	if err != nil {
		return nil, err
	}
	return checker, checker.CheckSpoke(ctx, s.object.Spec.Spoke())
}

// A hubReader reads from the hub's caches, and remembers which Objects to wake when what they read changes.
type hubReader struct {
	cached    client.Reader
	fleet     *delivery.Fleet
	resources *watched.Set
	waiting   waiters.Set[lineage.ID, lineage.ID]
}

// get returns a resource or nil. The reader is woken when it changes, or its kind comes to be served.
func (h *hubReader) get(ctx context.Context, reader lineage.ID, ref lineage.Ref) (*store.Item, error) {
	h.waiting.Add(reader, ref.ID())
	h.waiting.Add(reader, lineage.ID{GroupKind: ref.GroupKind()})
	return h.resources.Get(ctx, ref)
}

// providerConfig returns a spoke's ProviderConfig, which belongs to the cache.
func (h *hubReader) providerConfig(ctx context.Context, spoke string) (*spokev1.ProviderConfig, error) {
	config := &spokev1.ProviderConfig{}
	return config, h.cached.Get(ctx, client.ObjectKey{Name: spoke}, config, client.UnsafeDisableDeepCopy)
}

// resolve returns the Object's manifest with the values of its references in place. It returns the
// referents that exist even with an error, so that they get their finalizer meanwhile.
func (h *hubReader) resolve(ctx context.Context, s *snapshot, checker *fence.Checker) (resolved, []*store.Item, error) {
	manifest, err := manifestOf(s.object)
	if err != nil {
		return resolved{}, nil, err
	}
	references, err := referencesOf(s.object.Spec.References)
	if err != nil {
		return resolved{}, nil, err
	}
	var items []*store.Item
	referents := make([]referent, len(references))
	for i, r := range references {
		var item *store.Item
		if referents[i], item = h.readReferent(ctx, s.id, checker, r); item != nil {
			items = append(items, item)
		}
	}
	r, err := resolveManifest(manifest, s.object.Name, referents)
	return r, items, err
}

// readReferent reads what a reference names. The item is nil unless it exists, and the fence allows the read.
func (h *hubReader) readReferent(ctx context.Context, reader lineage.ID, checker *fence.Checker, r reference) (referent, *store.Item) {
	// A kind that is not served is reported by the read below.
	if namespaced, err := h.resources.Namespaced(r.ref.GroupVersionKind); err == nil && !namespaced {
		r.ref.Namespace = ""
	} else if err == nil && r.ref.Namespace == "" {
		return referent{err: invalidf("the reference to %s needs a namespace", r.ref)}, nil
	}
	item, err := h.get(ctx, reader, r.ref)
	if err == nil && item == nil {
		err = blocked.Waitingf("waiting for %s, which does not exist", r.ref)
	}
	if err == nil {
		err = checker.CheckRead(ctx, r.ref)
	}
	if err != nil {
		return referent{err: err}, nil
	}
	found := referent{reference: r}
	if r.from != "" {
		found.resource = item.Unstructured()
		if r.needsReport(found.resource) {
			h.waiting.Add(reader, reportID(r.ref.Name))
			found.report = mirror.Report(h.fleet, found.resource)
		}
	}
	return found, item
}

// missingObjects returns those of the named Objects that are not on the hub.
func (h *hubReader) missingObjects(ctx context.Context, names []string) (missing []string, _ error) {
	for _, name := range names {
		item, err := h.resources.Get(ctx, objectRef(name))
		if err != nil {
			return nil, err
		}
		if item == nil {
			missing = append(missing, name)
		}
	}
	return missing, nil
}
