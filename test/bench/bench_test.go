package bench_test

import (
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	claims  = flag.Int("claims", 200, "claims in the burst")
	samples = flag.Int("samples", 10, "repetitions of each figure for one claim")
	idle    = flag.Duration("idle", time.Minute, "length of the idle window")
)

const mebibyte = 1 << 20

// BenchmarkFleet takes a burst of claims through their life. One iteration is one measurement.
func BenchmarkFleet(b *testing.B) {
	for _, composing := range []compositionMode{pipeline, resources} {
		for _, delivering := range deliveryModes {
			b.Run(fmt.Sprint(composing, "/", delivering), func(b *testing.B) {
				profiler := testenv.Address(b)
				env.Axle.Flags = []string{"--pprof-bind-address=" + profiler}
				env.Axle.Restart(b) // Peak memory is that of a process.
				m := meter{newFleet(b, composing, delivering), b, profiler}
				b.ReportMetric(0, "ns/op")
				m.inhabit(m.measure)
			})
		}
	}
}

type meter struct {
	*fleet
	b *testing.B
	// profiler is the address of the hub's profiler.
	profiler string
}

func (m meter) measure() {
	all, n := apps("burst", *claims), float64(*claims)
	singles := apps("single", *samples)
	m.median("single-ready-ms", func(i int) time.Duration {
		_, took := m.create(singles[i : i+1])
		return took
	})

	bystander := m.bystander()
	before, cpu := m.quiet(), m.cpu()
	profiled := m.profile("burst")
	start := m.submit(all)
	m.b.ReportMetric(milliseconds(m.update(bystander, "in the burst")), "update-in-burst-ms")
	onSpokes, allReady := m.seen.await(m.b, start, exists, partKeys(all)...), m.seen.await(m.b, start, ready, claimKeys(all)...)
	m.reportCPU("burst", cpu)
	profiled()
	burst := m.quiet().since(before)
	m.b.Logf("the burst cost %v on the hub and %v on the spokes", burst[hub], burst.onSpokes())
	m.b.ReportMetric(onSpokes.Seconds(), "on-spokes-s")
	m.b.ReportMetric(allReady.Seconds(), "ready-s")
	m.b.ReportMetric(float64(burst[hub].Writes().Total())/n, "hub-writes/claim")
	m.b.ReportMetric(float64(burst.onSpokes().Total())/n, "spoke-requests/claim")
	m.b.ReportMetric(float64(burst.onSpokes().Writes().Total())/n, "spoke-writes/claim")
	idling := m.observe(*idle)
	m.b.Logf("idling cost %v on the hub and %v on the spokes", idling[hub], idling.onSpokes())
	m.b.ReportMetric(float64(idling.total()), "idle-requests")

	m.median("update-ms", func(i int) time.Duration { return m.update(all[i%len(all)], fmt.Sprint("update-", i)) })
	m.median("repair-ms", func(i int) time.Duration { return m.drift(all[len(all)-1-i]) })
	m.quiet()
	peak := env.Axle.PeakMemory(m.b)
	restarting := m.restart()
	m.b.Logf("the restart cost %v on the hub and %v on the spokes", restarting[hub].Writes(), restarting.onSpokes().Writes())
	m.b.ReportMetric(float64(restarting.rewrites()), "restart-writes")

	before, cpu = m.requests(), m.cpu()
	profiled = m.profile("delete")
	start = time.Now()
	offSpokes, allGone := m.remove(all)
	m.reportCPU("delete", cpu)
	profiled()
	m.b.Logf("the deletion cost %v on the hub", m.quiet().since(before)[hub])
	m.b.ReportMetric((time.Since(start) - quietWindow).Seconds(), "hub-at-rest-s") // up to a window too long
	m.remove(append(singles, bystander))
	m.b.ReportMetric(offSpokes.Seconds(), "delete-s")
	m.b.ReportMetric(allGone.Seconds(), "claims-gone-s")
	m.memory(max(peak, env.Axle.PeakMemory(m.b)))

	m.quiet()
	floor, deletionFloor := m.floors()
	m.b.ReportMetric(deletionFloor.Seconds(), "delete-floor-s")
	m.b.ReportMetric(floor.Seconds(), "floor-s")
	m.b.ReportMetric(float64(allReady)/float64(floor), "ready-floors")
	m.b.ReportMetric(float64(offSpokes)/float64(deletionFloor), "delete-floors")
}

// bystander makes a claim in a namespace of its own, as one in another Environment would be.
func (m meter) bystander() app {
	a := app{name: "bystander", spoke: spokes[0], home: env.Hub.NewNamespace(m.b)}
	m.seen.watch(m.b, hub, m.clients[hub], claimResource, a.home)
	m.create([]app{a})
	return a
}

// floors returns the median of three, since a floor is short enough for noise to double it.
func (m meter) floors() (apply, remove time.Duration) {
	var applies, removals [3]time.Duration
	for i := range applies {
		applies[i], removals[i] = m.floor(fmt.Sprint("floor", i), *claims)
	}
	slices.Sort(applies[:])
	slices.Sort(removals[:])
	return applies[1], removals[1]
}

// median reports the middle of the samples. They are a second apart, so that each meets an idle hub.
func (m meter) median(unit string, sample func(i int) time.Duration) {
	took := make([]time.Duration, *samples)
	for i := range took {
		<-time.After(time.Second)
		took[i] = sample(i)
	}
	slices.Sort(took)
	m.b.ReportMetric(milliseconds(took[len(took)/2]), unit)
}

func (m meter) memory(hubPeak uint64) {
	m.b.ReportMetric(float64(hubPeak)/mebibyte, "hub-MiB")
	var agentPeak uint64
	for _, agent := range m.agents {
		agentPeak = max(agentPeak, agent.PeakMemory(m.b))
	}
	if agentPeak > 0 {
		m.b.ReportMetric(float64(agentPeak)/mebibyte, "agent-MiB")
	}
}

// cpu returns the seconds of processor time that each sort of program has used so far.
func (m meter) cpu() map[string]float64 {
	const metric = "process_cpu_seconds_total"
	used := map[string]float64{"hub": env.Axle.Metrics(m.b).Sum(metric), "hub-api": env.Hub.Metrics(m.b).Sum(metric)}
	for _, spoke := range spokes {
		used["spoke-apis"] += env.Spoke(spoke).Metrics(m.b).Sum(metric)
	}
	for _, agent := range m.agents {
		used["agents"] += agent.Metrics(m.b).Sum(metric)
	}
	return used
}

func (m meter) reportCPU(phase string, before map[string]float64) {
	for program, used := range m.cpu() {
		m.b.ReportMetric(used-before[program], phase+"-cpu-"+program+"-s")
	}
}

func milliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }
