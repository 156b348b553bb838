package source_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A Site has a ConfigMap on each spoke, and one more resource that holds data.
const sites = `
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xsites.leaving.test}
spec:
  group: leaving.test
  names: {kind: XSite, plural: xsites}
  claimNames: {kind: Site, plural: sites}
  versions:
  - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {volume: {type: boolean}}}}}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: sites.leaving.test}
spec:
  compositeTypeRef: {apiVersion: leaving.test/v1, kind: XSite}
  mode: Pipeline
  pipeline:
  - step: render
    functionRef: {name: function-go-templating}
    input:
      apiVersion: gotemplating.fn.crossplane.io/v1beta1
      kind: GoTemplate
      source: Inline
      inline:
        template: |
          {{- $spec := .observed.composite.resource.spec }}
          {{- range $part := list "app" "data" }}
          ---
          apiVersion: kubernetes.crossplane.io/v1alpha2
          kind: Object
          metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: {{ $part }} }}
          spec:
            health: {celQuery: "true"}
            forProvider:
              manifest:
                apiVersion: v1
                metadata:
                  namespace: default
                  name: {{ $spec.fleet.spoke }}-{{ $spec.claimRef.name }}-{{ $part }}
                  annotations: {fleet.axle.dev/holds-data: "{{ eq $part "data" }}"}
                {{- if and $spec.volume (eq $part "data") }}
                kind: PersistentVolumeClaim
                spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
                {{- else }}
                kind: ConfigMap
                {{- end }}
          {{- end }}
  - step: ready
    functionRef: {name: function-auto-ready}
`

// A retiring is an Environment whose one spoke comes from git, with a claim on it.
type retiring struct {
	*team
	src, spoke, claim testenv.Ref
	file              string
	// credentials is zero in pull mode.
	credentials testenv.Ref
	// lose makes the spoke unreachable.
	lose func()
}

const spokeFile = "fleet/spoke.yaml"

func newRetiring(t *testing.T, mode string) *retiring {
	t.Helper()
	r := &retiring{team: newTeam(t)}
	r.spoke = testenv.ProviderConfig.Named(r.name)
	from := fmt.Sprintf("source: Secret, secretRef: {namespace: %[1]s, name: %[1]s, key: kubeconfig}", r.name)
	switch mode {
	case "pull":
		from = "source: Agent"
	case "proxied":
		proxy, config := env.Spoke("spoke").Proxy(t)
		r.file = fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: %s}, stringData: {kubeconfig: %q}}", r.name, testenv.Kubeconfig(t, config))
		r.credentials, r.lose = testenv.Secret.In(r.name, r.name), proxy.Cut
	default:
		r.file = "---\n" + sealedKubeconfig(t, r.name, r.name)
		r.credentials = testenv.KindOf("bitnami.com/v1alpha1", "SealedSecret").In(r.name, r.name)
	}
	r.file += fmt.Sprintf("\n---\n{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %[1]s, labels: {team: %[1]s}}, spec: {credentials: {%[2]s}}}", r.name, from)
	r.Commit(files{spokeFile: r.file, "fleet/early.yaml": configMap("early", "")})
	env.Hub.Applyf(t, "{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: %[1]s}, spec: {spokes: {matchLabels: {team: %[1]s}}, placement: {}}}", r.name)
	r.src = r.synced("fleet")
	if mode == "pull" || mode == "watched" {
		r.lose = env.StartAgent(t, r.name, env.Spoke("spoke")).Kill
	}
	r.claim = r.site("web", "")
	return r
}

func (r *retiring) site(name, spec string) testenv.Ref {
	r.t.Helper()
	claim := env.Hub.Applyf(r.t, "{apiVersion: leaving.test/v1, kind: Site, metadata: {namespace: %s, name: %s}, spec: {%s}}", r.name, name, spec)
	env.Hub.WaitCondition(r.t, claim, "Healthy", "True")
	return claim
}

func (r *retiring) addSpoke() {
	r.t.Helper()
	env.Register(r.t, r.name+"-next", env.Spoke("spoke"), "team="+r.name)
}

// runs checks which parts of the claim "web" the first spoke has now.
func (r *retiring) runs(want string) {
	r.t.Helper()
	var got []string
	for _, part := range []string{"app", "data"} {
		if env.Spoke("spoke").Exists(r.t, r.delivered("web-"+part)) {
			got = append(got, part)
		}
	}
	if strings.Join(got, " ") != want {
		r.t.Errorf("the spoke has %q, want %q", got, want)
	}
}

// kept checks whether the ProviderConfig and its credentials are on the hub, and not being deleted.
func (r *retiring) kept(want bool) {
	r.t.Helper()
	for _, ref := range []testenv.Ref{r.spoke, r.credentials} {
		if ref.Name == "" {
			continue
		}
		if got, err := env.Hub.TryGet(ref); (err == nil) != want || want && got.GetDeletionTimestamp() != nil {
			r.t.Errorf("%s is to be kept: %t; reading it gives %v", ref, want, err)
		}
	}
}

