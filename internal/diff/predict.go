package diff

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/keys"
	kubernetes "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/hub/render"
	"github.com/axle-hub/axle/internal/folder"
	"github.com/axle-hub/axle/internal/management"
	"github.com/axle-hub/axle/internal/manifest"
)

// A prediction is what the fleet would hold for one state of a repository.
type prediction struct {
	hub
	delivered        map[place]*delivery
	environmentNames map[string]bool
	origins          map[folder.ID]bool
	faults           []error

	programs map[string]*render.Program
	// chosen are each placed claim's spokes. earlier is the prediction that this one follows, or nil.
	chosen  map[folder.ID][]string
	earlier *prediction
	opaque  map[folder.ID][]trail
}

// A trail is how a resource came about.
type trail struct {
	environment string
	// origin is the resource in a folder, and via the names within Compositions from there on.
	origin folder.ID
	via    string
	live   []string
	// unpruned marks an origin whose Source leaves what its folder drops.
	unpruned bool
}

func (t trail) dependingOn(live ...string) trail {
	t.live = slices.Concat(t.live, live)
	slices.Sort(t.live)
	t.live = slices.Compact(t.live)
	return t
}

// A delivery is a resource at its place.
type delivery struct {
	trail
	manifest map[string]any
	// kept says why it would outlast its Object.
	kept string
	// opaque means that it stands for what only the hub can render. Its manifest is then the input.
	opaque bool
}

func predict(ctx context.Context, repo fs.FS, opts Options, earlier *prediction) (*prediction, error) {
	p := &prediction{
		hub: hub{all: map[folder.ID]manifest.Document{}}, earlier: earlier,
		delivered: map[place]*delivery{}, environmentNames: map[string]bool{}, origins: map[folder.ID]bool{},
		programs: map[string]*render.Program{}, chosen: map[folder.ID][]string{}, opaque: map[folder.ID][]trail{},
	}
	units, err := p.load(ctx, repo, opts)
	if err != nil {
		return nil, err
	}
	for _, u := range units {
		for _, d := range u.docs {
			if isDefinition(d.Unstructured) {
				continue
			}
			if err := p.follow(ctx, u, d.DeepCopy()); err != nil {
				p.faults = append(p.faults, d.Errorf("", "%s: %w", folder.IDOf(d.Unstructured), err))
			}
		}
	}
	return p, ctx.Err()
}

// follow takes one of a folder's resources to wherever it leads.
func (p *prediction) follow(ctx context.Context, u unit, resource *unstructured.Unstructured) error {
	kind := resource.GroupVersionKind().GroupKind()
	xrd, isClaim := p.definitionOf(kind)
	if isClaim {
		_, options := folder.ForSource(u.source, p.environments.Named(u.source.Spec.Environment))
		resource.SetNamespace(cmp.Or(resource.GetNamespace(), options.Namespace))
	} else if xrd != nil || kind == kindObject {
		resource.SetNamespace("")
	}
	t := trail{environment: u.source.Spec.Environment, origin: folder.IDOf(resource), unpruned: !u.source.Spec.Prune}
	if env, _ := p.environments.ForNamespace(resource.GetNamespace()); env != nil { // a conflict shows when a claim is placed
		t.environment = cmp.Or(t.environment, env.Name)
	}
	p.origins[t.origin] = true
	var err error
	if isClaim {
		err = p.claim(ctx, t, xrd, resource)
	} else {
		err = p.resource(ctx, t, resource, 0)
	}
	if err != nil {
		p.obscure(t.dependingOn("it did not render before the change"), t.origin, nil)
	}
	return err
}

// resource follows a composite, an Object, or something that stays on the hub.
func (p *prediction) resource(ctx context.Context, t trail, u *unstructured.Unstructured, depth int) error {
	switch kind := u.GroupVersionKind().GroupKind(); {
	case p.isComposite(kind):
		return p.composite(ctx, t, u, depth)
	case kind == kindObject:
		return p.object(t, u)
	}
	if depth > 0 {
		u.SetOwnerReferences(nil)
		u.SetGenerateName("")
	}
	p.deliver(place{id: folder.IDOf(u)}, &delivery{trail: t, manifest: u.Object})
	return nil
}

func (p *prediction) object(t trail, u *unstructured.Unstructured) error {
	var object objectv1.Object
	delivered, _, _ := unstructured.NestedMap(u.Object, "spec", "forProvider", "manifest")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &object); err != nil || delivered == nil {
		return cmp.Or(err, fmt.Errorf("the Object %s has no spec.forProvider.manifest", u.GetName()))
	}
	may := management.PolicyOf(&object)
	if !may.Create && !may.Update {
		return nil // it only observes
	}
	resource := &unstructured.Unstructured{Object: delivered}
	resource.SetName(cmp.Or(resource.GetName(), u.GetName()))
	d := &delivery{trail: t.dependingOn(copiedFields(&object)...), manifest: delivered}
	if !may.Delete {
		d.kept = "its Object's policy does not allow deletion"
	}
	if u.GetAnnotations()[keys.AnnotationPaused] == "true" {
		d.trail = d.dependingOn("its Object is paused")
	}
	if i := slices.IndexFunc(p.configs, func(c kubernetes.ProviderConfig) bool { return c.Name == object.Spec.Spoke() }); i >= 0 && d.environment == "" {
		d.environment = strings.Join(p.environments.ForSpoke(p.configs[i].Labels), ", ")
	}
	p.deliver(place{spoke: object.Spec.Spoke(), id: folder.IDOf(resource)}, d)
	return nil
}

// deliver keeps the manifests of Objects that share a resource side by side.
func (p *prediction) deliver(at place, d *delivery) {
	if p.delivered[at] != nil {
		at.sharer = d.origin.String() + d.via
	}
	p.delivered[at] = d
}

// obscure records that only the hub can tell what comes of an input.
func (p *prediction) obscure(t trail, id folder.ID, input map[string]any) {
	p.opaque[t.origin] = append(p.opaque[t.origin], t)
	p.delivered[place{id: id, sharer: "unknown" + t.via}] = &delivery{trail: t, manifest: input, opaque: true}
}

// hides reports whether the other side's delivery may be among what this side could not work out.
func (p *prediction) hides(d *delivery) bool {
	return slices.ContainsFunc(p.opaque[d.origin], func(t trail) bool { return strings.HasPrefix(d.via+"/", t.via+"/") })
}
