package delivery_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A policy is a way to write what an Object may do.
type policy struct {
	version, annotation, spec string
	create, update, delete    bool
}

// policies has each combination of rights once. The Object controller's unit tests have the other spellings.
var policies = []policy{
	{version: "v1alpha1", create: true, update: true, delete: true},
	{version: "v1alpha1", spec: "managementPolicy: ObserveCreateUpdate", create: true, update: true},
	{version: "v1alpha1", spec: "managementPolicy: ObserveDelete", delete: true},
	{version: "v1alpha1", annotation: "Observable", spec: "managementPolicy: Default"},
	{version: "v1alpha2", spec: "managementPolicies: [Observe, Create, Delete]", create: true, delete: true},
	{version: "v1alpha2", spec: "managementPolicies: [Observe, Update]", update: true},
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
	return object{ref, testenv.ConfigMap.In(r.ns, name), r.T}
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
				objects[p].waitCondition(keys.Healthy, "False", "does not exist")
				objects[p].waitCondition(keys.Ready, "False")
				r.onSpoke(configMap(name, "a: one"))
			}
		})
		each(func(p policy, name string) {
			objects[p].waitConverged()
			r.under(p, name, "two")
		})
		each(func(p policy, _ string) {
			objects[p].waitConverged()
			objects[p].expectField("data.a", map[bool]string{false: "one", true: "two"}[p.update])
			env.Hub.Delete(r, objects[p].Ref)
		})
		each(func(p policy, _ string) {
			env.Hub.WaitGone(r, objects[p].Ref)
			if objects[p].expectExists(!p.delete); !p.delete {
				objects[p].expectField("metadata.labels", "")
				objects[p].expectField("metadata.annotations", "")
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
		byAnnotation.waitCondition(keys.Synced, "False", keys.ReasonReconcilePaused)
		byPolicies.waitCondition(keys.Synced, "False", keys.ReasonReconcilePaused)
		r.deliver("witness", configMap("witness", "a: two")) // By now the spoke's agent has heard of the pause.

		env.Hub.Delete(r, byAnnotation.Ref)
		cluster.Patch(r, byPolicies.resource, "data: {a: edited}")
		witness.touch()
		byAnnotation.expectField("data.a", "one")
		byPolicies.expectField("data.a", "edited")

		env.Hub.Patch(r, byAnnotation.Ref, `metadata: {annotations: {crossplane.io/paused: null}}`)
		env.Hub.Patch(r, byPolicies.Ref, `spec: {managementPolicies: null}`)
		cluster.WaitGone(r, byAnnotation.resource)
		cluster.WaitField(r, byPolicies.resource, "data.a", "one")
	})
}

// The spoke evaluates this policy. The hub's unit tests have those that the hub evaluates.
func TestReadinessFollowsACELQuery(t *testing.T) {
	const readiness = `readiness: {policy: DeriveFromCelQuery, celQuery: 'object.status.conditions[1].status == "True"'}`
	ready := func(status, other string) string {
		return fmt.Sprintf(`status: {phase: "%s%s", conditions: [{type: Ready, status: "%[1]s"}, {type: Other, status: "%[2]s"}]}`, status, other)
	}
	inEachMode(t, func(r rig) {
		resource := r.onSpoke(widget(widgetV1, "w", ""))
		o := r.apply("a", widget(widgetV1, "w", ""), observeOnly, readiness)
		for _, step := range []struct{ status, want string }{
			{`status: {phase: none}`, "False"}, {ready("False", "True"), "True"}, {ready("True", "False"), "False"}, {ready("True", "True"), "True"},
		} {
			phase := cluster.PatchStatus(r, resource, step.status).Str("status.phase")
			equal(r, "Ready at "+step.status, string(o.waitMirror("status.phase", phase).Condition(keys.Ready).Status), step.want)
		}
	})
}

func TestTheDeletionPropagationPolicyDecidesOnWhatAResourceOwns(t *testing.T) {
	inEachMode(t, func(r rig) {
		for _, policy := range []string{"Orphan", "Foreground", "Background"} {
			name := strings.ToLower(policy)
			owner := r.deliver(name, "{apiVersion: v1, kind: ConfigMap, metadata: {name: "+name+", namespace: $NS}}")
			env.Hub.Patch(r, owner.Ref, "spec: {forProvider: {deletionPropagationPolicy: "+policy+"}}")
			dependent := r.onSpoke(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: of-%s, namespace: $NS, finalizers: [example.com/hold],
  ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: %[1]s, uid: %s, blockOwnerDeletion: true}]}}`, name, owner.uid()))
			env.Hub.Delete(r, owner.Ref)
			if policy == "Foreground" {
				owner.waitCondition("Synced", "False", "foregroundDeletion")
				cluster.Patch(r, dependent, "metadata: {finalizers: null}")
			}
			env.Hub.WaitGone(r, owner.Ref)
			switch policy {
			case "Orphan":
				left := cluster.Get(r, dependent)
				equal(r, "what is left", fmt.Sprint(left.GetOwnerReferences(), left.GetDeletionTimestamp()), "[] <nil>")
			case "Background":
				cluster.Patch(r, dependent, "metadata: {finalizers: null}")
				cluster.WaitGone(r, dependent)
			}
		}
	})
}

func TestAnObjectNamesTheFieldsThatItsSpokeDoesNotKnow(t *testing.T) {
	inEachMode(t, func(r rig) {
		manifest := func(more string) string {
			return "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: $NS" + more + "}, data: {a: one}}"
		}
		o := r.deliver("stale", manifest(", clusterName: old"))
		o.waitCondition("UnsupportedFields", "True", "spec.forProvider.manifest.metadata.clusterName (not in the schema)")
		o.expectField("data.a", "one")
		equal(r, "its drift", o.touch().Len("status.drift"), 0)
		r.deliver("stale", manifest(""))
		env.Hub.Wait(r, o.Ref, func(is testenv.Resource) error {
			return testenv.Expect(is.Condition("UnsupportedFields").Type == "" && is.Len("status.unknownFields") == 0, "it still names the field")
		})
	})
}
