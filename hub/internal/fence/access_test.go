package fence

import (
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
)

func named(apiVersion, kind, key string) lineage.Ref {
	ref := lineage.Reference{APIVersion: apiVersion, Kind: kind, Name: key}
	if namespace, name, ok := strings.Cut(key, "/"); ok {
		ref.Namespace, ref.Name = namespace, name
	}
	return ref.Ref()
}

func objectNamed(name string) lineage.Ref {
	return named("kubernetes.crossplane.io/v1alpha2", "Object", name)
}

const administrators = `
{` + anObject + `, metadata: {name: on-dev}, spec: {providerConfigRef: {name: dev}}}
{` + anObject + `, metadata: {name: on-prod}, spec: {providerConfigRef: {name: prod}}}
{apiVersion: s3.cloud.test/v1, kind: Bucket, metadata: {name: free}, spec: {providerConfigRef: {name: free}}}
{apiVersion: s3.cloud.test/v1, kind: Local, metadata: {namespace: dev, name: on-prod}, spec: {providerConfigRef: {name: prod}}}
{apiVersion: apiextensions.crossplane.io/v1, kind: Composition, metadata: {name: app}}
{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: dev}}
{apiVersion: v1, kind: Namespace, metadata: {name: dev}}
{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shared, name: settings}}
`

func TestWhichSpokesAClaimReaches(t *testing.T) {
	for _, c := range []struct{ namespace, spoke, answer string }{
		{"dev", "dev", ""},
		{"dev", "prod", "refused: spoke prod belongs to Environment prod, and namespace dev is in Environment dev"},
		{"dev", "free", "refused: spoke free does not match spec.spokes of Environment dev"},
		{"dev", "absent", "waits: waiting for ProviderConfig absent"},
		{"out", "free", ""},
		{"out", "prod", "refused: namespace out is in no Environment"},
	} {
		hub := hubWith(t, "")
		wantAnswer(t, c.namespace+" to "+c.spoke, checksOf(t, hub, c.namespace).CheckSpoke(t.Context(), c.spoke), c.answer)
		if !hub.wakes.Has(lineage.Ref{GroupVersionKind: spokeKind, Name: c.spoke}.ID()) {
			t.Errorf("a change to spoke %s does not wake the subject", c.spoke)
		}
	}
}

func TestAFaultySelectorClosesWhatItMightHaveSelected(t *testing.T) {
	const empty, invalid = "{}", "{matchExpressions: [{key: a, operator: Near}]}"
	config := parse(t, "{apiVersion: cloud.test/v1, kind: ProviderConfig, metadata: {name: free}}")
	for _, c := range []struct{ selector, namespace, answer string }{
		{empty, "dev", ""},
		{empty, "out", "waits: the selector is empty"},
		{invalid, "dev", "waits: cannot tell whose"},
	} {
		team, err := teamOf(snapshotOf(t, environments+"- {metadata: {name: faulty}, spec: {spokes: "+c.selector+"}}"), owner{namespace: c.namespace})
		if err != nil {
			t.Fatal(err)
		}
		wantAnswer(t, c.selector+" in "+c.namespace, team.useConfig(refOf(config), config), c.answer)
	}
}

func TestWhatAClaimReads(t *testing.T) {
	const fleet = "fleet.axle.dev/v1alpha1"
	p := checksOf(t, hubWith(t, administrators), "dev")
	for ref, answer := range map[lineage.Ref]string{
		objectNamed("dev"):          "",
		objectNamed("other"):        "refused: its claim is in another namespace",
		objectNamed("prod"):         "refused: its claim belongs to Environment prod",
		objectNamed("dev/prod"):     "refused: its claim belongs to Environment prod",
		objectNamed("on-dev"):       "",
		objectNamed("on-prod"):      "refused: spoke prod belongs to Environment prod",
		objectNamed("absent"):       "waits: it does not exist",
		named(fleet, "Source", "a"): "refused: other Environments or teams",

		named(fleet, "Environment", "dev"):                "",
		named(fleet, "Environment", "prod"):               "refused: may not read Environment prod",
		named("v1", "Namespace", "dev"):                   "",
		named("v1", "Namespace", "prod"):                  "refused: belongs to Environment prod",
		named("v1", "ConfigMap", "shared/settings"):       "",
		named("test/v1", "App", "dev/app"):                "",
		named("test/v1", "App", "other/app"):              "refused: namespace other is neither the claim's",
		named("s3.cloud.test/v1", "Bucket", "free"):       "",
		named("s3.cloud.test/v1", "Local", "dev/on-prod"): "refused: ProviderConfig prod of cloud.test belongs to Environment prod",
		named("cloud.test/v1", "ProviderConfig", "prod"):  "refused: belongs to Environment prod",
	} {
		wantAnswer(t, ref.String(), p.CheckRead(t.Context(), ref), answer)
	}
}