func (r *retiring) refuses(command, advice string) {
	r.t.Helper()
	if got := env.Run(r.t, append(strings.Fields(command), r.name)...); got.Code == 0 || !strings.Contains(got.Stderr, advice) {
		r.t.Errorf("axle %s gave %+v, want a refusal with %q", command, got, advice)
	}
}

func TestASpokeThatLeavesGit(t *testing.T) {
	t.Parallel()
	env.Hub.WaitCondition(t, env.Hub.ApplyAll(t, sites)[0], "Offered", "True")
	for _, mode := range []string{"push", "watched", "pull"} {
		t.Run("is drained/"+mode, func(t *testing.T) {
			t.Parallel()
			drainsASpoke(t, newRetiring(t, mode))
		})
	}
	for _, mode := range []string{"proxied", "pull"} {
		t.Run("is gone for good/"+mode, func(t *testing.T) {
			t.Parallel()
			givesUpASpoke(t, newRetiring(t, mode))
		})
	}
}

func drainsASpoke(t *testing.T, r *retiring) {
	uid := env.Hub.Get(t, r.spoke).GetUID()

	// The last copy has nowhere to go. Later commits are applied and pruned meanwhile.
	r.pushRefused(r.src, files{spokeFile: removed}, "Pruning", "waiting for claims", r.name+"/web", "put its file back")
	env.Hub.WaitCondition(t, r.claim, "Placed", "False", "MoveBlocked", "is being removed, and no other can take its copy")
	r.pushRefused(r.src, files{"fleet/early.yaml": removed, "fleet/late.yaml": configMap("late", "")}, "waiting for claims")
	env.Hub.WaitGone(t, r.configMap("early"))
	r.has("late")
	r.kept(true)
	r.refuses("spoke uncordon", "put its file back")

	r.push(r.src, files{spokeFile: r.file})
	env.Hub.WaitCondition(t, r.claim, "Placed", "True")
	env.Hub.Wait(t, r.spoke, func(got testenv.Resource) error {
		return testenv.Expect(got.GetUID() == uid && got.Condition("Drained").Status == "", "the spoke is not as it was")
	})
	r.refuses("spoke remove --orphan", "take its file out of git")
	r.runs("app data")

	// The copy leaves, and the way to its data stays open until someone decides.
	r.addSpoke()
	r.pushRefused(r.src, files{spokeFile: removed}, "Pruning", "drained: waiting for a decision on retained data")
	env.Hub.WaitField(t, r.claim, "status.placement.spokes[0]", r.name+"-next")
	r.runs("data")
	r.kept(true)
	for _, record := range env.Hub.List(t, testenv.KindOf("fleet.axle.dev/v1alpha1", "RetainedResource"), "") {
		if record.Str("spec.spoke") == r.name {
			env.Run(t, "retained", "delete", record.GetName()).OK(t)
		}
	}
	r.waitApplied(r.src)
	r.runs("")
	r.kept(false)
	env.Hub.WaitCondition(t, r.claim, "Healthy", "True")
}

func givesUpASpoke(t *testing.T, r *retiring) {
	stateful := r.site("db", "volume: true")
	copyOfStateful := env.Hub.Get(t, stateful).Str("spec.resourceRef.name")
	r.lose()
	r.addSpoke()
	r.pushRefused(r.src, files{spokeFile: removed}, "Pruning", "if it is gone for good, run `axle spoke remove "+r.name+" --orphan`")
	env.Hub.WaitCondition(t, stateful, "Placed", "False", "MoveBlocked", "is being removed", "statefulMoves")
	env.Hub.WaitCondition(t, r.claim, "Healthy", "True")
	env.Hub.WaitField(t, r.claim, "status.placement.primary", r.name+"-next")

	env.Run(t, "spoke", "remove", r.name, "--orphan").OK(t)
	r.waitApplied(r.src)
	r.kept(false)
	env.Hub.WaitCondition(t, stateful, "Placed", "False", "Stranded", "delete XSite "+copyOfStateful)
	env.Hub.Delete(t, testenv.KindOf("leaving.test/v1", "XSite").Named(copyOfStateful))
	for _, claim := range []testenv.Ref{r.claim, stateful} {
		env.Hub.WaitField(t, claim, "status.placement.copies", 1)
		env.Hub.WaitCondition(t, claim, "Placed", "True")
	}
	r.runs("app data")
}

func TestADrainEndsWhenTheSourceStopsPruning(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	spoke := testenv.ProviderConfig.Named(tm.name)
	tm.Commit(files{
		"fleet/a.yaml": configMap("a", ""),
		spokeFile:      fmt.Sprintf("---\n{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: %s}, spec: {credentials: {source: Agent}}}", tm.name),
	})
	src := tm.synced("fleet")
	env.Hub.Apply(t, tm.object("user", "user", ""))
	env.Hub.WaitCondition(t, tm.objectRef("user"), "Synced", "False")
	tm.pushRefused(src, files{spokeFile: removed}, "waiting for Objects ("+tm.name+"-user)")

	env.Hub.Patch(t, src, "spec: {prune: false}")
	tm.waitApplied(src)
	env.Hub.WaitField(t, spoke, "metadata.annotations[state.axle.dev/pruned-by]", "")
}
