//go:build race

package testenv

// Race is true if the test, and so the programs that it builds, carry the race detector.
const Race = true