func TestWhatAClaimsUsageProtects(t *testing.T) {
	p := checksOf(t, hubWith(t, administrators), "dev")
	for ref, answer := range map[lineage.Ref]string{
		objectNamed("dev"):    "",
		objectNamed("on-dev"): "",
		objectNamed("prod"):   "refused: its claim belongs to Environment prod",
		objectNamed("other"):  "refused: its claim is in another namespace",
		objectNamed("absent"): "waits: it does not exist",

		named("s3.cloud.test/v1", "Bucket", "free"):                          "",
		named("kubernetes.crossplane.io/v1alpha1", "ProviderConfig", "dev"):  "",
		named("kubernetes.crossplane.io/v1alpha1", "ProviderConfig", "prod"): "refused: spoke prod belongs to Environment prod",
		named("apiextensions.crossplane.io/v1", "Composition", "app"):        "refused: may not protect Composition app: it is an administrator's",
	} {
		usage := fmt.Sprintf("{apiVersion: apiextensions.crossplane.io/v1beta1, kind: Usage, spec: {of: {apiVersion: %s, kind: %s, resourceRef: {name: %s}}}}",
			ref.GroupVersion(), ref.Kind, ref.Name)
		wantAnswer(t, ref.String(), p.CheckCompose(t.Context(), parse(t, usage)), answer)
	}
}

func TestWhatAClaimComposes(t *testing.T) {
	in := func(namespace string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: " + namespace + "}}"
	}
	bucket := func(spec string) string { return "{apiVersion: s3.cloud.test/v1, kind: Bucket, spec: {" + spec + "}}" }
	const free = "providerConfigRef: {name: free}, "
	for _, c := range []struct{ namespace, resource, answer string }{
		{"dev", in("dev"), ""},
		{"dev", in("shared"), ""},
		{"dev", in("other"), "refused: neither the claim's nor in spec.sharedNamespaces"},
		{"dev", in("kube-system"), "refused: neither the claim's nor in spec.sharedNamespaces"},
		{"dev", in("prod"), "refused: namespace prod belongs to Environment prod"},
		{"dev", in("hub"), "refused: the hub's own namespace"},
		{"out", in("default"), "refused: namespace default is not the claim's"},
		{"dev", bucket(free), ""},
		{"dev", bucket("providerConfigRef: {name: prod}"), "refused: ProviderConfig prod of cloud.test belongs to Environment prod"},
		{"dev", bucket(free + "providerRef: {name: prod}"), "refused: ProviderConfig prod of cloud.test"},
		{"dev", bucket("forProvider: {}"), "waits: waiting for ProviderConfig default"},
		{"dev", bucket(free + "forProvider: {passwordSecretRef: {namespace: prod, name: a}}"), "refused: may not use Secret prod/a"},
		{"dev", bucket(free + "forProvider: {aSecretRef: {namespace: system, name: a}}"), "waits: not yet a connection secret"},
		{"dev", bucket(free + "forProvider: {aSecretRef: {namespace: system, name: a}, bSecretRef: {namespace: prod, name: b}}"), "refused: Secret prod/b"},
		{"dev", bucket(free + "writeConnectionSecretToRef: {namespace: system, name: a}"), ""},
		{"dev", "{" + anObject + ", spec: {providerConfigRef: {name: dev}, forProvider: {manifest: {secretRef: {namespace: prod, name: a}}}}}", ""},
	} {
		wantAnswer(t, c.resource, checksOf(t, hubWith(t, ""), c.namespace).CheckCompose(t.Context(), parse(t, c.resource)), c.answer)
	}
}

func TestANestedClaimStaysInTheEnvironment(t *testing.T) {
	p := checksOf(t, hubWith(t, ""), "dev")
	for namespace, answer := range map[string]string{"other": "", "shared": "refused: would be outside Environment dev"} {
		wantAnswer(t, namespace, p.CheckClaim(namespace), answer)
	}
}

