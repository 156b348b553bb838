package delivery_test

import (
	"fmt"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A policy is a way to write what an Object may do.
type policy struct {
	version, annotation, spec string
	create, update, delete    bool
}

var policies = []policy{
	{version: "v1alpha1", create: true, update: true, delete: true},
	{version: "v1alpha1", spec: "managementPolicy: ObserveCreateUpdate", create: true, update: true},
	{version: "v1alpha1", spec: "managementPolicy: ObserveDelete", delete: true},
	{version: "v1alpha1", spec: "managementPolicy: Observe"},
	{version: "v1alpha1", annotation: "Undeletable", create: true, update: true},
	{version: "v1alpha1", annotation: "Observable", spec: "managementPolicy: Default"},
	{version: "v1alpha2", spec: `managementPolicies: ["*"], deletionPolicy: Orphan`, create: true, update: true},
	{version: "v1alpha2", spec: "managementPolicies: [Observe, Create, Delete]", create: true, delete: true},
	{version: "v1alpha2", spec: "managementPolicies: [Observe, Update]", update: true},
	{version: "v1alpha2", annotation: "ObservableAndDeletable", spec: "managementPolicies: [Observe, Create, Update]"},
}

// under applies an Object whose manifest has no name, and so takes the Object's.
func (r rig) under(p policy, name, value string) object {
	r.Helper()
	annotations := ""
	if p.annotation != "" {
		annotations = "kubernetes.crossplane.io/managementType: " + p.annotation
	}
	ref := r.onHub(fmt.Sprintf(`{apiVersion: kubernetes.crossplane.io/%s, kind: Object, metadata: {name: %s, annotations: {%s}},
  spec: {providerConfigRef: {name: %s}, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS}, data: {a: %s}}}, %s}}`,
		p.version, name, annotations, r.name, value, p.spec))
	return object{ref, testenv.ConfigMap.In(r.ns, name)}
}

func TestPoliciesAllowOnlyWhatTheySay(t *testing.T) {
	inEachMode(t, func(r rig) {
		each := func(do func(p policy, name string)) {
			for i, p := range policies {
				do(p, fmt.Sprint(r.ns, "-", i))
			}
		}
		objects := map[policy]object{}
		each(func(p policy, name string) { objects[p] = r.under(p, name, "one") })
		each(func(p policy, name string) {
			if !p.create {
				r.wait(objects[p], keys.Healthy, "False", "does not exist")
				r.wait(objects[p], keys.Ready, "False")
				r.onSpoke(configMap(name, "a: one"))
			}
		})
		each(func(p policy, name string) {
			r.converged(objects[p])
			r.under(p, name, "two")
		})
		each(func(p policy, _ string) {
			r.converged(objects[p])
			r.has(objects[p], "data.a", map[bool]string{false: "one", true: "two"}[p.update])
			env.Hub.Delete(r, objects[p].Ref)
		})
		each(func(p policy, _ string) {
			env.Hub.WaitGone(r, objects[p].Ref)
			if r.exists(objects[p], !p.delete); !p.delete {
				r.has(objects[p], "metadata.labels", "")
				r.has(objects[p], "metadata.annotations", "")
			}
		})
	})
}

func TestAPausedObjectIsNeitherChangedRepairedNorDeleted(t *testing.T) {
	inEachMode(t, func(r rig) {
		byAnnotation, byPolicies := r.deliver("annotation", configMap("annotation", "a: one")), r.deliver("policies", configMap("policies", "a: one"))
		witness := r.deliver("witness", configMap("witness", "a: one"))
		env.Hub.Patch(r, byAnnotation.Ref, `{metadata: {annotations: {crossplane.io/paused: "true"}}, spec: {forProvider: {manifest: {data: {a: two}}}}}`)
		env.Hub.Patch(r, byPolicies.Ref, `spec: {managementPolicies: []}`)
		r.wait(byAnnotation, keys.Synced, "False", keys.ReasonReconcilePaused)
		r.wait(byPolicies, keys.Synced, "False", keys.ReasonReconcilePaused)
		r.deliver("witness", configMap("witness", "a: two")) // By now the spoke's agent has heard of the pause.

		env.Hub.Delete(r, byAnnotation.Ref)
		cluster.Patch(r, byPolicies.resource, "data: {a: edited}")
		r.touch(witness)
		r.has(byAnnotation, "data.a", "one")
		r.has(byPolicies, "data.a", "edited")

		env.Hub.Patch(r, byAnnotation.Ref, `metadata: {annotations: {crossplane.io/paused: null}}`)
		env.Hub.Patch(r, byPolicies.Ref, `spec: {managementPolicies: null}`)
		cluster.WaitGone(r, byAnnotation.resource)
		cluster.WaitField(r, byPolicies.resource, "data.a", "one")
	})
}

func TestReadinessPolicies(t *testing.T) {
	ready := func(status, other string) string {
		return fmt.Sprintf(`status: {phase: "%s%s", conditions: [{type: Ready, status: "%[1]s"}, {type: Other, status: "%[2]s"}]}`, status, other)
	}
	steps := []string{`status: {phase: none}`, ready("False", "True"), ready("True", "False"), ready("True", "True")}
	want := map[string][4]string{
		"policy: SuccessfulCreate": {"True", "True", "True", "True"},
		"policy: DeriveFromObject": {"False", "False", "True", "True"},
		"policy: AllTrue":          {"False", "False", "False", "True"},
		`policy: DeriveFromCelQuery, celQuery: 'object.status.conditions[1].status == "True"'`: {"False", "True", "False", "True"},
	}
	inEachMode(t, func(r rig) {
		resource, objects := r.onSpoke(widget(widgetV1, "w", "")), map[string]object{}
		for readiness := range want {
			objects[readiness] = r.ask(fmt.Sprint(len(objects)), widget(widgetV1, "w", ""), observeOnly, "readiness: {"+readiness+"}")
		}
		for i, step := range steps {
			phase := cluster.PatchStatus(r, resource, step).Str("status.phase")
			for readiness, o := range objects {
				r.equal(readiness+" at "+step, string(r.shows(o, "status.phase", phase).Condition(keys.Ready).Status), want[readiness][i])
			}
		}
	})
}
