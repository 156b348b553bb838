package author

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	xpv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/placement"
)

// chooseComposition takes the only Composition, or selects among several as the hub would.
func chooseComposition(subject manifest.Document, xrd *xpv1.CompositeResourceDefinition, all []xpv1.Composition) (int, error) {
	if len(all) == 1 {
		return 0, nil
	}
	if xrd == nil {
		return 0, fmt.Errorf("there are %d Compositions: give one, or give --xrd so that one can be selected", len(all))
	}
	name, err := xr.SelectComposition(xrd, subject.Unstructured, all)
	i := slices.IndexFunc(all, func(c xpv1.Composition) bool { return c.Name == name })
	if err == nil && i < 0 {
		err = fmt.Errorf("%s selects the Composition %s, which was not given", subject.GetName(), name)
	}
	return i, err
}

// composite returns the subject as the hub would store it, or the composite of a claim.
func (l *loader) composite(subject manifest.Document, xrd *xpv1.CompositeResourceDefinition, composition *xpv1.Composition, fleet fleetInputs) (*unstructured.Unstructured, error) {
	u := subject.DeepCopy()
	kind := xr.Kind{Claim: u.GroupVersionKind(), Composite: composition.Spec.CompositeTypeRef.GroupVersionKind()}
	isComposite := kind.Claim.GroupKind() == kind.Composite.GroupKind()
	if xrd != nil && xrd.CompositeGVK().GroupKind() != kind.Composite.GroupKind() || xrd == nil && !isComposite && !looksLikeClaim(u, kind) {
		return nil, subject.Errorf("kind", "the Composition %s is for %s, not %s (for a claim, give its XRD with --xrd)",
			composition.Name, kind.Composite.GroupKind(), kind.Claim.GroupKind())
	}
	if xrd != nil {
		unknown, err := offline.ApplyDefaults(xrd, u)
		if err == nil {
			kind, err = xr.KindOf(xrd)
		}
		if err != nil {
			return nil, subject.Errorf("", "%w", err)
		}
		for _, path := range unknown {
			l.warn(subject.Errorf(path, "%s is not in the XRD, and the hub would drop it", path).Error())
		}
	}
	switch {
	case isComposite && fleet.namespace+fleet.spoke != "":
		return nil, subject.Errorf("kind", "--namespace and --spoke are for a claim, and %s is a composite", u.GetKind())
	case isComposite && len(fleet.environments) > 0:
		l.warn(fmt.Sprintf("an Environment applies to claims, and %s is a composite, so none is used", u.GetKind()))
		fallthrough
	case isComposite:
		return u, nil
	}
	composite, err := fleet.compositeFor(kind, u, l.warn)
	if err == nil && xrd != nil {
		_, err = offline.ApplyDefaults(xrd, composite)
	}
	return composite, err
}

// looksLikeClaim guesses, when there is no XRD to ask.
func looksLikeClaim(u *unstructured.Unstructured, kind xr.Kind) bool {
	claim, composite := strings.TrimSuffix(kind.Claim.Kind, "Claim"), kind.Composite.Kind
	named := composite == claim || composite == "X"+claim || composite == "Composite"+claim
	return kind.Claim.Group == kind.Composite.Group && (named || u.GetNamespace() != "")
}

var (
	kindEnvironment    = fleetv1.GroupVersion.WithKind("Environment").GroupKind()
	kindProviderConfig = spokev1.GroupVersion.WithKind("ProviderConfig").GroupKind()
)

// fleetInputs are the Environments and ProviderConfigs among the files, which decide where a claim runs.
type fleetInputs struct {
	environments fleetv1.Environments
	configs      []spokev1.ProviderConfig
	// namespace and spoke are from flags.
	namespace, spoke string
}

func isFleetInput(d manifest.Document) bool {
	kind := d.GroupVersionKind().GroupKind()
	return kind == kindEnvironment || kind == kindProviderConfig
}

