// Package dashboards holds the Grafana dashboards, which are generated, and the Prometheus alerts.
package dashboards

//go:generate go run ../tools/dashboards ../charts/axle-hub/files
