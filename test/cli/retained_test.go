package cli_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/cli/deliver/retained"
	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	volumeClaim = testenv.KindOf("v1", "PersistentVolumeClaim")
	record      = testenv.KindOf("fleet.axle.dev/v1alpha1", "RetainedResource")
)

// A shelf is a test's own API, whose claims render one resource for each name in two lists.
type shelf struct {
	// namespace is the Environment's name, and a namespace on the hub and on the spoke.
	namespace, platform string
}

const shelfPlatform = `
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xshelves.TEAM.example.com}
spec:
  group: TEAM.example.com
  names: {kind: XShelf, plural: xshelves}
  claimNames: {kind: Shelf, plural: shelves}
  versions:
  - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      volumes: {type: array, items: {type: string}}, notes: {type: array, items: {type: string}}}}}}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: TEAM}
spec:
  compositeTypeRef: {apiVersion: TEAM.example.com/v1, kind: XShelf}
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
          {{ range $list := list "volumes" "notes" }}{{ range index $.observed.composite.resource.spec $list }}
          ---
          apiVersion: kubernetes.crossplane.io/v1alpha2
          kind: Object
          metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: {{ . }} }}
          spec:
            providerConfigRef: {name: dev}
            forProvider:
              manifest:
                apiVersion: v1
                metadata: {name: {{ . }}, namespace: TEAM}
                {{- if eq $list "notes" }}
                kind: ConfigMap
                {{- else }}
                kind: PersistentVolumeClaim
                spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
                {{- end }}
          {{ end }}{{ end }}
`

func newShelf(t *testing.T, environment string) shelf {
	t.Helper()
	name := team(t, environment)
	spoke().Applyf(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", name)
	s := shelf{name, strings.ReplaceAll(shelfPlatform, "TEAM", name)}
	env.Hub.ApplyAll(t, s.platform)
	return s
}

func (s shelf) manifest(spec string) string {
	return fmt.Sprintf("{apiVersion: %[1]s.example.com/v1, kind: Shelf, metadata: {name: books, namespace: %[1]s}, spec: {%s}}", s.namespace, spec)
}

// stock applies the claim, and waits until it is Healthy.
func (s shelf) stock(t *testing.T, spec string) testenv.Ref {
	t.Helper()
	claim := env.Hub.Apply(t, s.manifest(spec))
	env.Hub.WaitCondition(t, claim, "Healthy", "True")
	return claim
}

// awaitRecords returns the names of the Environment's records, by resource, once there are so many.
func (s shelf) awaitRecords(t *testing.T, want int) (names map[string]string) {
	t.Helper()
	testenv.Eventually(t, func() error {
		names = map[string]string{}
		for _, r := range decode[retained.Records](t, "retained --environment "+s.namespace) {
			names[r.Resource.Name] = r.Name
		}
		return testenv.Expect(len(names) == want, "%v are retained, want %d", names, want)
	})
	return names
}

func TestRetainedVolumesAreShownDeletedAndReleased(t *testing.T) {
	t.Parallel()
	s := newShelf(t, "")
	in := " -n " + s.namespace
	s.stock(t, "notes: [index], volumes: [old, spare]")
	expect(t, run(t, "retained"+in).OK(t), "Nothing is retained")

	claim := s.stock(t, "notes: [index]")
	names := s.awaitRecords(t, 2)
	env.Hub.WaitCondition(t, claim, "Retained", "True")
	old := "PersistentVolumeClaim " + s.namespace + "/old"
	commands := fmt.Sprintf("`axle retained delete %[1]s` or `axle retained release %[1]s`", names["old"])
	expect(t, run(t, "retained"+in).OK(t), "^"+names["old"]+" "+old+" dev "+s.namespace+`/books \w+ it left the render, and it is a volume claim`)
	expect(t, run(t, "status"+in).OK(t), "^"+old+" on spoke dev is retained: .*"+commands)
	expect(t, run(t, "status -o yaml"+in).OK(t), "retained: true")
	expect(t, run(t, "tree books"+in).OK(t), "─ "+old+" dev .*RETAINED as "+names["old"], commands)
	expect(t, run(t, "doctor").Stdout, "^Warning Retained resources", old+" on spoke dev is retained.*\n.*"+commands)
	awaitCompletion(t, "retained delete", "^"+names["old"]+"$")
	expect(t, run(t, "retained --spoke prod -o json"+in).OK(t), `\A\[\]\n\z`)
	if got := env.Axle.Metrics(t).Sum("axle_retained_resources", "environment="+s.namespace); got != 2 {
		t.Errorf("the metric counts %v retained resources, want 2", got)
	}

	tenant := env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, env.Hub.ServiceAccount(t, testenv.Name(t),
		`[{apiGroups: ["*"], resources: [shelves, racks, webapps, environments, compositeresourcedefinitions], verbs: [get, list]}]`)))
	expect(t, run(t, "status --kubeconfig "+tenant+in).OK(t), "^shelf/books .*retained")

	expect(t, run(t, "retained delete "+names["old"]).OK(t), "^"+old+" on spoke dev is deleted")
	if spoke().Exists(t, volumeClaim.In(s.namespace, "old")) {
		t.Error("the volume claim is said to be deleted, and exists")
	}
	expect(t, run(t, "retained release "+names["spare"]).OK(t), "spare on spoke dev is released")
	if spare := spoke().Get(t, volumeClaim.In(s.namespace, "spare")); spare.GetDeletionTimestamp() != nil || len(spare.GetLabels()) > 0 {
		t.Errorf("the released volume claim is\n%s", spare)
	}
	s.awaitRecords(t, 0)
	expect(t, run(t, "retained delete "+names["old"]).Stderr, "nothing is retained under the name")
}

