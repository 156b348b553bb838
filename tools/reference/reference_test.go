package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func metricsIn(t *testing.T, source string) ([]metric, error) {
	t.Helper()
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "metrics.go"), []byte("package p\n"+source), 0o600); err != nil {
		t.Fatal(err)
	}
	return metricsUnder(dir)
}

func TestMetricsAreFoundThroughHelpers(t *testing.T) {
	got, err := metricsIn(t, `
var a = prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "a", Help: "One, " + "two."}, []string{"x", "y"})
var b, c = describe("b_total", "B.", "x", "y"), describe("c", "C.")

func describe(name, help string, labels ...string) *prometheus.Desc { return prometheus.NewDesc(name, help, labels, nil) }

func setUp() {
	counter := func(name, label string) { with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: "D."}, []string{label}) }
	counter("d", "z")
	registry.Register(prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: family.GetName(), Help: family.GetHelp()}, labels))
}`)
	if err != nil {
		t.Fatal(err)
	}
	want := []metric{
		{"a", "histogram", "One, two.", []string{"x", "y"}},
		{"b_total", "counter", "B.", []string{"x", "y"}},
		{"c", "gauge", "C.", nil},
		{"d", "counter", "D.", []string{"z"}},
	}
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(metric{})); diff != "" {
		t.Error(diff)
	}
}

func TestWhatCannotBeDescribedIsAnError(t *testing.T) {
	_, err := metricsIn(t, `var a = prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "a", Help: "A."}, labels())`)
	if err == nil || !strings.Contains(err.Error(), "metrics.go:2") {
		t.Errorf("a metric with computed labels gave %v", err)
	}
	_, err = valueRows([]byte("image:\n  # Described.\n  tag: a\n  digest: b\n"))
	if err == nil || !strings.Contains(err.Error(), "image.digest") {
		t.Errorf("a value without a comment gave %v", err)
	}
}

func TestACellStaysOneCell(t *testing.T) {
	got := row([]string{"`a|b` or <c>\nand `<d>`"})
	if want := "| `a\\|b` or \\<c> and `<d>` |"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
