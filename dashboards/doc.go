// Package dashboards holds the Grafana dashboards, which are generated, and the Prometheus alerts.
package dashboards

//go:generate go run ./generate ../charts/axle-hub/files
