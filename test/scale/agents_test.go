// Package scale_test measures one hub with a large fleet of pull agents. The hub, its API server,
// mutual TLS, the agents and their engines are real. The agents share this process, and their
// clusters are simulated.
//
//	go test ./test/scale -run '^$' -bench PullAgents -benchtime 1x -timeout 1h -agents 1000
package scale_test

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/axle-hub/axle/agent"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

const (
	objectsPerClaim = 5
	objectsPerAgent = 2 * objectsPerClaim
	maxHubMemory    = 1 << 30
)

var (
	agents   = flag.Int("agents", 1000, "number of pull agents")
	patience = flag.Duration("patience", 15*time.Minute, "how long each step may take")

	env testenv.Env
)

func TestMain(m *testing.M) {
	if flag.Parse(); flag.Lookup("test.bench").Value.String() != "" { // there is only a benchmark to start a hub for
		env.Main(m, testenv.Options{})
	}
}

func BenchmarkPullAgents(b *testing.B) {
	if b.N > 1 {
		b.Fatal("this takes -benchtime 1x")
	}
	f := &fleet{B: b, link: testenv.NewProxy(b, env.Axle.GatewayAddress)}
	env.Hub.Apply(b, platform())
	f.start()
	f.deliver("first", objectsPerClaim)
	reached, ready := f.deliver("second", objectsPerAgent)
	b.ReportMetric(reached.Seconds(), "s-claim-on-all-spokes")
	b.ReportMetric(ready.Seconds(), "s-claim-ready")
	f.settle()

	b.ReportMetric(f.reconnect(func() { f.link.Cut(); f.link.Heal() }).Seconds(), "s-all-reconnected")
	peak := env.Axle.PeakMemory(b)
	b.ReportMetric(f.reconnect(func() { env.Axle.Restart(b) }).Seconds(), "s-hub-restarted")
	peak = max(peak, env.Axle.PeakMemory(b))

	b.ReportMetric(float64(peak)/(1<<20), "hub-peak-MiB")
	b.ReportMetric(0, "ns/op")
	if peak >= maxHubMemory {
		b.Errorf("the hub took %d MiB", peak>>20)
	}
}

type fleet struct {
	*testing.B
	link     *testenv.Proxy
	clusters []*cluster
}

func (f *fleet) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	f.Cleanup(func() { cancel(); running.Wait() })
	for i := range *agents {
		name, spoke := fmt.Sprintf("edge-%04d", i), newCluster()
		f.clusters = append(f.clusters, spoke)
		env.Hub.Applyf(f, providerConfig, name)
		token, err := enrolment.IssueToken(ctx, env.Hub.Client, testenv.HubNamespace, name, time.Hour)
		if err != nil {
			f.Fatal(err)
		}
		a := agent.New(agent.Config{
			Hub:       f.link.Address,
			TokenFile: env.WriteFile(f, "token", token),
			Namespace: "axle-system",
			Client:    spoke,
			NewEngine: func(o converge.Options) (*converge.Engine, error) { return converge.NewFor(spoke, mapper(), o), nil },
			Describe: func(_ context.Context, changed func(clusterinfo.Info)) error {
				changed(clusterinfo.Info{Version: "v1.34.0"})
				return nil
			},
		})
		running.Go(func() {
			if err := a.Run(ctx); err != nil {
				f.Errorf("agent %s: %v", name, err)
			}
		})
	}
	f.until("every agent is connected", func() bool { return f.metric("axle_gateway_streams") == *agents })
	f.settle()
}

// deliver makes a claim, and times its way to every spoke and back.
func (f *fleet) deliver(name string, resourcesAfter int) (reached, ready time.Duration) {
	began := time.Now()
	ref := env.Hub.Applyf(f, claim, name)
	for _, spoke := range f.clusters {
		f.until("the claim is on every spoke", func() bool {
			existing, _ := spoke.count("configmaps")
			return existing == resourcesAfter
		})
	}
	reached = time.Since(began)
	f.until("the claim is Ready", func() bool { return env.Hub.Get(f, ref).Condition(keys.Ready).Status == "True" })
	return reached, time.Since(began)
}