// fleetInputs keeps the first resource of each name, since one folder is often given twice.
func (l *loader) fleetInputs(o *renderOptions, docs []manifest.Document) fleetInputs {
	each := func(kind schema.GroupKind) (found []manifest.Document) {
		for _, d := range docs {
			if d.GroupVersionKind().GroupKind() == kind && !slices.ContainsFunc(found, func(f manifest.Document) bool { return f.GetName() == d.GetName() }) {
				found = append(found, d)
			}
		}
		return found
	}
	return fleetInputs{decodeAll[fleetv1.Environment](l, each(kindEnvironment)), decodeAll[spokev1.ProviderConfig](l, each(kindProviderConfig)), o.namespace, o.spoke}
}

// compositeFor returns a claim's composite as the hub would make it for one spoke.
func (in fleetInputs) compositeFor(kind xr.Kind, claim *unstructured.Unstructured, warn func(string)) (*unstructured.Unstructured, error) {
	switch stated := claim.GetNamespace(); {
	case stated != "" && in.namespace != "" && stated != in.namespace:
		return nil, fmt.Errorf("the claim is in the namespace %s, and --namespace is %s", stated, in.namespace)
	case stated == "" && in.namespace == "" && len(in.environments) == 1:
		claim.SetNamespace(in.environments[0].ClaimNamespaces()[0]) // as its Source would
	default:
		claim.SetNamespace(cmp.Or(stated, in.namespace, metav1.NamespaceDefault))
	}
	env, err := in.environments.ForNamespace(claim.GetNamespace())
	if err != nil {
		return nil, err
	}
	if env == nil && len(in.environments) > 0 {
		warn(fmt.Sprintf("no Environment among the inputs has the namespace %s, so none is used; give the claim's with --namespace", claim.GetNamespace()))
	}
	spoke, err := in.chooseSpoke(kind, claim, env, warn)
	if err != nil {
		return nil, err
	}
	return kind.FromClaim(claim, env, spoke)
}

func (in fleetInputs) chooseSpoke(kind xr.Kind, claim *unstructured.Unstructured, env *fleetv1.Environment, warn func(string)) (xr.Spoke, error) {
	narrowing, err := kind.Placement(claim)
	if err != nil {
		return xr.Spoke{}, err
	}
	rules, err := placement.RulesFor(in.environments, claim.GetNamespace(), narrowing)
	switch {
	case err != nil:
		return xr.Spoke{}, err
	case !rules.Placed() && in.spoke != "":
		return xr.Spoke{}, fmt.Errorf("--spoke %s has no effect: neither the claim nor an Environment among the inputs places it", in.spoke)
	case !rules.Placed():
		return xr.Spoke{}, nil
	case !offline.ReachesAny(rules, in.configs):
		standIn := offline.StandIn(claim, env)
		if standIn.Name = cmp.Or(in.spoke, standIn.Name); in.spoke == "" {
			warn(fmt.Sprintf("the inputs have no ProviderConfig for the claim, so %q stands for each of its spokes", standIn.Name))
		}
		return standIn, nil
	}
	// A claim that is on the spoke already stays there, whichever spokes a count would choose.
	spokes := offline.Place(claim, rules, in.configs, strings.Fields(in.spoke))
	var names []string
	for _, spoke := range spokes {
		if names = append(names, spoke.Name); spoke.Name == in.spoke {
			return spoke, nil
		}
	}
	switch {
	case len(spokes) == 0:
		return xr.Spoke{}, fmt.Errorf("the placement of %s allows none of the ProviderConfigs among the inputs", claim.GetName())
	case in.spoke != "":
		return xr.Spoke{}, fmt.Errorf("%s is not placed on %s, but on %s", claim.GetName(), in.spoke, strings.Join(names, ", "))
	case len(spokes) > 1:
		warn(fmt.Sprintf("this is the copy for %s; --spoke gives that for %s", names[0], strings.Join(names[1:], ", ")))
	}
	return spokes[0], nil
}
