package metrics

import (
	"context"
	"net/url"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"k8s.io/client-go/rest"
	clientmetrics "k8s.io/client-go/tools/metrics"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

var apiRequests = promauto.With(metrics.Registry).NewCounterVec(prometheus.CounterOpts{
	Name: "axle_api_requests_total", Help: "Requests to API servers, by cluster (hub or spoke), method and response code.",
}, []string{"cluster", "method", "code"})

// CountRequests replaces client-go's counter, whose series for a spoke's address would outlast the spoke.
func CountRequests(cfg *rest.Config) (err error) {
	var counter requestCounter
	if counter.hub, _, err = rest.DefaultServerUrlFor(cfg); err == nil {
		clientmetrics.RequestResult = counter
	}
	return err
}

type requestCounter struct{ hub *url.URL }

func (c requestCounter) Increment(_ context.Context, code, method, host string) {
	cluster := "spoke"
	if host == c.hub.Host {
		cluster = "hub"
	}
	apiRequests.WithLabelValues(cluster, method, code).Inc()
}
