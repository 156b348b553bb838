//go:build integration

package testenv_test

import (
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestOnlyAMetricThatExistsCanBeRead(t *testing.T) {
	for _, test := range []struct {
		name, label string
		exists      bool
	}{
		{"axle_queue_depth", "kind=Object", true},
		{"axle_queue_depth", "name=Object", false},
		{"axle_queue_length", "kind=Object", false},
	} {
		func() {
			defer func() {
				if refusal := recover(); (refusal == nil) != test.exists {
					t.Errorf("reading %s{%s} gives the refusal %v", test.name, test.label, refusal)
				}
			}()
			testenv.Metrics{}.Sum(test.name, test.label)
		}()
	}
}
