package author

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleetv1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/author/offline"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/placement"
)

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
