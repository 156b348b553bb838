// Package composite tests XRDs, revisions, composites and Usages on a real hub. The hub's own
// cluster doubles as the spoke. It has no garbage collector, so tests play that part step by step.
package composite

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var env testenv.Env

const group = "test.axle.dev"

var (
	app      = testenv.KindOf(group+"/v1", "App")
	xapp     = testenv.KindOf(group+"/v1", "XApp")
	xpart    = testenv.KindOf(group+"/v1", "XPart")
	revision = testenv.KindOf("apiextensions.crossplane.io/v1", "CompositionRevision")
	usage    = testenv.KindOf("apiextensions.crossplane.io/v1beta1", "Usage")
	// bucket stands for a cloud provider's kind. Tests play the provider.
	bucket = testenv.KindOf("cloud."+group+"/v1", "Bucket")
)

func TestMain(m *testing.M) {
	if certificates := os.Getenv(functionCertificates); certificates != "" {
		serveFunction(certificates, os.Args[1])
	}
	env.Main(m, testenv.Options{HubFlags: []string{"--manage-xrd-roles"}, Setup: func(t testenv.TB) {
		env.Register(t, "default", env.Hub)
		env.Hub.Apply(t, crd("cloud."+group, "Bucket"))
		define(t, group, "XPart", "")
		define(t, group, "XApp", "App")
	}})
}

const openSchema = `{openAPIV3Schema: {type: object, properties: {
      spec: {type: object, x-kubernetes-preserve-unknown-fields: true},
      status: {type: object, x-kubernetes-preserve-unknown-fields: true}}}}`

func plural(kind string) string { return strings.ToLower(kind) + "s" }

func crd(group, kind string) string {
	return fmt.Sprintf(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  scope: Cluster
  names: {kind: %[2]s, plural: %[3]s}
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: %[4]s}
`, group, kind, plural(kind), openSchema)
}

// xrd returns an XRD that accepts any spec and status. The claim may be "".
func xrd(group, kind, claim string) string {
	text := fmt.Sprintf(`
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: %[3]s.%[1]s}
spec:
  group: %[1]s
  names: {kind: %[2]s, plural: %[3]s}
  versions:
  - {name: v1, served: true, referenceable: true, schema: %[4]s}
`, group, kind, plural(kind), openSchema)
	if claim != "" {
		text += fmt.Sprintf("  claimNames: {kind: %s, plural: %s}\n", claim, plural(claim))
	}
	return text
}

func define(t testenv.TB, group, kind, claim string) testenv.Ref {
	t.Helper()
	ref := env.Hub.Apply(t, xrd(group, kind, claim))
	env.Hub.WaitCondition(t, ref, "Established", "True")
	if claim != "" {
		env.Hub.WaitCondition(t, ref, "Offered", "True")
	}
	return ref
}

// A scene is one test's namespace. Its name is also that of its Composition and its composite, and
// replaces NAME in their text.
type scene struct {
	*testing.T
	name string
}

func newScene(t *testing.T) scene { return scene{t, env.Hub.NewNamespace(t)} }

func parallelScene(t *testing.T) scene {
	t.Parallel()
	return newScene(t)
}

func (s scene) apply(text string) testenv.Ref {
	s.Helper()
	return env.Hub.Apply(s, strings.ReplaceAll(text, "NAME", s.name))
}

// composition applies a Composition with the given lines of its spec.
func (s scene) composition(name string, kind testenv.Kind, spec string) testenv.Ref {
	s.Helper()
	return s.apply(fmt.Sprintf(`
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %s}
spec:
  compositeTypeRef: {apiVersion: %s, kind: %s}
%s`, name, kind.APIVersion, kind.Kind, indent(spec, 2)))
}

func indent(text string, n int) string {
	pad := strings.Repeat(" ", n)
	return pad + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n"+pad) + "\n"
}

// templateStep renders documents in which $spec is the composite's spec.
func templateStep(documents ...string) string {
	source := "{{ $spec := .observed.composite.resource.spec }}\n" + strings.Join(documents, "\n---\n")
	return fmt.Sprintf(`- step: render
  functionRef: {name: function-go-templating}
  input: {apiVersion: gotemplating.fn.crossplane.io/v1beta1, kind: GoTemplate, source: Inline, inline: {template: %q}}
