package diff

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/converge/deletion"
)

// liveHub has the facts about deletion that only a hub knows. It is nil without --hub, and its methods then do nothing.
type liveHub struct {
	objects fate.Objects
	// onHub has the resources on the hub that the change lets go.
	onHub map[fate.Key]fate.Resource
	// records names the RetainedResource of each resource that has one.
	records map[fate.Key]string
}

func readHub(ctx context.Context, h hubclient.Client, before, after *prediction) (*liveHub, error) {
	records, err := retained.List(ctx, h, retained.Filter{})
	if err != nil {
		return nil, err
	}
	l := &liveHub{onHub: map[fate.Key]fate.Resource{}, records: map[fate.Key]string{}}
	for _, r := range records {
		l.records[fate.KeyOf(r.Spoke, r.Resource)] = r.Name
	}
	for key, deliveries := range before.delivered {
		if key.Spoke != "" || after.delivered[key] != nil || key.Name == "" {
			continue
		}
		kind := schema.FromAPIVersionAndKind(deliveries[0].Ref.APIVersion, key.Kind.Kind)
		u, err := h.Read(ctx, kind, types.NamespacedName{Namespace: key.Namespace, Name: key.Name})
		if u != nil {
			l.onHub[key], err = fate.ResourceOf(u)
		}
		if err != nil {
			return nil, err
		}
	}
	l.objects, err = fate.ReadObjects(ctx, h)
	return l, err
}

func (l *liveHub) recordOf(resource fate.Key) string {
	if l == nil {
		return ""
	}
	return l.records[resource]
}

// addFacts adds who made the resource, what it says of its data, and who wants it from outside the repository.
func (l *liveHub) addFacts(r *fate.Resource, origins map[folder.ID]bool, fenced func(claimNamespace string) bool) {
	if l == nil {
		return
	}
	inRepository := func(o fate.Object) bool {
		namespace, name := o.Labels[keys.LabelClaimNamespace], cmp.Or(o.Labels[keys.LabelClaimName], o.Labels[keys.LabelComposite], o.Name)
		for id := range origins {
			if id.Namespace == namespace && id.Name == name {
				return true
			}
		}
		return false
	}
	live, found := l.onHub[r.Key()]
	for _, o := range l.objects[r.Key()] {
		// Of several Objects, the one that made the resource has the facts.
		if inRepository(o) && (!found || o.Origin == deletion.Made) {
			live, found = o.Resource, true
		}
	}
	if found {
		r.Origin, r.Owned, r.Data = live.Origin, r.Owned || live.Owned, live.Data
	}
	for _, o := range l.objects.OtherHolders(r.Key(), inRepository) {
		r.AddHolder(o.String(), fenced(o.ClaimNamespace()))
	}
}
