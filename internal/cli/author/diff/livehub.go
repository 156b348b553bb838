package diff

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/forecast"
	hublookup "github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// liveHub is what only a hub knows about fates. A nil one knows nothing.
type liveHub struct {
	objects forecast.Objects
	// onHub has the hub's own resources, as far as the change lets them go.
	onHub map[forecast.Key]forecast.Resource
	// records names the RetainedResource of each resource that has one.
	records map[forecast.Key]string
}

func readHub(ctx context.Context, h hublookup.Client, before, after *prediction) (*liveHub, error) {
	records, err := retained.List(ctx, h, retained.Filter{})
	if err != nil {
		return nil, err
	}
	l := &liveHub{onHub: map[forecast.Key]forecast.Resource{}, records: map[forecast.Key]string{}}
	for _, r := range records {
		l.records[forecast.KeyOf(r.Spoke, r.Resource)] = r.Name
	}
	for key, deliveries := range before.delivered {
		if key.Spoke != "" || after.delivered[key] != nil || key.Name == "" {
			continue
		}
		kind := schema.FromAPIVersionAndKind(deliveries[0].Ref.APIVersion, key.Kind.Kind)
		u, err := h.Read(ctx, kind, types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
		if u != nil {
			l.onHub[key], err = forecast.ResourceOf(u)
		}
		if err != nil {
			return nil, err
		}
	}
	l.objects, err = forecast.ReadObjects(ctx, h)
	return l, err
}

func (l *liveHub) recordOf(resource forecast.Key) string {
	if l == nil {
		return ""
	}
	return l.records[resource]
}

// addFacts adds who made the resource, what it says of its data, and who wants it from outside the repository.
func (l *liveHub) addFacts(h *forecast.Resource, origins map[folder.ID]bool, apart func(claimNamespace string) bool) {
	if l == nil {
		return
	}
	inRepository := func(o forecast.Object) bool {
		namespace, name := o.Labels[keys.LabelClaimNamespace], cmp.Or(o.Labels[keys.LabelClaimName], o.Labels[keys.LabelComposite], o.Name)
		for id := range origins {
			if id.Namespace == namespace && id.Name == name {
				return true
			}
		}
		return false
	}
	live, found := l.onHub[h.Key()]
	for _, o := range l.objects[h.Key()] {
		// Of several Objects, the one that made the resource speaks for it.
		if inRepository(o) && (!found || o.Origin == deletion.Made) {
			live, found = o.Resource, true
		}
	}
	if found {
		h.Origin, h.Owned, h.Data = live.Origin, h.Owned || live.Owned, live.Data
	}
	for _, o := range l.objects.OtherHolders(h.Key(), inRepository) {
		h.AddHolder(o.String(), apart(o.ClaimNamespace()))
	}
}
