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

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/apis/keys"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/fate"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/composition/render"
	"github.com/axle-hub/axle/internal/content/folder"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/internal/converge/management"
)

// A prediction is what the fleet would hold for one state of a repository.
type prediction struct {
	hubState
	delivered        map[fate.Key][]*delivery
	unknown          map[unknownKey]*unknown
	renders          map[holder]*compositeRender
	copies           map[holder]bool
	environmentNames map[string]bool
	origins          map[folder.ID]bool
	errs             []error

	programs map[string]*render.Program
	// chosenSpokes are each placed claim's spokes. earlier is the prediction that this one follows, or nil.
	chosenSpokes map[folder.ID][]string
	earlier      *prediction
	// onUnlistedSpokes marks the claims that are taken to be on spokes which the repository does not have.
	onUnlistedSpokes map[folder.ID]bool
	unknownByOrigin  map[folder.ID][]provenance
}

// A holder identifies what wants a resource: an origin, or an entry of a Composition below one.
type holder struct {
	// origin is the resource in a folder, and copy the spoke of a placed claim's composite.
	origin folder.ID
	copy   string
	// entryPath has the name of the entry in each Composition on the way, each after a slash.
	entryPath string
}

func (h holder) String() string {
	if h.entryPath == "" {
		return h.origin.String()
	}
	return fmt.Sprintf("the entry %q of %s", h.entryPath[1:], h.origin)
}

// A provenance is a holder, with all that was learnt on the way from its origin.
type provenance struct {
	holder
	// environment is where the report lists it. policyEnvironment is that of its claim or its Source,
	// whose dataPolicy applies.
	environment, policyEnvironment string
	// composites are those on the way, the top one first.
	composites []holder
	// dependencies say how the result depends on live state.
	dependencies []string
	// deletedByName marks an origin that is deleted by name when it is pruned, and argument names it in a command.
	deletedByName bool
	argument      string
	// pruneExemption says why the origin stays when its folder drops it, if it does.
	pruneExemption string
	// ownsAdopted is true if the nearest composite or Source counts what it adopts on the hub as made.
	ownsAdopted bool
}

func (t provenance) changeOf(action Action, id folder.ID) Change {
	return Change{
		Action: action, Group: id.Group, Kind: id.Kind, Namespace: id.Namespace, Name: id.Name,
		Origin: t.origin.String(), Live: t.dependencies, environment: t.environment,
	}
}

func (t provenance) dependingOn(live ...string) provenance {
	t.dependencies = slices.Concat(t.dependencies, live)
	slices.Sort(t.dependencies)
	t.dependencies = slices.Compact(t.dependencies)
	return t
}

// A delivery is a resource as one holder wants it.
type delivery struct {
	provenance
	fate.Resource
	// manifest is nil if its Object writes nothing.
	manifest map[string]any
}

func (d *delivery) change(action Action) Change {
	c := d.changeOf(action, folder.ID{GroupKind: d.Kind, Namespace: d.Ref.Namespace, Name: d.Ref.Name})
	c.Spoke = d.Spoke
	return c
}

// A compositeRender is a composite that could be rendered.
type compositeRender struct {
	provenance
	id       folder.ID
	resource fate.Resource
	empty    bool
	// connectionDetails go into a Secret.
	connectionDetails map[string]any
}

// An unknown is an input that only the hub can render.
type unknown struct {
	provenance
	input map[string]any
}

// unknownKey is the resource, and the entry within it, whose result is unknown.
type unknownKey struct {
	id        folder.ID
	entryPath string
}

func (u unknownKey) compare(other unknownKey) int {
	return cmp.Or(u.id.Compare(other.id), cmp.Compare(u.entryPath, other.entryPath))
}

func newPrediction(earlier *prediction) *prediction {
	return &prediction{
		hubState: hubState{all: map[folder.ID]manifest.Document{}}, earlier: earlier,
		delivered: map[fate.Key][]*delivery{}, unknown: map[unknownKey]*unknown{}, renders: map[holder]*compositeRender{},
		copies: map[holder]bool{}, environmentNames: map[string]bool{}, origins: map[folder.ID]bool{},
		programs: map[string]*render.Program{}, chosenSpokes: map[folder.ID][]string{}, onUnlistedSpokes: map[folder.ID]bool{}, unknownByOrigin: map[folder.ID][]provenance{},
	}
}

func predict(ctx context.Context, repo fs.FS, opts Options, earlier *prediction) (*prediction, error) {
	p := newPrediction(earlier)
	if err := p.load(ctx, repo, opts); err != nil {
		return nil, err
	}
	return p, p.predictFolders(ctx)
}

func (p *prediction) predictFolders(ctx context.Context) error {
	for _, f := range p.folders {
		for _, d := range f.docs {
			if isDefinition(d.Unstructured) {
				continue
			}
			if err := p.predictOrigin(ctx, f, d.DeepCopy()); err != nil {
				p.errs = append(p.errs, d.Errorf("", "%s: %w", folder.IDOf(d.Unstructured), err))
			}
		}
	}
	return ctx.Err()
}

