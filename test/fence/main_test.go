// Package fence tries the ways past the fence around an Environment, on a real hub. The hub's own
// cluster stands in for every spoke, so a delivery shows which ProviderConfig was allowed.
package fence

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var env testenv.Env

var (
	app    = testenv.KindOf("test.axle.dev/v1", "App")
	xapp   = testenv.KindOf("test.axle.dev/v1", "XApp")
	bucket = testenv.KindOf("s3.cloud.axle.dev/v1", "Bucket")
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{Setup: func(t testenv.TB) {
		refs := env.Hub.ApplyFile(t, "testdata/platform.yaml")
		env.Hub.WaitCondition(t, refs[0], "Offered", "True")
	}})
}

// A world is one test's pair of Environments. DEV and PROD in its text stand for their names, which
// are also those of their namespaces and spokes, and OUT for a namespace in neither.
type world struct {
	*testing.T
	dev, prod, out string
}

func newWorld(t *testing.T) world {
	t.Parallel()
	return makeWorld(t)
}

func makeWorld(t *testing.T) world {
	w := world{t, env.Hub.NewNamespace(t), env.Hub.NewNamespace(t), env.Hub.NewNamespace(t)}
	for _, name := range []string{w.dev, w.prod} {
		env.Register(t, name, env.Hub, "environment="+name)
		env.Hub.WaitCondition(t, w.environment(name, ""), "Ready", "True")
	}
	return w
}

func (w world) environment(name, fields string) testenv.Ref {
	w.Helper()
	return w.apply("apiVersion: fleet.axle.dev/v1alpha1\nkind: Environment\nmetadata: {name: " + name + "}\n" +
		"spec: {spokes: {matchLabels: {environment: " + name + "}}, " + fields + "}")
}

func (w world) expand(text string) string {
	return strings.NewReplacer("DEV", w.dev, "PROD", w.prod, "OUT", w.out).Replace(text)
}

func (w world) apply(text string) testenv.Ref {
	w.Helper()
	return env.Hub.Apply(w, w.expand(text))
}

// claim applies an App whose Composition makes whatever the claim asks for: the most that a
// careless author could allow.
func (w world) claim(namespace, name, resource string) testenv.Ref {
	w.Helper()
	return w.apply("apiVersion: test.axle.dev/v1\nkind: App\nmetadata: {name: " + name + ", namespace: " + namespace + "}\nspec: {make: " + resource + "}")
}

// object is an Object that delivers the ConfigMap OUT/name. The fields are added to its spec.
func object(spoke, name, fields string) string {
	return "{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: OUT-" + name + "}, spec: {providerConfigRef: {name: " + spoke + "}, " +
		"forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: OUT, name: " + name + "}}}, " + fields + "}}"
}

func nested(resource string) string {
	return "{apiVersion: test.axle.dev/v1, kind: XApp, spec: {compositionRef: {name: nested}, make: " + resource + "}}"
}

func (w world) object(name string) testenv.Ref    { return testenv.Object.Named(w.out + "-" + name) }
func (w world) delivered(name string) testenv.Ref { return testenv.ConfigMap.In(w.out, name) }

// refused waits for a condition to be False with these words, and checks that nothing was delivered.
func (w world) refused(ref testenv.Ref, condition, name string, words ...string) {
	w.Helper()
	for i := range words {
		words[i] = w.expand(words[i])
	}
	env.Hub.Wait(w, ref, func(r testenv.Resource) error {
		c := r.Condition(condition)
		for _, word := range words {
			if c.Status == "True" || !strings.Contains(c.Reason+": "+c.Message, word) {
				return testenv.Expect(false, "%s does not say %q", condition, word)
			}
		}
		return nil
	})
	if env.Hub.Exists(w, w.delivered(name)) {
		w.Errorf("%s was delivered", name)
	}
}
