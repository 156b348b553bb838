// Package fault_test breaks things while claims come, change, move and go, and then checks that the
// fleet ends up as it was asked to. It has a spoke in each delivery mode.
package fault_test

import (
	"flag"
	"math/rand/v2"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	seed       = flag.Uint64("seed", 1, "chooses the faults and the work; 0 picks a new seed")
	minFaults  = flag.Int("faults", 1, "go on until this many faults have struck")
	everyWrite = flag.Bool("every-write", false, "kill after every write of a claim's life, and not after a sample")
)

// The spokes are named after their modes.
const (
	push    = "push"
	watched = "watched"
	pull    = "pull"
)

var (
	spokes = []string{push, watched, pull}

	env   testenv.Env
	fleet rig
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{NoHub: true, Spokes: spokes, Setup: fleet.start})
}

func newRand(t *testing.T) *rand.Rand {
	if *seed == 0 {
		*seed = rand.Uint64()
	}
	t.Logf("-seed=%d", *seed)
	return rand.New(rand.NewPCG(*seed, 0))
}

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

func must(t testenv.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