func TestASourcesSecretsAreClosedToClaims(t *testing.T) {
	const source = "apiVersion: fleet.axle.dev/v1alpha1, kind: Source"
	hub := hubWith(t, `
{`+source+`, metadata: {name: admin}, spec: {git: {secretRef: {namespace: shared, name: git}}, webhook: {secretRef: {namespace: shared, name: hook}}}}
{`+source+`, metadata: {name: early}, spec: {git: {secretRef: {name: absent}}, webhook: {secretRef: {namespace: dev, name: hook}}}}
{`+source+`, metadata: {name: own, annotations: {state.axle.dev/parent: XApp.v1.test/dev}}, spec: {git: {secretRef: {namespace: shared, name: own}}}}
{apiVersion: v1, kind: Secret, metadata: {namespace: shared, name: git}}
{apiVersion: v1, kind: Secret, metadata: {namespace: shared, name: hook}}
{apiVersion: v1, kind: Secret, metadata: {namespace: shared, name: own}}
{apiVersion: v1, kind: Secret, metadata: {namespace: shared, name: plain}}
`)
	composite := field.Map(hub.resources[named("test/v1", "XApp", "dev").ID()].Object, "spec")
	composite["resourceRefs"] = append(field.List(composite, "resourceRefs"), parse(t, "{"+source+", name: own}").Object)

	const refused = "refused: it is a Source's credential"
	for _, c := range []struct{ namespace, secret, read, write string }{
		{"dev", "shared/git", refused, refused},
		{"dev", "shared/hook", refused, refused},
		{"dev", "hub/absent", "waits: not yet a connection secret", refused},
		{"dev", "shared/plain", "", ""},
		{"dev", "dev/hook", "", ""},
		{"dev", "shared/own", "", ""},
		{"other", "shared/own", refused, refused},
	} {
		p, ref := checksOf(t, hub, c.namespace), named("v1", "Secret", c.secret)
		wantAnswer(t, c.namespace+" reads "+c.secret, p.CheckRead(t.Context(), ref), c.read)
		wantAnswer(t, c.namespace+" writes "+c.secret, p.CheckWriteSecret(t.Context(), ref.Namespace, ref.Name), c.write)
	}
}

func TestWhichSecretsAClaimReadsAndWrites(t *testing.T) {
	plain := func(namespace, name string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s}}\n", namespace, name)
	}
	connection := func(namespace, name, parent string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Secret, type: connection.crossplane.io/v1alpha1, metadata: {namespace: %s, name: %s, annotations: {state.axle.dev/parent: %q}}}\n",
			namespace, name, parent)
	}
	p := checksOf(t, hubWith(t, plain("shared", "plain")+plain("shared", "prod-key")+plain("shared", "free-key")+plain("system", "plain")+
		connection("shared", "prods", "XApp.v1.test/prod")+connection("system", "own", "XApp.v1.test/dev")+
		connection("system", "others", "XApp.v1.test/other")+connection("system", "stripped", "")+
		connection("shared", "locals", "Local.v1.test/prod/x")), "dev")
	const closed = "refused: neither the claim's"
	for key, c := range map[string]struct{ read, write string }{
		"dev/any":         {},
		"shared/plain":    {},
		"shared/free-key": {},
		"shared/absent":   {read: "waits: it does not exist"},
		"shared/prod-key": {"refused: it is a ProviderConfig's credential", "refused: it is a ProviderConfig's credential"},
		"shared/prods":    {"refused: its claim belongs to Environment prod", "refused: it was written for XApp prod"},
		"shared/locals":   {"refused: namespace prod belongs to Environment prod", "refused: it was written for Local prod/x"},
		"other/plain":     {closed, closed},
		"prod/plain":      {"refused: belongs to Environment prod", "refused: may not write Secret prod/plain"},
		"system/own":      {},
		"system/others":   {"refused: its claim is in another namespace", "refused: its claim is in another namespace"},
		"system/plain":    {closed, closed},
		"system/stripped": {read: closed},
		"system/absent":   {read: "waits: not yet a connection secret"},
	} {
		ref := named("v1", "Secret", key)
		wantAnswer(t, "read "+key, p.CheckRead(t.Context(), ref), c.read)
		wantAnswer(t, "write "+key, p.CheckWriteSecret(t.Context(), ref.Namespace, ref.Name), c.write)
	}
}
