package fair

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var (
	reconciles = prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "axle_reconciles_total", Help: "Reconciliations, by kind and result.",
	}, []string{"kind", "result"})
	depth = &depths{
		GaugeVec: prometheus.NewGaugeVec(prometheus.GaugeOpts{
			Name: "axle_queue_depth", Help: "Resources that wait to be reconciled, by kind.",
		}, []string{"kind"}),
		queues: map[measured]string{},
	}
)

func init() { metrics.Registry.MustRegister(reconciles, depth) }

type measured interface{ Len() int }

// depths measures the running queues at each scrape. A gauge that the workers set would stand still
// while they are all stuck, which is when it matters.
type depths struct {
	*prometheus.GaugeVec

	mu sync.Mutex
	// queues holds each queue's kind. Two may share one: a restarted controller's starts before the old one has drained.
	queues map[measured]string
}

func (d *depths) Collect(to chan<- prometheus.Metric) {
	d.mu.Lock()
	defer d.mu.Unlock()
	waiting := map[string]int{}
	for q, kind := range d.queues {
		waiting[kind] += q.Len()
	}
	for kind, n := range waiting {
		d.WithLabelValues(kind).Set(float64(n))
	}
	d.GaugeVec.Collect(to)
}

// registerQueue exports a kind's series until the last of its queues is released.
func registerQueue(kind string, q measured) (release func()) {
	depth.mu.Lock()
	defer depth.mu.Unlock()
	depth.queues[q] = kind
	reconciles.WithLabelValues(kind, "success")
	reconciles.WithLabelValues(kind, "error")
	return func() {
		vectors := controllerVectors() // It collects depth, so it comes before the lock.
		depth.mu.Lock()
		defer depth.mu.Unlock()
		delete(depth.queues, q)
		if !slices.Contains(slices.Collect(maps.Values(depth.queues)), kind) {
			reconciles.DeletePartialMatch(prometheus.Labels{"kind": kind})
			depth.DeleteLabelValues(kind)
			for _, vector := range vectors {
				vector.DeletePartialMatch(prometheus.Labels{"controller": kind})
			}
		}
	}
}

type vector interface{ DeletePartialMatch(prometheus.Labels) int }

// controllerVectors finds controller-runtime's metrics of controllers. It does not export them and
// never deletes a series, but registering a duplicate fails with an error that holds the original.
var controllerVectors = sync.OnceValue(func() (vectors []vector) {
	families, _ := metrics.Registry.Gather() // What could be gathered is returned beside an error.
	for _, family := range families {
		if !strings.HasPrefix(family.GetName(), "controller_runtime_") {
			continue
		}
		var labels []string
		for _, label := range family.GetMetric()[0].GetLabel() {
			labels = append(labels, label.GetName())
		}
		duplicate := prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: family.GetName(), Help: family.GetHelp()}, labels)
		if taken, ok := errors.AsType[prometheus.AlreadyRegisteredError](metrics.Registry.Register(duplicate)); ok {
			if v, ok := taken.ExistingCollector.(vector); ok {
				vectors = append(vectors, v)
			}
		}
	}
	return vectors
})
