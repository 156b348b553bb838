package view

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	kubernetesv1alpha2 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/lookup"
	"github.com/axle-hub/axle/internal/cli/table"
	"github.com/axle-hub/axle/internal/composition/claimtree"
)

// Drift is the last drift of one resource.
type Drift struct {
	Spoke    string `json:"spoke"`
	Resource string `json:"resource"`
	Object   string `json:"object"`
	// Claim is NAMESPACE/NAME, if the Object descends from one.
	Claim string `json:"claim,omitempty"`
	// Standing is false once the resource matches its manifest again.
	Standing bool                       `json:"standing"`
	Fields   []kubernetesv1alpha2.Drift `json:"fields"`
	// MoreFields counts those that a claim's status had no room for.
	MoreFields int32 `json:"moreFields,omitempty"`
}

// Drifts has the standing ones last, where a terminal leaves them in view, and is otherwise in order of time.
type Drifts []Drift

// ListDrift returns the drift below a claim or, for nil, of every Object that the person may see. The
// claims' namespace and the spoke may each be "" for all. Standing counts the resources that differ
// from their manifests now, also those that a claim's status has no room for, on whichever spoke.
func ListDrift(ctx context.Context, h lookup.Client, claim *lookup.Claim, namespace, spoke string) (_ Drifts, standing int, _ error) {
	g := &driftCollector{hub: h, namespace: namespace, spoke: spoke, found: Drifts{}}
	var err error
	if claim != nil {
		err = g.addClaim(ctx, *claim)
	} else if err = g.addAllObjects(ctx); apierrors.IsForbidden(err) {
		err = g.addClaimReports(ctx)
	}
	if err == nil && len(g.found) == 0 {
		err = g.checkFilters(ctx)
	}
	slices.SortStableFunc(g.found, func(a, b Drift) int {
		switch {
		case a.Standing == b.Standing:
			return a.Fields[0].Time.Compare(b.Fields[0].Time.Time)
		case a.Standing:
			return 1
		}
		return -1
	})
	return g.found, g.standing, err
}

type driftCollector struct {
	hub              lookup.Client
	namespace, spoke string

	found    Drifts
	standing int
}

// checkFilters keeps a misspelt spoke or namespace from passing for one without drift. Not everyone may look.
func (g *driftCollector) checkFilters(ctx context.Context) error {
	absent := func(name string, into client.Object) bool {
		return name != "" && apierrors.IsNotFound(g.hub.Get(ctx, client.ObjectKey{Name: name}, into))
	}
	switch {
	case absent(g.spoke, &kubernetesv1alpha1.ProviderConfig{}):
		return fmt.Errorf("there is no spoke %s: `axle spoke list` names them", g.spoke)
	case absent(g.namespace, &corev1.Namespace{}):
		return fmt.Errorf("there is no namespace %s", g.namespace)
	}
	return nil
}

func (g *driftCollector) addAllObjects(ctx context.Context) error {
	// Each takes a kind that is not served for an empty one, and "no drift" must not be said of the wrong cluster.
	if _, err := g.hub.RESTMapper().RESTMapping(kubernetesv1alpha2.ObjectKind.GroupKind()); err != nil {
		return err
	}
	return g.hub.ForEach(ctx, kubernetesv1alpha2.ObjectKind, func(object *unstructured.Unstructured) error {
		labels := object.GetLabels()
		return g.addNode(claimtree.Of(object), labels[keys.LabelClaimNamespace], labels[keys.LabelClaimName])
	})
}

func (g *driftCollector) addClaim(ctx context.Context, claim lookup.Claim) error {
	tree, err := visibleTree(ctx, g.hub, claim)
	if err != nil {
		return err
	}
	return g.addTree(tree, claim)
}

func (g *driftCollector) addClaimReports(ctx context.Context) error {
	claims, err := g.hub.VisibleClaims(ctx, g.namespace)
	for _, claim := range claims {
		err = cmp.Or(err, g.addTree(reportedTree(g.hub, claim), claim))
	}
	return err
}

func (g *driftCollector) addTree(tree *Tree, claim lookup.Claim) (err error) {
	for n := range tree.All() {
		err = cmp.Or(err, g.addNode(n, claim.GetNamespace(), claim.GetName()))
	}
	if o := tree.Omitted; o.Drifted+o.Repaired > 0 {
		g.standing += int(o.Drifted)
		g.hub.Warnf("the list is cut: the status of %s has no room for %d more resources that have drifted, and %d that were repaired", claim, o.Drifted, o.Repaired)
	}
	// Without a report, the claim's own condition is all that tells of drift.
	if len(tree.Children) == 0 && tree.Drifted == metav1.ConditionTrue {
		g.standing++
	}
	return err
}

func (g *driftCollector) addNode(n *Node, namespace, claim string) error {
	fields, more, err := n.Drift()
	if len(fields) == 0 || len(n.Children) == 0 || g.spoke != "" && n.Spoke != g.spoke || g.namespace != "" && namespace != g.namespace {
		return err
	}
	d := Drift{
		Spoke: n.Spoke, Resource: n.Children[0].Title(), Object: n.Name, Claim: path.Join(namespace, claim),
		Standing: n.Drifted == metav1.ConditionTrue, Fields: fields, MoreFields: more,
	}
	if g.found = append(g.found, d); d.Standing {
		g.standing++
	}
	return nil
}

// Print prints a diff of each field, from the manifest to the spoke.
func (ds Drifts) Print(s table.Printer) {
	if len(ds) == 0 {
		s.Line("No drift.")
	}
	for i, d := range ds {
		if i > 0 {
			s.Line()
		}
		state, origin := table.Good.Of("repaired"), "Object "+d.Object
		if d.Standing {
			state = table.Warn.Of("drifted")
		}
		if d.Claim != "" {
			origin = "claim " + d.Claim
		}
		s.Line(table.Bold.Of(d.Resource), " on ", d.Spoke, " (", origin, "): ", state)
		for _, f := range d.Fields {
			field := f.Path
			if field == "." {
				field = "the resource"
			}
			s.Line("  ", field, ", changed by ", cmp.Or(f.Manager, "an unknown client"), " at ", f.Time.UTC().Format(time.RFC3339))
			s.Line(table.Good.Of("  - wanted " + cmp.Or(f.Wanted, "nothing")))
			s.Line(table.Bad.Of("  + found  " + cmp.Or(f.Found, "nothing")))
		}
		if d.MoreFields > 0 {
			s.Line("  And ", d.MoreFields, " more fields, which the claim's status has no room for.")
		}
	}
}
