package takeover_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/cli/admin/takeover"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// An unserved is an XRD that Crossplane served and the hub must not, with one composite.
type unserved struct {
	kind, xrdFields, crdScope, machinery, reason string

	definition, crd, composite, child testenv.Resource
}

const anyObject = "{type: object, x-kubernetes-preserve-unknown-fields: true}"

// stageUnserved adds Crossplane 2's XRDs, with and without their spec.scope, and one that is invalid.
func stageUnserved(t *testing.T) []*unserved {
	const modern, legacy = "crossplane: " + anyObject, "resourceRefs: {type: array, items: " + anyObject + "}"
	all := []*unserved{
		{kind: "Scoped", xrdFields: "scope: Namespaced", crdScope: "Namespaced", machinery: modern, reason: "UnsupportedScope"},
		{kind: "Wide", xrdFields: "scope: Cluster", crdScope: "Cluster", machinery: modern, reason: "UnsupportedScope"},
		{kind: "Bare", crdScope: "Namespaced", machinery: modern, reason: "UnsupportedScope"},
		{kind: "BareWide", crdScope: "Cluster", machinery: modern, reason: "UnsupportedScope"},
		{kind: "Broken", xrdFields: "claimNames: {kind: Broken, plural: others}", crdScope: "Cluster", machinery: legacy, reason: "InvalidDefinition"},
	}
	create := func(owner testenv.Resource, text string) testenv.Resource {
		r := testenv.Parse(t, text)[0]
		if owner.Unstructured != nil {
			r.SetOwnerReferences(ownedBy(owner))
		}
		testenv.Eventually(t, func() error { return env.Hub.Client.Create(t.Context(), r.Unstructured) })
		return r
	}
	for _, u := range all {
		name := strings.ToLower(u.kind)
		u.definition = create(testenv.Resource{}, fmt.Sprintf(`---
{apiVersion: apiextensions.crossplane.io/v1, kind: CompositeResourceDefinition, metadata: {name: %[1]ss.next.example.com},
  spec: {group: next.example.com, names: {kind: %[2]s, plural: %[1]ss}, versions: [{name: v1, served: true, referenceable: true}], %[3]s}}`, name, u.kind, u.xrdFields))
		u.crd = create(u.definition, fmt.Sprintf(`---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[1]ss.next.example.com, labels: {app.kubernetes.io/instance: argo}},
  spec: {group: next.example.com, scope: %[3]s, names: {kind: %[2]s, plural: %[1]ss, categories: [composite]},
    versions: [{name: v1, served: true, storage: true, subresources: {status: {}},
      schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {%[4]s}}, status: %[5]s}}}}]}}`, name, u.kind, u.crdScope, u.machinery, anyObject))
		create(testenv.Resource{}, fmt.Sprintf(`---
{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: %s}, spec: {compositeTypeRef: {apiVersion: next.example.com/v1, kind: %s},
  resources: [{name: other, base: {apiVersion: v1, kind: ConfigMap}}]}}`, name, u.kind))
		refs := fmt.Sprintf("resourceRefs: [{apiVersion: v1, kind: ConfigMap, namespace: dev, name: %s}]", name)
		if u.machinery == modern {
			refs = "crossplane: {" + refs + "}"
		}
		u.composite = create(testenv.Resource{}, fmt.Sprintf("---\n{apiVersion: next.example.com/v1, kind: %s, metadata: {name: one, namespace: dev}, spec: {%s}}", u.kind, refs))
		u.child = create(u.composite, fmt.Sprintf(`---
{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: dev, annotations: {crossplane.io/composition-resource-name: data}}}`, name))
	}
	return all
}

func forceLeavesUnservedAlone(t *testing.T, hub *testenv.Hub) {
	hub.Stop(t)
	all := stageUnserved(t)
	report, _ := check(t)
	for _, u := range all {
		if !slices.ContainsFunc(report.Findings, func(f takeover.Finding) bool {
			return f.Severity == takeover.Blocker && strings.HasSuffix(f.Subject, " "+u.definition.GetName())
		}) {
			t.Errorf("%s is no blocker in %+v", u.kind, report.Findings)
		}
	}
	env.Run(t, "takeover", "--force").OK(t)
	for _, u := range all {
		if u.crd = env.Hub.Get(t, u.crd.Ref()); len(u.crd.GetLabels())+len(u.crd.GetOwnerReferences()) > 0 {
			t.Errorf("the CRD can still be pruned or collected:\n%s", u.crd)
		}
	}

	hub.Start(t)
	noController := func(u *unserved, reason string) {
		definition := env.Hub.WaitCondition(t, u.definition.Ref(), "Established", "False", reason)
		if definition.Str("status.controllers.compositeResourceType.kind") != "" || hub.Metrics(t).Has("axle_reconciles_total", "kind="+u.kind+".next.example.com") {
			t.Errorf("a controller runs for\n%s", definition)
		}
	}
	for _, u := range all {
		noController(u, u.reason)
		env.Hub.Delete(t, u.definition.Ref())
		noController(u, "Terminating")
		for _, was := range []testenv.Resource{u.crd, u.composite, u.child} {
			if is := env.Hub.Get(t, was.Ref()); is.GetResourceVersion() != was.GetResourceVersion() {
				t.Errorf("%s was changed:\n%s", was.Ref(), is)
			}
		}
		env.Hub.Delete(t, u.composite.Ref())
	}
	for _, u := range all {
		env.Hub.WaitGone(t, u.definition.Ref())
	}
}