func TestADeletionThatWaitsSaysWhyAndGoesOn(t *testing.T) {
	t.Parallel()
	s := newShelf(t, "")
	s.stock(t, "notes: [index], volumes: [busy]")
	user := spoke().Applyf(t, `{apiVersion: v1, kind: Pod, metadata: {name: reader, namespace: %s},
  spec: {containers: [{name: a, image: a}], volumes: [{name: a, persistentVolumeClaim: {claimName: busy}}]}}`, s.namespace)
	spoke().WaitField(t, user, "status.phase", "Running")
	s.stock(t, "notes: [index]")
	name := s.awaitRecords(t, 1)["busy"]

	result := await(t, "retained delete --timeout 1s "+name, "no longer waiting after 1s.*busy on spoke dev: the delete waits: .*(deleted|finalizer)")
	if result.Code == 0 || result.Stdout != "" {
		t.Errorf("a deletion that has not happened gave %+v", result)
	}
	spoke().Delete(t, user)
	env.Hub.WaitGone(t, record.Named(name))
}

func TestAnEmptyRenderIsShownAndConfirmed(t *testing.T) {
	t.Parallel()
	s := newShelf(t, "")
	in := " -n " + s.namespace
	s.stock(t, "notes: [index], volumes: [data]")
	expect(t, run(t, "rollout confirm books"+in).Stderr, "holds no empty render")

	env.Hub.Apply(t, s.manifest("notes: []"))
	command := "`axle rollout confirm shelf/books" + in + "`"
	await(t, "status"+in, "^Shelf "+s.namespace+"/books is held.*"+command)
	expect(t, run(t, "tree books"+in).OK(t), "XShelf .* ROOT CAUSE", command)
	expect(t, run(t, "doctor").Stdout, "^Problem Empty renders", command)
	awaitCompletion(t, "rollout confirm"+in, "^shelf/books$")
	if got := env.Axle.Metrics(t).Sum("axle_renders_held", "environment="+s.namespace); got != 1 {
		t.Errorf("the metric counts %v held renders, want 1", got)
	}

	fates := []string{"^ConfigMap .*/index dev deleted$", "^PersistentVolumeClaim .*/data dev retained: it is a volume claim"}
	expect(t, run(t, "rollout confirm books --dry-run"+in).OK(t), append(fates, "Nothing was confirmed")...)
	expect(t, run(t, "rollout confirm books"+in).OK(t), append(fates, "is confirmed")...)
	spoke().WaitGone(t, testenv.ConfigMap.In(s.namespace, "index"))
	s.awaitRecords(t, 1)
}

func TestAnEmptyRenderWithoutAClaimIsConfirmed(t *testing.T) {
	t.Parallel()
	s := newShelf(t, "")
	composite := env.Hub.Applyf(t, "{apiVersion: %[1]s.example.com/v1, kind: XShelf, metadata: {name: %[1]s}, spec: {notes: [index]}}", s.namespace)
	env.Hub.WaitCondition(t, composite, "Healthy", "True")
	env.Hub.Patch(t, composite, "spec: {notes: []}")
	await(t, "doctor", "`axle rollout confirm xshelf/"+s.namespace+"`")
	expect(t, run(t, "rollout confirm xshelf/"+s.namespace).OK(t), "/index dev deleted$", "is confirmed")
	spoke().WaitGone(t, testenv.ConfigMap.In(s.namespace, "index"))
}

