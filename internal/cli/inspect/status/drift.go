package status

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
	spokev1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/cli/hubclient"
	"github.com/axle-hub/axle/internal/cli/output"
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
	Standing bool             `json:"standing"`
	Fields   []objectv1.Drift `json:"fields"`
	// MoreFields counts those that a claim's status had no room for.
	MoreFields int32 `json:"moreFields,omitempty"`
}

// Drifts has the unrepaired ones last, where a terminal leaves them in view, and is otherwise in order of time.
type Drifts []Drift

// ListDrift returns the drift below a claim or, for nil, of every Object that the user may see. The
// claims' namespace and the spoke may each be "" for all. standing counts the resources that differ
// from their manifests now, including those that a claim's status has no room for (on any spoke).
func ListDrift(ctx context.Context, h hubclient.Client, claim *hubclient.Claim, namespace, spoke string) (_ Drifts, standing int, _ error) {
	c := &driftCollector{hub: h, namespace: namespace, spoke: spoke, found: Drifts{}}
	var err error
	if claim != nil {
		var tree *Tree
		if tree, err = visibleTree(ctx, h, *claim); err == nil {
			err = c.addTree(tree, *claim)
		}
	} else if err = c.addAllObjects(ctx); apierrors.IsForbidden(err) {
		err = c.addClaimReports(ctx)
	}
	if err == nil && len(c.found) == 0 {
		err = c.checkFilters(ctx)
	}
	slices.SortStableFunc(c.found, func(a, b Drift) int {
		switch {
		case a.Standing == b.Standing:
			return a.Fields[0].Time.Compare(b.Fields[0].Time.Time)
		case a.Standing:
			return 1
		}
		return -1
	})
	return c.found, c.standing, err
}

type driftCollector struct {
	hub              hubclient.Client
	namespace, spoke string

	found    Drifts
	standing int
}

// checkFilters fails for a spoke or namespace that does not exist, so that a typo does not read as
// "no drift". It ignores other errors, since the user may lack the right to check.
func (c *driftCollector) checkFilters(ctx context.Context) error {
	absent := func(name string, into client.Object) bool {
		return name != "" && apierrors.IsNotFound(c.hub.Get(ctx, client.ObjectKey{Name: name}, into))
	}
	switch {
	case absent(c.spoke, &spokev1.ProviderConfig{}):
		return fmt.Errorf("there is no spoke %s: `axle spoke list` names them", c.spoke)
	case absent(c.namespace, &corev1.Namespace{}):
		return fmt.Errorf("there is no namespace %s", c.namespace)
	}
	return nil
}

func (c *driftCollector) addAllObjects(ctx context.Context) error {
	// ForEach treats a kind that is not served as empty. A cluster that is no hub must give an error instead.
	if _, err := c.hub.RESTMapper().RESTMapping(objectv1.ObjectKind.GroupKind()); err != nil {
		return err
	}
	return c.hub.ForEach(ctx, objectv1.ObjectKind, func(object *unstructured.Unstructured) error {
		labels := object.GetLabels()
		return c.addNode(claimtree.Of(object), labels[keys.LabelClaimNamespace], labels[keys.LabelClaimName])
	})
}

func (c *driftCollector) addClaimReports(ctx context.Context) error {
	claims, err := c.hub.VisibleClaims(ctx, c.namespace)
	for _, claim := range claims {
		err = cmp.Or(err, c.addTree(reportedTree(c.hub, claim), claim))
	}
	return err
}

func (c *driftCollector) addTree(tree *Tree, claim hubclient.Claim) (err error) {
	for n := range tree.All() {
		err = cmp.Or(err, c.addNode(n, claim.GetNamespace(), claim.GetName()))
	}
	if o := tree.Omitted; o.Drifted+o.Repaired > 0 {
		c.standing += int(o.Drifted)
		c.hub.Warnf("the list is cut: the status of %s has no room for %d more resources that have drifted, and %d that were repaired", claim, o.Drifted, o.Repaired)
	}
	// Without a report, the claim's own condition is all that tells of drift.
	if len(tree.Children) == 0 && tree.Drifted == metav1.ConditionTrue {
		c.standing++
	}
	return err
}

func (c *driftCollector) addNode(n *Node, namespace, claim string) error {
	fields, more, err := n.Drift()
	if len(fields) == 0 || len(n.Children) == 0 || c.spoke != "" && n.Spoke != c.spoke || c.namespace != "" && namespace != c.namespace {
		return err
	}
	d := Drift{
		Spoke: n.Spoke, Resource: n.Children[0].Title(), Object: n.Name, Claim: path.Join(namespace, claim),
		Standing: n.Drifted == metav1.ConditionTrue, Fields: fields, MoreFields: more,
	}
	if c.found = append(c.found, d); d.Standing {
		c.standing++
	}
	return nil
}

// Print prints a diff of each field, from the manifest to the spoke.
func (ds Drifts) Print(p output.Printer) {
	if len(ds) == 0 {
		p.Line("No drift.")
	}
	for i, d := range ds {
		if i > 0 {
			p.Line()
		}
		state, origin := output.Good.Of("repaired"), "Object "+d.Object
		if d.Standing {
			state = output.Warn.Of("drifted")
		}
		if d.Claim != "" {
			origin = "claim " + d.Claim
		}
		p.Line(output.Bold.Of(d.Resource), " on ", d.Spoke, " (", origin, "): ", state)
		for _, f := range d.Fields {
			field := f.Path
			if field == "." {
				field = "the resource"
			}
			p.Line("  ", field, ", changed by ", cmp.Or(f.Manager, "an unknown client"), " at ", f.Time.UTC().Format(time.RFC3339))
			p.Line(output.Good.Of("  - wanted " + cmp.Or(f.Wanted, "nothing")))
			p.Line(output.Bad.Of("  + found  " + cmp.Or(f.Found, "nothing")))
		}
		if d.MoreFields > 0 {
			p.Line("  And ", d.MoreFields, " more fields, which the claim's status has no room for.")
		}
	}
}
