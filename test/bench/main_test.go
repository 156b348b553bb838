// Package bench_test measures the hub under a fleet's workload, and holds it to a budget of requests.
// docs/performance.md defines the figures.
package bench_test

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env    testenv.Env
	spokes = []string{"dev", "stage", "prod"}
)

func TestMain(m *testing.M) { env.Main(m, testenv.Options{Spokes: spokes}) }
