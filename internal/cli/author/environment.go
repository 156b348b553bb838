package author

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	kubernetes "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	"github.com/axle-hub/axle/internal/cli/forecast"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/content/manifest"
	"github.com/axle-hub/axle/placement"
)

var (
	kindEnvironment    = fleet.GroupVersion.WithKind("Environment").GroupKind()
	kindProviderConfig = kubernetes.GroupVersion.WithKind("ProviderConfig").GroupKind()
)

// fleetInputs are what the inputs say of where a claim runs.
type fleetInputs struct {
	environments fleet.Environments
	configs      []kubernetes.ProviderConfig
	// namespace and spoke are from flags.
	namespace, spoke string
}

func isFleetInput(d manifest.Document) bool {
	kind := d.GroupVersionKind().GroupKind()
	return kind == kindEnvironment || kind == kindProviderConfig
}

// fleetInputs takes the first resource of each name, since one folder is often given twice.
func (l *loader) fleetInputs(o *renderOptions, docs []manifest.Document) fleetInputs {
	each := func(kind schema.GroupKind) (found []manifest.Document) {
		for _, d := range docs {
			if d.GroupVersionKind().GroupKind() == kind && !slices.ContainsFunc(found, func(f manifest.Document) bool { return f.GetName() == d.GetName() }) {
				found = append(found, d)
			}
		}
		return found
	}
	return fleetInputs{decodeAll[fleet.Environment](l, each(kindEnvironment)), decodeAll[kubernetes.ProviderConfig](l, each(kindProviderConfig)), o.namespace, o.spoke}
}

// compositeFor returns a claim's composite as the hub would make it for one spoke.
func (s fleetInputs) compositeFor(kind xr.Kind, claim *unstructured.Unstructured, warn func(string)) (*unstructured.Unstructured, error) {
	switch stated := claim.GetNamespace(); {
	case stated != "" && s.namespace != "" && stated != s.namespace:
		return nil, fmt.Errorf("the claim is in the namespace %s, and --namespace is %s", stated, s.namespace)
	case stated == "" && s.namespace == "" && len(s.environments) == 1:
		claim.SetNamespace(s.environments[0].ClaimNamespaces()[0]) // as its Source would
	default:
		claim.SetNamespace(cmp.Or(stated, s.namespace, metav1.NamespaceDefault))
	}
	env, err := s.environments.ForNamespace(claim.GetNamespace())
	if err != nil {
		return nil, err
	}
	if env == nil && len(s.environments) > 0 {
		warn(fmt.Sprintf("no Environment among the inputs has the namespace %s, so none is used; give the claim's with --namespace", claim.GetNamespace()))
	}
	spoke, err := s.chooseSpoke(kind, claim, env, warn)
	if err != nil {
		return nil, err
	}
	return kind.FromClaim(claim, env, spoke)
}

func (s fleetInputs) chooseSpoke(kind xr.Kind, claim *unstructured.Unstructured, env *fleet.Environment, warn func(string)) (xr.Spoke, error) {
	narrowing, err := kind.Placement(claim)
	if err != nil {
		return xr.Spoke{}, err
	}
	rules, err := placement.RulesFor(s.environments, claim.GetNamespace(), narrowing)
	switch {
	case err != nil:
		return xr.Spoke{}, err
	case !rules.Placed() && s.spoke != "":
		return xr.Spoke{}, fmt.Errorf("--spoke %s has no effect: neither the claim nor an Environment among the inputs places it", s.spoke)
	case !rules.Placed():
		return xr.Spoke{}, nil
	case !forecast.ReachesAny(rules, s.configs):
		standIn := forecast.StandIn(claim, env)
		if standIn.Name = cmp.Or(s.spoke, standIn.Name); s.spoke == "" {
			warn(fmt.Sprintf("the inputs have no ProviderConfig for the claim, so %q stands for each of its spokes", standIn.Name))
		}
		return standIn, nil
	}
	// A claim that is on the spoke already stays there, whichever spokes a count would choose.
	spokes := forecast.Place(claim, rules, s.configs, strings.Fields(s.spoke))
	var names []string
	for _, spoke := range spokes {
		if names = append(names, spoke.Name); spoke.Name == s.spoke {
			return spoke, nil
		}
	}
	switch {
	case len(spokes) == 0:
		return xr.Spoke{}, fmt.Errorf("the placement of %s allows none of the ProviderConfigs among the inputs", claim.GetName())
	case s.spoke != "":
		return xr.Spoke{}, fmt.Errorf("%s is not placed on %s, but on %s", claim.GetName(), s.spoke, strings.Join(names, ", "))
	case len(spokes) > 1:
		warn(fmt.Sprintf("this is the copy for %s; --spoke gives that for %s", names[0], strings.Join(names[1:], ", ")))
	}
	return spokes[0], nil
}
