// Package agent_test runs real agents against a real hub. Its tests share one spoke cluster, on
// which each has a spoke name, a namespace and an agent of its own.
package agent_test

import (
	"os"
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env testenv.Env
	dev *testenv.Cluster
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{
		Spokes:   []string{"dev"},
		HubFlags: []string{"--agent-timeout=5s", "--spoke-grace=2s"},
		Setup:    func(testenv.TB) { dev = env.Spoke("dev") },
	})
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// spoke is a name on the hub and a namespace, for the agent and its resources, on dev.
type spoke struct {
	*testing.T
	name      string
	config    testenv.Ref
	tokenFile string
	// link is the agent's way to the gateway.
	link  *testenv.Proxy
	agent *testenv.Process
}

// newSpoke prepares an agent with a fresh token. It is not started, and has no ProviderConfig.
func newSpoke(t *testing.T, flags ...string) *spoke {
	t.Helper()
	s := &spoke{T: t, name: testenv.Name(t), link: testenv.NewProxy(t, env.Axle.GatewayAddress)}
	s.config = testenv.ProviderConfig.Named(s.name)
	text := token(t, s.name)
	s.tokenFile = env.WriteFile(t, "token", text)
	flags = append([]string{"--namespace=" + s.name, "--token-file=" + s.tokenFile}, flags...)
	s.agent = env.NewAgent(t, s.name, dev, testenv.AgentOptions{Hub: s.link.Address, Token: text, Flags: flags})
	return s
}

// pullSpoke returns a spoke in pull mode with its agent connected.
func pullSpoke(t *testing.T) *spoke {
	t.Helper()
	s := newSpoke(t)
	s.pull()
	s.agent.Start(t)
	return s
}

func token(t *testing.T, spoke string, flags ...string) string {
	t.Helper()
	return env.Run(t, append([]string{"spoke", "token", spoke}, flags...)...).OK(t)
}

func (s *spoke) giveToken(text string) { must(s.T, os.WriteFile(s.tokenFile, []byte(text), 0o600)) }

func (s *spoke) push() { env.Register(s, s.name, dev) }

func (s *spoke) pull() { registerPull(s.T, s.name) }

func registerPull(t *testing.T, name string) {
	t.Helper()
	env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: %s}
spec: {credentials: {source: Agent}}`, name)
}

func (s *spoke) remove() {
	env.Hub.Delete(s, s.config)
	env.Hub.WaitGone(s, s.config)
}

// ask applies an Object for a ConfigMap whose data.value is value.
func (s *spoke) ask(name, value string) (object, resource testenv.Ref) {
	s.Helper()
	return ask(s.T, s.name, name, value)
}

func ask(t *testing.T, spoke, name, value string) (object, resource testenv.Ref) {
	t.Helper()
	return env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {name: %[1]s-%[2]s}
spec:
  providerConfigRef: {name: %[1]s}
  forProvider:
    manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: %[1]s, name: %[2]s}, data: {value: %[3]q}}`,
		spoke, name, value), testenv.ConfigMap.In(spoke, name)
}

// deliver is ask, and waits until the hub knows the resource to be healthy.
func (s *spoke) deliver(name, value string) (object, resource testenv.Ref) {
	s.Helper()
	object, resource = s.ask(name, value)
	env.Hub.WaitCondition(s, object, keys.Ready, "True")
	env.Hub.WaitCondition(s, object, keys.Healthy, "True")
	return object, resource
}

// expectRepair edits a resource by hand, and waits for the value to come back.
func (s *spoke) expectRepair(resource testenv.Ref, value string) {
	s.Helper()
	dev.Patch(s, resource, `data: {value: edited}`)
	dev.WaitField(s, resource, "data.value", value)
}

func (s *spoke) waitConnected(status string) {
	s.Helper()
	env.Hub.WaitCondition(s, s.config, keys.AgentConnected, status)
}

// waitMetric waits until one of the agent's metrics has a value.
func (s *spoke) waitMetric(name string, want float64) {
	s.Helper()
	testenv.Eventually(s, func() error {
		got := s.agent.Metrics(s).Sum(name)
		return testenv.Expect(got == want, "%s is %v, want %v", name, got, want)
	})
}

func (s *spoke) identity() testenv.Resource {
	s.Helper()
	return dev.Get(s, testenv.Secret.In(s.name, "axle-agent-identity"))
}

// stored names the Secrets of the agent's store.
func (s *spoke) stored() (names []string) {
	for _, secret := range dev.List(s, testenv.Secret, "") {
		if secret.GetNamespace() == s.name && strings.HasPrefix(secret.GetName(), "axle-agent-store") {
			names = append(names, secret.GetName())
		}
	}
	return names
}

func (s *spoke) waitNothingStored() {
	s.Helper()
	testenv.Eventually(s, func() error { return testenv.Expect(len(s.stored()) == 0, "the agent keeps %v", s.stored()) })
}