`, source)
}

const readyStep = "- {step: ready, functionRef: {name: function-auto-ready}}\n"

func pipeline(documents ...string) string {
	return "mode: Pipeline\npipeline:\n" + templateStep(documents...) + readyStep
}

// resource is a document for a template. It is named NAME-resource on the hub.
func resource(name string, kind testenv.Kind, spec string) string {
	return fmt.Sprintf(`apiVersion: %s
kind: %s
metadata:
  name: NAME-%[3]s
  annotations: {gotemplating.fn.crossplane.io/composition-resource-name: %[3]s}
spec: %[4]s`, kind.APIVersion, kind.Kind, name, spec)
}

// object is a document for an Object that delivers the ConfigMap NAME/name.
func object(name, data string) string {
	return resource(name, testenv.Object, fmt.Sprintf(
		`{forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: NAME, name: %s}, data: %s }}}`, name, data))
}

func when(condition, document string) string {
	return "{{ if " + condition + " }}\n" + document + "\n{{ end }}"
}

// composite applies an XApp without a claim. The fields follow its compositionRef.
func (s scene) composite(fields string) testenv.Ref {
	s.Helper()
	return s.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: XApp, metadata: {name: NAME}, spec: {compositionRef: {name: NAME}, %s}}\n", xapp.APIVersion, fields))
}

func (s scene) claim(fields string) testenv.Ref {
	s.Helper()
	return s.apply(fmt.Sprintf("---\n{apiVersion: %s, kind: App, metadata: {name: app, namespace: NAME}, spec: {compositionRef: {name: NAME}, %s}}\n", app.APIVersion, fields))
}

func (s scene) object(name string) testenv.Ref    { return testenv.Object.Named(s.name + "-" + name) }
func (s scene) bucket(name string) testenv.Ref    { return bucket.Named(s.name + "-" + name) }
func (s scene) delivered(name string) testenv.Ref { return testenv.ConfigMap.In(s.name, name) }

func (s scene) compositeOf(claim testenv.Ref) testenv.Ref {
	s.Helper()
	bound := env.Hub.Wait(s, claim, func(r testenv.Resource) error {
		return testenv.Expect(r.Str("spec.resourceRef.name") != "", "it is not bound")
	})
	return xapp.Named(bound.Str("spec.resourceRef.name"))
}

// settled waits until a claim or composite is Ready and Healthy.
func (s scene) settled(ref testenv.Ref) testenv.Resource {
	s.Helper()
	env.Hub.WaitCondition(s, ref, "Ready", "True")
	return env.Hub.WaitCondition(s, ref, "Healthy", "True")
}

// nudge has the hub reconcile a composite twice over, to show that something does not happen.
func (s scene) nudge(ref testenv.Ref) {
	s.Helper()
	for range 2 {
		generation := env.Hub.Patch(s, ref, fmt.Sprintf("spec: {nudge: %s}", testenv.Name(s))).GetGeneration()
		env.Hub.Wait(s, ref, func(r testenv.Resource) error {
			return testenv.Expect(r.Condition("Synced").ObservedGeneration >= generation, "generation %d is not observed", generation)
		})
	}
}

// untouched fails if the resource is gone, going, or another of the same name.
func (s scene) untouched(was testenv.Resource) testenv.Resource {
	s.Helper()
	is := env.Hub.Get(s, was.Ref())
	if is.GetUID() != was.GetUID() || is.GetDeletionTimestamp() != nil {
		s.Fatalf("%s was deleted:\n%s", was.Ref(), is)
	}
	return is
}

// provision plays a provider that has made a cloud resource.
func (s scene) provision(ref testenv.Ref, atProvider string) {
	s.Helper()
	env.Hub.WaitExists(s, ref)
	env.Hub.PatchStatus(s, ref, fmt.Sprintf(`status: {atProvider: %s, conditions: [
  {type: Ready, status: "True", reason: Available, lastTransitionTime: "2026-01-01T00:00:00Z"}]}`, atProvider))
}

func names(resources []testenv.Resource) []string {
	var all []string
	for _, r := range resources {
		all = append(all, r.GetName())
	}
	slices.Sort(all)
	return all
}
