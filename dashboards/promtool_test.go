//go:build integration

package dashboards_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestPromtoolAgrees(t *testing.T) {
	for _, args := range []string{"check rules alerts.yaml", "test rules alerts_test.yaml"} {
		testenv.Command{Program: "promtool", Args: strings.Fields(args)}.Run(t).OK(t)
	}
}
