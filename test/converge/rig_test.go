// Package converge_test is the engine's behavioural suite. Each case runs on a real API server, once
// with one engine, as in push and in pull mode, and once with a delegating and a read-only one.
package converge_test

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env      testenv.Env
	readOnly *rest.Config
)

func TestMain(m *testing.M) {
	_ = flag.Set("test.parallel", "6") // The cases mostly wait.
	env.Main(m, testenv.Options{NoHub: true, HubControllers: true, Setup: func(t testenv.TB) {
		// The agent's chart grants no "get" either.
		readOnly = env.Hub.ServiceAccount(t, "observer", `[{apiGroups: ["*"], resources: ["*"], verbs: [list, watch]}]`)
	}})
}

// rig hosts engines as the hub and the agent do.
type rig struct {
	*testenv.Cluster
	t         *testing.T
	ns        string
	withAgent bool
	// applier, observer and options take effect at the next start.
	applier, observer *rest.Config
	options           converge.Options

	mu            sync.Mutex
	engine, agent *converge.Engine
	stop          func()
	revision      int
	desired       map[string]converge.Desired
	reports       map[string]converge.Report
	adopted       map[string]bool
	// emitted has every report and log line, and all that the agent was sent.
	emitted         strings.Builder
	requests        []request
	drifts, repairs int
	// answered, if set, sees each request before the engine sees its answer.
	answered func(*http.Request)
	// conflicts, if set, picks the requests that get a conflict and never reach the server.
	conflicts func(*http.Request) bool
}

func inEachMode(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, mode := range []string{"alone", "agent"} {
		t.Run(mode, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, mode == "agent"))
		})
	}
}

func newRig(t *testing.T, withAgent bool) *rig {
	r := &rig{
		Cluster: env.Hub, t: t, ns: env.Hub.NewNamespace(t), withAgent: withAgent,
		applier: env.Hub.Config(), observer: readOnly, options: converge.Options{Patience: 300 * time.Millisecond},
		desired: map[string]converge.Desired{}, adopted: map[string]bool{},
	}
	r.start()
	t.Cleanup(func() { r.stop() })
	return r
}

// start starts new engines, and tells them of every Object.
func (r *rig) start() {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	run := func(cfg *rest.Config, o converge.Options) *converge.Engine {
		o.Log = funcr.New(func(_, line string) { r.locked(func() { r.emitted.WriteString(line) }) }, funcr.Options{Verbosity: 10})
		cfg = rest.CopyConfig(cfg)
		cfg.Wrap(func(next http.RoundTripper) http.RoundTripper { return &recorder{r, next, o.ReadOnly} })
		e, err := converge.New(cfg, o)
		if err != nil {
			r.t.Fatal(err)
		}
		running.Go(func() { _ = e.Run(ctx) })
		return e
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	r.reports, r.agent = map[string]converge.Report{}, nil
	r.stop = func() { cancel(); running.Wait() }
	o := r.options
	o.Report = r.reported
	o.OnDrift = func(string, converge.Target) { r.locked(func() { r.drifts++ }) }
	o.OnRepair = func(string, converge.Target, time.Duration) { r.locked(func() { r.repairs++ }) }
	engine := run(r.applier, o)
	if r.engine = engine; r.withAgent {
		o := r.options
		o.ReadOnly, o.Report = true, engine.Observed
		r.agent = run(r.observer, o)
		engine.Delegate(true)
	}
	for _, d := range r.desired {
		engine.Set(d)
	}
}

func (r *rig) restart() {
	r.stop()
	r.start()
}

func (r *rig) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *rig) reported(report converge.Report) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.reports[report.Name] = report
	r.adopted[report.Name] = r.adopted[report.Name] || report.Adopted
	report.Unredacted, report.Details = nil, nil
	r.emitted.WriteString(text(report))

	d := r.desired[report.Name]
	if d.Revision != report.Revision {
		return
	}
	if r.agent != nil {
		r.emitted.WriteString(text(d.ForObserver()))
		r.agent.Set(d.ForObserver())
	}
	finished, delivered := cmp.Or(report.Finished, d.Finished), cmp.Or(report.Delivered, d.Delivered)
	if finished != d.Finished || delivered != d.Delivered {
		d.Finished, d.Delivered = finished, delivered
		r.send(d)
	}
}

