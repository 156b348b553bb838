package bench_test

import (
	"encoding/json"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

type fields = map[string]any

var (
	claimKind     = testenv.KindOf("bench.example.org/v1", "App")
	claimResource = schema.GroupVersionResource{Group: "bench.example.org", Version: "v1", Resource: "apps"}
)

const firstValue = "first"

// A part is one of the five resources that a claim puts on its spoke.
type part struct {
	kind   testenv.Kind
	plural string
	body   func(name string) fields
	// copies maps a field of the manifest to the claim's field that fills it.
	copies map[string]string
}

var parts = []part{
	{
		kind: testenv.ConfigMap, plural: "configmaps", copies: map[string]string{"data.value": "spec.value"},
		body: func(string) fields { return fields{"data": fields{"value": firstValue}} },
	},
	{
		kind: testenv.Secret, plural: "secrets",
		body: func(string) fields { return fields{"data": fields{"example": "bm90IGEgc2VjcmV0"}} },
	},
	{
		kind: testenv.KindOf("v1", "ServiceAccount"), plural: "serviceaccounts",
		body: func(string) fields { return fields{"automountServiceAccountToken": false} },
	},
	{
		kind: testenv.Service, plural: "services", copies: map[string]string{"spec.selector.app": "spec.name"},
		body: func(name string) fields {
			return fields{"spec": fields{"clusterIP": "None", "selector": fields{"app": name}, "ports": []any{fields{"port": 80, "protocol": "TCP"}}}}
		},
	},
	{
		kind: testenv.Deployment, plural: "deployments",
		copies: map[string]string{"spec.selector.matchLabels.app": "spec.name", "spec.template.metadata.labels.app": "spec.name"},
		body: func(name string) fields {
			return fields{"spec": fields{
				"replicas": 0,
				"selector": fields{"matchLabels": fields{"app": name}},
				"template": fields{
					"metadata": fields{"labels": fields{"app": name}},
					"spec":     fields{"containers": []any{fields{"name": "app", "image": "registry.invalid/app:1"}}},
				},
			}}
		},
	},
}

func (p part) resource() schema.GroupVersionResource {
	return schema.FromAPIVersionAndKind(p.kind.APIVersion, p.kind.Kind).GroupVersion().WithResource(p.plural)
}

func (p part) manifest(namespace, name string) fields {
	m := p.body(name)
	m["apiVersion"], m["kind"], m["metadata"] = p.kind.APIVersion, p.kind.Kind, fields{"namespace": namespace, "name": name}
	return m
}

type compositionMode string

const (
	pipeline  compositionMode = "Pipeline"
	resources compositionMode = "Resources"
)

// composition wraps each part in an Object. It has the name of the namespace that it delivers to.
func composition(mode compositionMode, namespace string) (string, error) {
	const inManifest = "spec.forProvider.manifest."
	patch := func(from, to string) fields {
		return fields{"type": "FromCompositeFieldPath", "fromFieldPath": from, "toFieldPath": to}
	}
	var templates []any
	for _, p := range parts {
		patches := []any{patch("spec.cluster", "spec.providerConfigRef.name"), patch("spec.name", inManifest+"metadata.name")}
		for to, from := range p.copies {
			patches = append(patches, patch(from, inManifest+to))
		}
		templates = append(templates, fields{"name": p.plural, "patches": patches, "base": fields{
			"apiVersion": testenv.Object.APIVersion, "kind": testenv.Object.Kind,
			"spec": fields{"forProvider": fields{"manifest": p.manifest(namespace, "patched")}},
		}})
	}
	spec := fields{"mode": mode, "compositeTypeRef": fields{"apiVersion": claimKind.APIVersion, "kind": "XApp"}}
	if mode == resources {
		spec["resources"] = templates
	} else {
		spec["pipeline"] = []any{fields{
			"step": "render", "functionRef": fields{"name": "function-patch-and-transform"},
			"input": fields{"apiVersion": "pt.fn.crossplane.io/v1beta1", "kind": "Resources", "resources": templates},
		}}
	}
	text, err := json.Marshal(fields{
		"apiVersion": testenv.Composition.APIVersion, "kind": testenv.Composition.Kind, "metadata": fields{"name": namespace}, "spec": spec,
	})
	return string(text), err
}

// An app is one claim, and the spoke that it names.
type app struct {
	name, spoke string
	// home is the claim's namespace, if that is not the fleet's.
	home string
}

// apps deals n claims out over the spokes.
func apps(prefix string, n int) []app {
	all := make([]app, n)
	for i := range all {
		all[i] = app{name: fmt.Sprintf("%s-%04d", prefix, i), spoke: spokes[i%len(spokes)]}
	}
	return all
}

func (a app) claim(namespace string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: fields{
		"apiVersion": claimKind.APIVersion, "kind": claimKind.Kind, "metadata": fields{"name": a.name},
		"spec": fields{
			"name": a.name, "cluster": namespace + "-" + a.spoke, "value": firstValue, "compositionRef": fields{"name": namespace},
		},
	}}
}

func (a app) claimKey() key     { return key{hub, claimResource.Resource, a.name} }
func (a app) configMapKey() key { return key{a.spoke, "configmaps", a.name} }

func claimKeys(all []app) (keys []key) {
	for _, a := range all {
		keys = append(keys, a.claimKey())
	}
	return keys
}

func partKeys(all []app) (keys []key) {
	for _, a := range all {
		for _, p := range parts {
			keys = append(keys, key{a.spoke, p.plural, a.name})
		}
	}
	return keys
}
