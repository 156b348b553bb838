// Package spoke_test checks how a hub connects to spokes. They all are one cluster, under names and
// credentials of each test's own.
package spoke_test

import (
	"encoding/base64"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

const everything = `[{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`

var (
	env testenv.Env
	dev *testenv.Cluster
	// profiler is the address of the hub's pprof server.
	profiler string
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{
		Spokes: []string{"dev"},
		NoHub:  true, // Setup starts it, once the profiler has an address.
		Setup: func(t testenv.TB) {
			dev, profiler = env.Spoke("dev"), testenv.Address(t)
			env.Axle = env.Hub.NewHub(t, "--spoke-grace=2s", "--pprof-bind-address="+profiler)
			env.Axle.Start(t)
		},
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// applyConfig applies a ProviderConfig with the spec given.
func applyConfig(t *testing.T, name, spec string) testenv.Ref {
	t.Helper()
	return env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: %s}
spec: {%s}`, name, spec)
}

// applySecret puts a value in the Secret that inSecret names.
func applySecret(t *testing.T, name, value string) testenv.Ref {
	t.Helper()
	return env.Hub.Applyf(t, `
apiVersion: v1
kind: Secret
metadata: {namespace: %s, name: %s}
data: {kubeconfig: %q}`, testenv.HubNamespace, name, base64.StdEncoding.EncodeToString([]byte(value)))
}

func inSecret(name string) string {
	return "source: Secret, secretRef: {namespace: " + testenv.HubNamespace + ", name: " + name + ", key: kubeconfig}"
}

// register makes a spoke with the text of a kubeconfig.
func register(t *testing.T, name, kubeconfig string) testenv.Ref {
	t.Helper()
	applySecret(t, name, kubeconfig)
	return applyConfig(t, name, "credentials: {"+inSecret(name)+"}")
}

// applyObject applies an Object for a ConfigMap whose data.value is value.
func applyObject(t *testing.T, spoke, name, value string) (object, resource testenv.Ref) {
	t.Helper()
	return env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {name: %[2]s}
spec:
  providerConfigRef: {name: %[1]s}
  forProvider:
    manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %[2]s}, data: {value: %[3]q}}`,
		spoke, name, value), testenv.ConfigMap.In("default", name)
}

// deliver is applyObject for an Object with its spoke's name, and waits for it to arrive on dev.
func deliver(t *testing.T, spoke, value string) (object, resource testenv.Ref) {
	t.Helper()
	object, resource = applyObject(t, spoke, spoke, value)
	dev.WaitField(t, resource, "data.value", value)
	env.Hub.WaitCondition(t, object, keys.Ready, "True")
	return object, resource
}

// restartHub runs the hub with more flags and variables until the test, which is not parallel, ends.
func restartHub(t *testing.T, flags, variables []string) {
	t.Helper()
	usual := env.Axle.Flags
	t.Cleanup(func() {
		env.Axle.Flags, env.Axle.Env = usual, nil
		env.Axle.Restart(t)
	})
	env.Axle.Flags, env.Axle.Env = append(flags, usual...), variables
	env.Axle.Restart(t)
}
