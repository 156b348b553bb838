package diff_test

import (
	"fmt"
	"strings"
	"testing"
)

const (
	apis       = "apis/apis.yaml"
	outerClaim = "environments/dev/a.yaml"

	inner = "name: inner, base: {apiVersion: example.com/v1, kind: XInner, spec: {}}"
	other = "name: other, base: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: dev}}"

	volume    = `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data, namespace: shop}}`
	settings  = `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: shop}, data: {v: one}}`
	namespace = `{apiVersion: v1, kind: Namespace, metadata: {name: shop}}`
	account   = `{apiVersion: v1, kind: ServiceAccount, metadata: {name: s}}`
)

// object returns an uncomposed Object for the spoke d, with more fields of its spec.
func object(name, manifest, spec string) string {
	return fmt.Sprintf("---\n{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: %s}, spec: {providerConfigRef: {name: d}, forProvider: {manifest: %s}, %s}}\n", name, manifest, spec)
}

func TestEachResourceThatGoesHasItsFate(t *testing.T) {
	all, lone := templated(account, volume, settings), templated(account)
	folder := func(documents ...string) repo {
		return lone.with("environments/dev/b.yaml", strings.Join(documents, ""))
	}
	deleting := func(r repo) repo {
		return r.edit(t, "apis/fleet.yaml", "placement: {}", "placement: {}, dataPolicy: Delete")
	}

	for name, tt := range map[string]struct {
		from, to repo
		changes  []string
		says     []string
	}{
		"data that leaves a render is retained": {all, lone,
			[]string{"Deleted ConfigMap on d", "Retained PersistentVolumeClaim on d"},
			[]string{"dev: 1 deleted, 1 retained", "\n  deleted\n", "! PersistentVolumeClaim shop/data on d, from Outer dev/a\n  retained: it is a volume claim"}},
		"the Environment retains nothing": {all, deleting(lone),
			[]string{"Deleted ConfigMap on d", "Deleted PersistentVolumeClaim on d"}, []string{"dataPolicy is Delete"}},
		"a pruned claim is deleted by name": {templated(volume), templated(volume).with(outerClaim, ""),
			[]string{"Deleted PersistentVolumeClaim on d"}, []string{"deleted with its data: it is a volume claim, and is deleted by name"}},
		"a claim that is exempt from pruning stays": {
			lone.edit(t, outerClaim, "name: a", "name: a, annotations: {fleet.axle.dev/prune: Disabled}"), lone.with(outerClaim, ""),
			[]string{"Left ServiceAccount on d"}, []string{"exempt from pruning"}},
		"a renamed entry is handed over": {templated(volume), templated(volume).edit(t, apis, "name: r0", "name: disk"),
			[]string{"HandedOver PersistentVolumeClaim on d"}, []string{"dev: 1 handed over", `handed over in place: the entry "inner/disk" of Outer dev/a wants it`}},
		"a renamed entry with a new value is one change": {templated(settings), templated(settings).edit(t, apis, "name: r0", "name: x").edit(t, apis, "v: one", "v: two"),
			[]string{"Changed ConfigMap on d"}, []string{"handed over in place", "+   v: two"}},
		"a renamed claim hands its volume over": {templated(volume), templated(volume).edit(t, outerClaim, "name: a", "name: b"),
			[]string{"HandedOver PersistentVolumeClaim on d"}, []string{"of Outer dev/b wants it"}},
		"a claim that moves to another namespace cannot take its volume along": {templated(volume), templated(volume).edit(t, outerClaim, "name: a", "name: a, namespace: team").
			edit(t, "apis/fleet.yaml", "placement: {}", "placement: {}, namespaces: [dev, team]"),
			[]string{"Added PersistentVolumeClaim on d", "Retained PersistentVolumeClaim on d"}, []string{"retained: it is a volume claim"}},
		"a copy that moves leaves its volume": {templated(volume), templated(volume).edit(t, "apis/fleet.yaml", "name: d,", "name: e,"),
			[]string{"Retained PersistentVolumeClaim on d", "Added PersistentVolumeClaim on e"}, nil},
		"a nested composite with data is retained as a whole": {all, all.edit(t, apis, inner, other),
			[]string{"Added ConfigMap on ", "Retained ConfigMap on d", "Retained PersistentVolumeClaim on d", "Retained ServiceAccount on d"},
			[]string{"stays as a whole, since it composes PersistentVolumeClaim shop/data"}},
		"one without data is deleted": {lone, lone.edit(t, apis, inner, other), []string{"Added ConfigMap on ", "Deleted ServiceAccount on d"}, nil},
		"only the cluster knows a Namespace's contents": {templated(account, namespace), lone,
			[]string{"Deleted Namespace on d"}, []string{"retained if it has contents"}},
		"a Namespace stays with its retained volume": {templated(account, namespace, volume), lone,
			[]string{"Retained Namespace on d", "Retained PersistentVolumeClaim on d"}, []string{"it contains PersistentVolumeClaim shop/data"}},
		"one of two Objects goes": {folder(object("x", volume, ""), object("z", volume, "")), folder(object("z", volume, "")),
			[]string{"HandedOver PersistentVolumeClaim on d"}, []string{"Object z wants it"}},
		"an observer takes nothing over": {folder(object("x", volume, "")), folder(object("z", volume, "managementPolicies: [Observe]")),
			[]string{"Deleted PersistentVolumeClaim on d"}, []string{"by name"}},
		"an Object that may only delete does": {folder(object("x", volume, "managementPolicies: [Observe, Delete]")), lone,
			[]string{"Deleted PersistentVolumeClaim on d"}, nil},
		"an Object's target changes": {folder(object("x", volume, "")), folder(object("x", strings.Replace(volume, "name: data", "name: more", 1), "")),
			[]string{"Retained PersistentVolumeClaim on d", "Added PersistentVolumeClaim on d"}, nil},
		"data on the hub leaves its folder": {folder(`{apiVersion: s3.example.com/v1, kind: Bucket, metadata: {name: b}, spec: {forProvider: {}}}`), lone,
			[]string{"Retained Bucket on "}, []string{"it is a provider's resource"}},
		"a render turns empty": {templated(volume), templated(volume).edit(t, apis, "          ---\n", "          {{ if false }}\n").edit(t, apis, " } } }\n", " } } } {{ end }}\n"),
			[]string{"Held XInner on ", "Retained PersistentVolumeClaim on d"},
			[]string{"held until `axle rollout confirm outer/a -n dev`", "once the empty render is confirmed, retained"}},
	} {
		t.Run(name, func(t *testing.T) {
			for i := range tt.changes {
				tt.changes[i] = "dev: " + tt.changes[i]
			}
			says(t, check(t, tt.from, tt.to, tt.changes...).Text(false), tt.says...)
			if tt.to[outerClaim] != "" { // With no folder left, there is nothing to compare.
				check(t, tt.to, tt.to)
			}
		})
	}
}

func TestMarkdownCountsTheFatesThatOccur(t *testing.T) {
	report := check(t, templated(account, volume), templated(account), "dev: Retained PersistentVolumeClaim on d")
	says(t, report.Markdown(), "| Unknown | Retained |\n", "| <code>dev</code> | 0 | 0 | 0 | 0 | 1 |\n")
}
