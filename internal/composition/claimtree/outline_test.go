package claimtree

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	fleetv1alpha1 "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	objectv1 "github.com/axle-hub/axle/apis/kubernetes/v1alpha2"
)

const resources = `
top: {apiVersion: a/v1, kind: XApp, metadata: {name: top, uid: a, finalizers: [composite.apiextensions.crossplane.io]},
  spec: {fleet: {spoke: eu}, resourceRefs: [{name: nested}, {name: away}, {kind: Lost, name: lost}, {name: bucket}]},
  status: {conditions: [{type: Healthy, status: "False", message: the composite's words}]}}
nested: {apiVersion: a/v1, kind: XPart, metadata: {name: nested, uid: b}, spec: {resourceRefs: [{name: well}]}}
well: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: well},
  spec: {providerConfigRef: {name: eu}, forProvider: {manifest: {kind: Service, metadata: {name: web, namespace: shop}}}},
  status: {conditions: [{type: Synced, status: "True"}, {type: Ready, status: "True"}, {type: Healthy, status: "True"}, {type: Drifted, status: "False"}]}}
away: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: away},
  spec: {providerConfigRef: {name: us}, forProvider: {manifest: {kind: Job}}},
  status: {conditions: [{type: Synced, status: "True"}, {type: Healthy, status: "False", message: it failed}]}}
bucket: {apiVersion: s3/v1, kind: Bucket, metadata: {name: bucket, uid: c}, status: {conditions: [{type: Ready, status: "False", message: hunter2}]}}
`

func TestAnOutlineGivesTheTreeBackWithoutAProvidersWords(t *testing.T) {
	var hub map[string]*unstructured.Unstructured
	if err := yaml.Unmarshal([]byte(resources), &hub); err != nil {
		t.Fatal(err)
	}
	tree, err := Read(t.Context(), func(_ context.Context, _ schema.GroupVersionKind, key types.NamespacedName) (*unstructured.Unstructured, error) {
		return hub[key.Name], nil
	}, hub["top"])
	if err != nil {
		t.Fatal(err)
	}
	outline, err := tree.Outline()
	if err != nil {
		t.Fatal(err)
	}
	text := func(n *Node) string {
		n.MarkCauses()
		encoded, _ := yaml.Marshal(n)
		return string(encoded)
	}
	tree.Children[3].Message = ""
	if diff := cmp.Diff(text(tree), text(outline.Trees()[0])); diff != "" {
		t.Errorf("(-read +outlined):\n%s", diff)
	}
	if well := outline[2]; well.State != nil || well.Spoke != "" || well.Kind != "" {
		t.Errorf("an Object that is well takes %+v", well)
	}
}

func TestTruncatingKeepsTheMostUrgentWithTheirParents(t *testing.T) {
	drift := []objectv1.Drift{{Path: "spec.replicas"}}
	var all Outline
	for i := range 1000 {
		all = append(all, Outline{{Name: fmt.Sprint("copy-", i)}, {Depth: 1, Name: fmt.Sprint("a-", i)}, {Depth: 1, Name: fmt.Sprint("b-", i)}}...)
	}
	all[3*900+2].State = &fleetv1alpha1.ReportedState{Gravity: int32(severityFailed)}
	all[3*800+1].Drift = drift
	kept, omitted := all.Truncate()
	var last []string
	for _, entry := range kept[len(kept)-4:] {
		last = append(last, entry.Name)
	}
	if got := strings.Join(last, " "); got != "copy-800 a-800 copy-900 b-900" || len(kept) != maxResources ||
		omitted != (fleetv1alpha1.Omitted{Resources: 3000 - maxResources}) {
		t.Errorf("kept %d, which end in %s, and omitted %+v", len(kept), got, omitted)
	}

	for i := range 1000 {
		all[3*i+1].Drift, all[3*i+1].State = drift, &fleetv1alpha1.ReportedState{Drifted: "True", Message: strings.Repeat("x", maxMessage)}
	}
	all[2].Drift = drift
	kept, omitted = all.Truncate()
	encoded, _ := json.Marshal(kept)
	shown := int32(strings.Count(string(encoded), "spec.replicas"))
	if len(encoded) > maxBytes || kept[len(kept)-1].Name != "b-900" || shown == 0 || omitted.Drifted != 1000-shown || omitted.Repaired != 1 {
		t.Errorf("kept %d bytes with %d drifts, and omitted %+v", len(encoded), shown, omitted)
	}
}
