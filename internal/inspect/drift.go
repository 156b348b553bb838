package inspect

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/axle-hub/axle/apis/keys"
	kubernetesv1alpha2 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
	"github.com/axle-hub/axle/internal/lookup"
	"github.com/axle-hub/axle/internal/sheet"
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
}

// Drifts has the standing ones last, where a terminal leaves them in view, and is otherwise in order of time.
type Drifts []Drift

// ListDrift returns the drift below a claim or, for nil, of every Object. The claims' namespace and
// the spoke may each be "" for all.
func ListDrift(ctx context.Context, h lookup.Hub, claim *lookup.Claim, namespace, spoke string) (Drifts, error) {
	drifts := Drifts{}
	visit := func(object *unstructured.Unstructured) error {
		d, err := driftOf(object)
		if len(d.Fields) > 0 && (spoke == "" || d.Spoke == spoke) && (namespace == "" || path.Dir(d.Claim) == namespace) {
			drifts = append(drifts, d)
		}
		return err
	}
	var err error
	if claim == nil {
		err = eachObject(ctx, h, visit)
	} else {
		err = eachObjectOf(ctx, h, *claim, visit)
	}
	slices.SortStableFunc(drifts, func(a, b Drift) int {
		switch {
		case a.Standing == b.Standing:
			return a.Fields[0].Time.Compare(b.Fields[0].Time.Time)
		case a.Standing:
			return 1
		}
		return -1
	})
	return drifts, err
}

func eachObject(ctx context.Context, h lookup.Hub, visit func(*unstructured.Unstructured) error) error {
	// Each takes a kind that is not served for an empty one, and "no drift" must not be said of the wrong cluster.
	if _, err := h.RESTMapper().RESTMapping(kubernetesv1alpha2.ObjectKind.GroupKind()); err != nil {
		return err
	}
	return h.Each(ctx, kubernetesv1alpha2.ObjectKind, visit)
}

func eachObjectOf(ctx context.Context, h lookup.Hub, claim lookup.Claim, visit func(*unstructured.Unstructured) error) error {
	tree, err := ReadTree(ctx, h, claim)
	if err != nil {
		return err
	}
	for n := range tree.All() {
		if n.IsObject() {
			err = cmp.Or(err, visit(n.resource))
		}
	}
	return err
}

func driftOf(object *unstructured.Unstructured) (Drift, error) {
	labels := object.GetLabels()
	d := Drift{
		Object: object.GetName(), Claim: path.Join(labels[keys.LabelClaimNamespace], labels[keys.LabelClaimName]),
		Standing: lookup.Condition(object, keys.Drifted).Status == metav1.ConditionTrue,
	}
	target := targetOf(object)
	d.Spoke, d.Resource = target.Spoke, target.Title()
	records, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "drift")
	var status kubernetesv1alpha2.ObjectStatus
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"drift": records}, &status); err != nil {
		return d, fmt.Errorf("read the drift of Object %s: %w", d.Object, err)
	}
	d.Fields = status.Drift
	return d, nil
}

// Standing counts the resources that differ from their manifests now.
func (ds Drifts) Standing() (n int) {
	for _, d := range ds {
		if d.Standing {
			n++
		}
	}
	return n
}

// Write prints a diff of each field, from the manifest to the spoke.
func (ds Drifts) Write(s sheet.Sheet) {
	if len(ds) == 0 {
		s.Line("No drift.")
	}
	for i, d := range ds {
		if i > 0 {
			s.Line()
		}
		state, origin := sheet.Good.Of("repaired"), "Object "+d.Object
		if d.Standing {
			state = sheet.Warn.Of("drifted")
		}
		if d.Claim != "" {
			origin = "claim " + d.Claim
		}
		s.Line(sheet.Bold.Of(d.Resource), " on ", d.Spoke, " (", origin, "): ", state)
		for _, f := range d.Fields {
			field := f.Path
			if field == "." {
				field = "the resource"
			}
			s.Line("  ", field, ", changed by ", cmp.Or(f.Manager, "an unknown client"), " at ", f.Time.UTC().Format(time.RFC3339))
			s.Line(sheet.Good.Of("  - wanted " + cmp.Or(f.Wanted, "nothing")))
			s.Line(sheet.Bad.Of("  + found  " + cmp.Or(f.Found, "nothing")))
		}
	}
}