func (r *rig) send(d converge.Desired) {
	r.revision++
	d.Revision = strconv.Itoa(r.revision)
	r.desired[d.Name] = d
	r.engine.Set(d)
}

type option func(*converge.Desired)

func reportOnly(d *converge.Desired)  { d.ReportOnly = true }
func observeOnly(d *converge.Desired) { d.Create, d.Update = false, false }
func noCreate(d *converge.Desired)    { d.Create = false }
func noUpdate(d *converge.Desired)    { d.Update = false }
func recreate(d *converge.Desired)    { d.Recreate = true }

func ignoring(paths ...string) option { return func(d *converge.Desired) { d.Ignore = paths } }

func retiring(removal converge.Removal, ref testenv.Ref) option {
	return func(d *converge.Desired) {
		d.Retired = append(d.Retired, converge.Retired{Target: target(ref), Removal: removal})
	}
}

func target(ref testenv.Ref) converge.Target {
	return converge.Target{APIVersion: ref.Kind.APIVersion, Kind: ref.Kind.Kind, Namespace: ref.Namespace, Name: ref.Name}
}

// expand puts the test's namespace, which is also a unique name, in the place of $NS.
func (r *rig) expand(text string) string { return strings.ReplaceAll(text, "$NS", r.ns) }

// set asks for a manifest, or for none if it is empty, and refers to its resource.
func (r *rig) set(name, manifest string, options ...option) (ref testenv.Ref) {
	r.t.Helper()
	d := converge.Desired{Name: name, Create: true, Update: true}
	if manifest != "" {
		var err error
		if d.Manifest, err = yaml.YAMLToJSON([]byte(r.expand(manifest))); err != nil {
			r.t.Fatal(err)
		}
		ref = testenv.Parse(r.t, string(d.Manifest))[0].Ref()
	}
	for _, o := range options {
		o(&d)
	}
	r.locked(func() {
		d.Finished, d.Delivered = r.desired[name].Finished, r.desired[name].Delivered
		r.send(d)
	})
	return ref
}

// deliver is set, and waits until all is well.
func (r *rig) deliver(name, manifest string, options ...option) testenv.Ref {
	r.t.Helper()
	ref := r.set(name, manifest, options...)
	r.wait(name, converged)
	return ref
}

// remove deletes an Object, and waits until it could go.
func (r *rig) remove(name string, removal converge.Removal, ref testenv.Ref) {
	r.t.Helper()
	r.set(name, "", retiring(removal, ref))
	r.wait(name, removed)
	r.forget(name)
}

func (r *rig) forget(name string) {
	r.locked(func() {
		delete(r.desired, name)
		if r.engine.Forget(name); r.agent != nil {
			r.agent.Forget(name)
		}
	})
}

// wait returns the report of the Object's latest revision once it passes every check.
func (r *rig) wait(name string, checks ...check) (report converge.Report) {
	r.t.Helper()
	testenv.Eventually(r.t, func() error {
		var revision string
		r.locked(func() { report, revision = r.reports[name], r.desired[name].Revision })
		if report.Revision != revision {
			return fmt.Errorf("%s has no report of revision %s, but %s", name, revision, text(report))
		}
		if i := slices.IndexFunc(checks, func(c check) bool { return !c(report) }); i >= 0 {
			return fmt.Errorf("%s fails check %d: %s", name, i+1, text(report))
		}
		return nil
	})
	return report
}

// touch makes a harmless change and returns the report that shows it, by when all earlier ones have been judged.
func (r *rig) touch(name string, ref testenv.Ref) converge.Report {
	r.t.Helper()
	marker := testenv.Name(r.t)
	r.Patch(r.t, ref, `metadata: {labels: {marker: `+marker+`}}`)
	return r.wait(name, shows(marker))
}

func text(value any) string {
	data, _ := json.Marshal(value)
	return string(data)
}