// rackPlatform has claims that nest one XShelf, unless they are told to be bare.
const rackPlatform = `
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xracks.TEAM.example.com}
spec:
  group: TEAM.example.com
  names: {kind: XRack, plural: xracks}
  claimNames: {kind: Rack, plural: racks}
  versions:
  - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {
      shelf: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: TEAM-rack}
spec:
  compositeTypeRef: {apiVersion: TEAM.example.com/v1, kind: XRack}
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
          {{ with .observed.composite.resource.spec.shelf }}
          apiVersion: TEAM.example.com/v1
          kind: XShelf
          metadata: {annotations: {gotemplating.fn.crossplane.io/composition-resource-name: shelf}}
          spec: {{ toJson . }}
          {{ end }}
`

func TestNestedCompositesAreHeldAndRetainedAsForecast(t *testing.T) {
	t.Parallel()
	s := newShelf(t, "")
	in := " -n " + s.namespace
	env.Hub.ApplyAll(t, strings.ReplaceAll(rackPlatform, "TEAM", s.namespace))
	rack := func(name, shelf string) testenv.Ref {
		claim := env.Hub.Applyf(t, "{apiVersion: %[1]s.example.com/v1, kind: Rack, metadata: {name: %s, namespace: %[1]s}, spec: {shelf: {%[3]s}}}", s.namespace, name, shelf)
		env.Hub.WaitCondition(t, claim, "Healthy", "True")
		return claim
	}

	env.Hub.Patch(t, rack("inner", "notes: [index]"), "spec: {shelf: {notes: []}}")
	await(t, "status"+in, "`axle rollout confirm rack/inner"+in)
	expect(t, run(t, "rollout confirm inner"+in).OK(t), `\AXShelf \S+ renders nothing.*\n.*\nConfigMap .*/index dev deleted\n\nThe empty`)
	spoke().WaitGone(t, testenv.ConfigMap.In(s.namespace, "index"))

	env.Hub.Patch(t, rack("outer", "notes: [label], volumes: [data]"), "spec: {shelf: null}")
	await(t, "rollout confirm outer"+in, `\AXRack \S+ renders nothing`, "/label dev retained: XShelf .* stays as a whole, since it composes")
	for composite, name := range s.awaitRecords(t, 1) {
		spoke().Get(t, testenv.ConfigMap.In(s.namespace, "label"))
		expect(t, run(t, "retained delete "+name).OK(t), "^XShelf "+composite+" on the hub is deleted")
	}
	spoke().WaitGone(t, volumeClaim.In(s.namespace, "data"))
}

func TestAnUndoneEmptyRenderIsRetriedAndConfirmed(t *testing.T) {
	t.Parallel()
	s := newShelf(t, "rollout: {deadline: 5m}")
	in, environment := " -n "+s.namespace, testenv.Environment.Named(s.namespace)
	claim := s.stock(t, "notes: [index]")
	run(t, "rollout status books --wait"+in).OK(t)
	env.Hub.Patch(t, environment, "spec: {rollout: {deadline: 1s}}")
	env.Hub.Apply(t, s.manifest("notes: []"))
	env.Hub.WaitField(t, claim, "status.rollout.phase", "Undone")
	expect(t, run(t, "rollout confirm books"+in).Stderr, "was undone: run `axle rollout retry shelf/books"+in)

	env.Hub.Patch(t, environment, "spec: {rollout: {deadline: 5m}}")
	env.Hub.WaitCondition(t, environment, "Ready", "True")
	run(t, "rollout retry books"+in).OK(t)
	await(t, "rollout confirm books"+in, "is confirmed")
	spoke().WaitGone(t, testenv.ConfigMap.In(s.namespace, "index"))
}

func TestDiffAsksTheHubWhatIsAdoptedAndRetained(t *testing.T) {
	t.Parallel()
	s := newShelf(t, "")
	spoke().Applyf(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: found, namespace: %s}}", s.namespace)
	s.stock(t, "notes: [index, found, made], volumes: [data]")
	const now = "notes: [index, found, made]"
	s.stock(t, now)
	name := s.awaitRecords(t, 1)["data"]

	repo := gittest.NewRepo(t)
	repo.Commit(map[string]string{"platform.yaml": s.platform, "environments/dev/books.yaml": s.manifest(now)})
	repo.Write(map[string]string{"environments/dev/books.yaml": s.manifest("notes: [index], volumes: [data]")})
	diff := env.Hub.Command("axle", "diff", "--from=HEAD", "--hub")
	diff.Dir = repo.Dir
	result := diff.Run(t)
	expect(t, result.Stdout+result.Stderr, "1 deleted, 1 left, 1 taken back",
		"^= ConfigMap .*/found on dev.*\n stays in place: it was there before Axle", "^- ConfigMap .*/made on dev", "it is retained as "+name)
}
