package testenv

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"

	dto "github.com/prometheus/client_model/go"
	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"k8s.io/client-go/rest"
)

// Metrics is one scrape, by name. Its methods pick series by labels given as "key=value". They panic at
// a metric or a label that does not exist, since a test that reads zero from it would pass on nothing.
type Metrics map[string]*dto.MetricFamily

func scrape(t TB, client *http.Client, url string) Metrics {
	t.Helper()
	resp, err := client.Get(url)
	must(t, err)
	defer func() { _ = resp.Body.Close() }()
	if resp.StatusCode != http.StatusOK {
		t.Fatalf("GET %s: %s", url, resp.Status)
	}
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(resp.Body)
	must(t, err)
	return families
}

// Has reports whether there is such a series.
func (m Metrics) Has(name string, labels ...string) bool { return len(m.series(name, labels)) > 0 }

// Sum adds up the series' values. A histogram's value is its count.
func (m Metrics) Sum(name string, labels ...string) (sum float64) {
	for _, s := range m.series(name, labels) {
		sum += s.GetCounter().GetValue() + s.GetGauge().GetValue() + s.GetUntyped().GetValue() + float64(s.GetHistogram().GetSampleCount())
	}
	return sum
}

func (m Metrics) series(name string, labels []string) []*dto.Metric {
	m.mustKnow(name, labels)
	return slices.DeleteFunc(slices.Clone(m[name].GetMetric()), func(s *dto.Metric) bool {
		return slices.ContainsFunc(labels, func(want string) bool {
			key, value, _ := strings.Cut(want, "=")
			return label(s, key) != value
		})
	})
}

func (m Metrics) mustKnow(name string, labels []string) {
	known, exists := documentedMetrics()[name]
	if family := m[name]; !exists && family == nil {
		panic(fmt.Sprintf("testenv: the metric %s is neither served nor in %s", name, metricsReference))
	} else if !exists {
		for _, pair := range family.GetMetric()[0].GetLabel() {
			known = append(known, pair.GetName())
		}
	}
	for _, want := range labels {
		if key, _, _ := strings.Cut(want, "="); !slices.Contains(known, key) {
			panic(fmt.Sprintf("testenv: the metric %s has no label %s, only %v", name, key, known))
		}
	}
}

const metricsReference = "docs/reference/metrics.md"

// documentedMetrics gives the labels of each of Axle's own metrics. A scrape lacks those without a series.
var documentedMetrics = sync.OnceValue(func() map[string][]string {
	text, err := os.ReadFile(Path(metricsReference))
	if err != nil {
		panic(fmt.Sprintf("testenv: %v", err))
	}
	all := map[string][]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| \\w+ \\|([^|]*)").FindAllStringSubmatch(string(text), -1) {
		all[row[1]] = strings.FieldsFunc(row[2], func(r rune) bool { return strings.ContainsRune("`, ", r) })
	}
	return all
})

func label(s *dto.Metric, key string) string {
	for _, pair := range s.GetLabel() {
		if pair.GetName() == key {
			return pair.GetValue()
		}
	}
	return ""
}

// Metrics scrapes the API server.
func (c *Cluster) Metrics(t TB) Metrics {
	t.Helper()
	client, err := rest.HTTPClientFor(c.Config())
	must(t, err)
	return scrape(t, client, "https://"+c.Address+"/metrics")
}

// A Request is a sort of request. Verb is GET, LIST, POST, PUT, PATCH, APPLY or DELETE. Discovery has
// no Resource.
type Request struct{ Verb, Group, Resource, Subresource string }

// Requests counts what an API server has answered, refusals included, from every client: the test
// itself and the cluster's controllers too.
//
//	before := spoke.Requests(t)
//	…
//	writes := spoke.Requests(t).Since(before).Writes().Of("configmaps").Total()
type Requests map[Request]int

// Requests counts since the API server started. It leaves out watches, probes, and what the API
// server does to keep house: Leases, service addresses and flow control.
func (c *Cluster) Requests(t TB) Requests {
	t.Helper()
	counts := Requests{}
	for _, s := range c.Metrics(t)["apiserver_request_total"].GetMetric() {
		r := Request{Verb: label(s, "verb"), Group: label(s, "group"), Resource: label(s, "resource"), Subresource: label(s, "subresource")}
		counts[r] += int(s.GetCounter().GetValue())
	}
	return counts.Where(func(r Request) bool {
		return r.Verb != "WATCH" && r.Group != "flowcontrol.apiserver.k8s.io" &&
			!slices.Contains([]string{"leases", "servicecidrs", "ipaddresses"}, r.Resource) &&
			!slices.Contains([]string{"/readyz", "/livez", "/healthz"}, r.Subresource)
	})
}

// Since returns what came after an earlier count.
func (r Requests) Since(before Requests) Requests {
	added := Requests{}
	for request, n := range r {
		if n != before[request] {
			added[request] = n - before[request]
		}
	}
	return added
}

// Where keeps some of the requests.
func (r Requests) Where(keep func(Request) bool) Requests {
	kept := Requests{}
	for request, n := range r {
		if keep(request) {
			kept[request] = n
		}
	}
	return kept
}

// Writes drops the reads.
func (r Requests) Writes() Requests {
	return r.Where(func(r Request) bool { return r.Verb != "GET" && r.Verb != "LIST" })
}

// Of keeps the requests for the resources, named by their plurals.
func (r Requests) Of(resources ...string) Requests {
	return r.Where(func(r Request) bool { return slices.Contains(resources, r.Resource) })
}

// Total adds up the requests.
func (r Requests) Total() (total int) {
	for _, n := range r {
		total += n
	}
	return total
}
