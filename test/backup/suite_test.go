// Package backup_test destroys a hub that runs three environments, and brings it back.
package backup_test

import (
	"path/filepath"
	"testing"

	"filippo.io/age"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env testenv.Env

	environments = []string{"dev", "stage", "prod"}
	siteKind     = testenv.KindOf("example.org/v1", "Site")
	page         = testenv.ConfigMap.In("default", "page")

	key = must(age.GenerateX25519Identity())
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{Spokes: environments, HubControllers: true})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// takeBackup returns the path of a new backup of the cluster.
func takeBackup(t *testing.T, from *testenv.Cluster, flags ...string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "hub.age")
	from.Command("axle", append([]string{"backup", file, "--recipient", key.Recipient().String()}, flags...)...).Run(t).OK(t)
	return file
}

func restore(t *testing.T, into *testenv.Cluster, file string, flags ...string) testenv.Result {
	t.Helper()
	return into.Command("axle", append([]string{"restore", file, "--identity", env.WriteFile(t, "key.txt", key.String())}, flags...)...).Run(t)
}