// reconnect times how long the hub takes to confirm all that every agent holds, and checks that
// nothing is sent again or written.
func (f *fleet) reconnect(disturb func()) time.Duration {
	hubBefore, spokeBefore, pid := env.Hub.Requests(f), f.spokeWrites(), env.Axle.PID()
	set, kept := f.metric("axle_gateway_changes_total", "action=set"), f.metric("axle_gateway_changes_total", "action=keep")
	began := time.Now()
	if disturb(); env.Axle.PID() != pid {
		set, kept = 0, 0
	}
	f.until("every Object is confirmed", func() bool {
		return f.metric("axle_gateway_changes_total", "action=keep")-kept >= *agents*objectsPerAgent
	})
	took := time.Since(began)
	f.settle()

	writes := env.Hub.Requests(f).Since(hubBefore).Writes()
	resent := f.metric("axle_gateway_changes_total", "action=set") - set
	f.Logf("writes to the hub: %v", writes)
	if resent > 0 || writes.Of("objects").Total() > 0 || f.spokeWrites() > spokeBefore {
		f.Errorf("%d Objects were sent again and %d written, and spokes had %d writes",
			resent, writes.Of("objects").Total(), f.spokeWrites()-spokeBefore)
	}
	return took
}

// settle waits until the hub has gone some seconds without a write.
func (f *fleet) settle() {
	last, since := -1, time.Now()
	f.until("the hub is idle", func() bool {
		if time.Since(since) < 3*time.Second {
			return false
		}
		before := last
		last, since = env.Hub.Requests(f).Writes().Total(), time.Now()
		return last == before
	})
}

func (f *fleet) until(what string, done func() bool) {
	f.Helper()
	for began := time.Now(); !done(); time.Sleep(min(10*time.Millisecond+time.Since(began)/50, time.Second)) {
		if f.Failed() || time.Since(began) > *patience {
			f.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (f *fleet) metric(name string, labels ...string) int {
	return int(env.Axle.Metrics(f).Sum(name, labels...))
}

func (f *fleet) spokeWrites() (total int) {
	for _, spoke := range f.clusters {
		_, resources := spoke.count("configmaps")
		_, secrets := spoke.count("secrets")
		total += resources + secrets
	}
	return total
}

const providerConfig = `
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: %s, labels: {environment: edge}}
spec: {credentials: {source: Agent}}`

const claim = `
apiVersion: scale.example.com/v1
kind: Bundle
metadata: {name: %s, namespace: edge}
spec: {}`

func platform() string {
	var text strings.Builder
	text.WriteString(`
apiVersion: v1
kind: Namespace
metadata: {name: edge}
---
apiVersion: fleet.axle.dev/v1alpha1
kind: Environment
metadata: {name: edge}
spec:
  spokes: {matchLabels: {environment: edge}}
  placement: {}
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xbundles.scale.example.com}
spec:
  group: scale.example.com
  names: {kind: XBundle, plural: xbundles}
  claimNames: {kind: Bundle, plural: bundles}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: bundle}
spec:
  compositeTypeRef: {apiVersion: scale.example.com/v1, kind: XBundle}
  resources:`)
	for i := range objectsPerClaim {
		fmt.Fprintf(&text, `
  - name: part-%[1]d
    base:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      spec:
        forProvider:
          manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default}, data: {settings: %[2]s}}
    patches:
    - fromFieldPath: spec.claimRef.name
      toFieldPath: spec.forProvider.manifest.metadata.name
      transforms: [{type: string, string: {type: Format, fmt: "%%s-%[1]d"}}]`, i, strings.Repeat("x", 500))
	}
	return text.String()
}