// predictOrigin predicts all that comes of one resource in a folder.
func (p *prediction) predictOrigin(ctx context.Context, f sourceFolder, resource *unstructured.Unstructured) error {
	kind := resource.GroupVersionKind().GroupKind()
	xrd, isClaim := p.xrds.Find(kind)
	generates := f.hasGeneratedValues[folder.IDOf(resource)]
	if isClaim {
		_, options := folder.ForSource(f.source, p.environments.Named(f.source.Spec.Environment))
		resource.SetNamespace(cmp.Or(resource.GetNamespace(), options.Namespace))
	} else if xrd != nil || kind == kindObject {
		resource.SetNamespace("")
	}
	t := provenance{
		holder: holder{origin: folder.IDOf(resource)}, environment: f.source.Spec.Environment,
		deletedByName: xrd != nil || kind == kindObject, argument: hubclient.Argument(resource), ownsAdopted: f.source.Annotations[keys.AnnotationOwn] == "true",
	}
	if generates {
		t = t.dependingOn("its chart makes values from the time or chance, and the hub keeps its own")
	}
	if !f.source.Spec.Prune {
		t.pruneExemption = "its Source does not prune"
	} else if resource.GetAnnotations()[fleetv1.AnnotationPrune] == "Disabled" {
		t.pruneExemption = t.origin.String() + " is exempt from pruning"
	}
	if env, _ := p.environments.ForNamespace(resource.GetNamespace()); env != nil { // a conflict shows when a claim is placed
		t.environment = cmp.Or(t.environment, env.Name)
	}
	t.policyEnvironment, p.origins[t.origin] = t.environment, true
	var err error
	if isClaim {
		err = p.predictClaim(ctx, t, xrd, resource)
	} else {
		err = p.predictResource(ctx, t, resource, 0)
	}
	if err != nil {
		p.markUnknown(t.dependingOn("it did not render before the change"), t.origin, nil)
	}
	return err
}

// predictResource predicts a composite, an Object, or a resource that stays on the hub.
func (p *prediction) predictResource(ctx context.Context, t provenance, u *unstructured.Unstructured, depth int) error {
	switch kind := u.GroupVersionKind().GroupKind(); {
	case p.isComposite(kind):
		return p.predictComposite(ctx, t, u, depth)
	case kind == kindObject:
		return p.predictObject(t, u)
	}
	if depth > 0 {
		u.SetOwnerReferences(nil)
		u.SetGenerateName("")
	}
	resource, err := fate.ResourceOf(u)
	resource.Owned = resource.Owned || t.ownsAdopted
	p.deliver(&delivery{t, resource, u.Object})
	return err
}

func (p *prediction) predictObject(t provenance, u *unstructured.Unstructured) error {
	var object objectv1.Object
	delivered, _, _ := unstructured.NestedMap(u.Object, "spec", "forProvider", "manifest")
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(u.Object, &object); err != nil || delivered == nil {
		return cmp.Or(err, fmt.Errorf("the Object %s has no spec.forProvider.manifest", u.GetName()))
	}
	unstructured.RemoveNestedField(u.Object, "status") // a file may be an export
	resource, err := fate.ResourceOf(u)
	if err != nil {
		return err
	}
	d := &delivery{provenance: t.dependingOn(copiedFields(&object)...), Resource: resource}
	if may := management.PolicyOf(&object); may.Create || may.Update {
		(&unstructured.Unstructured{Object: delivered}).SetName(resource.Ref.Name)
		d.manifest = delivered
	} else if !may.Delete {
		return nil // it only observes
	}
	if u.GetAnnotations()[keys.AnnotationPaused] == "true" {
		d.provenance = d.dependingOn("its Object is paused")
	}
	if i := slices.IndexFunc(p.configs, func(c spokev1.ProviderConfig) bool { return c.Name == d.Spoke }); i >= 0 && d.environment == "" {
		d.environment = strings.Join(p.environments.ForSpoke(&p.configs[i]), ", ")
	}
	p.deliver(d)
	return nil
}

// deliver keeps the manifests of Objects that share a resource side by side.
func (p *prediction) deliver(d *delivery) { p.delivered[d.Key()] = append(p.delivered[d.Key()], d) }

// markUnknown records that only the hub can tell what comes of an input.
func (p *prediction) markUnknown(t provenance, id folder.ID, input map[string]any) {
	p.unknownByOrigin[t.origin] = append(p.unknownByOrigin[t.origin], t)
	p.unknown[unknownKey{id, t.entryPath}] = &unknown{t, input}
}

// mayInclude reports whether a delivery of the other prediction may be among this one's unknowns.
func (p *prediction) mayInclude(d *delivery) bool {
	return slices.ContainsFunc(p.unknownByOrigin[d.origin], func(t provenance) bool { return strings.HasPrefix(d.entryPath+"/", t.entryPath+"/") })
}
