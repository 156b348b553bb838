package backup_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/hubid"
)

const retainedOnHub = `
apiVersion: v1
kind: Namespace
metadata: {name: team}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: books, namespace: team, annotations: {state.axle.dev/retained: books-hub}},
  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: namesake, namespace: team}}
---
{apiVersion: fleet.axle.dev/v1alpha1, kind: RetainedResource, metadata: {name: namesake-dev}, spec: {spoke: dev,
  resource: {apiVersion: v1, kind: ConfigMap, namespace: team, name: namesake}, holder: {apiVersion: v1, kind: Object, name: o},
  cause: LeftRender, data: values, since: "2026-01-01T00:00:00.000000Z"}}
---
{apiVersion: fleet.axle.dev/v1alpha1, kind: RetainedResource, metadata: {name: books-hub}, spec: {action: Delete,
  resource: {apiVersion: v1, kind: PersistentVolumeClaim, namespace: team, name: books}, holder: {apiVersion: v1, kind: Source, name: s},
  cause: LeftFolder, data: a volume, since: "2026-01-01T00:00:00.000000Z"}}`

func TestABackupCarriesTheHubsIDAndWhatIsRetained(t *testing.T) {
	t.Parallel()
	cluster := env.StartCluster(t, sandbox.Spec{})
	hub := cluster.NewHub(t)
	hub.Start(t)
	hub.Stop(t)
	record := cluster.Apply(t, retainedOnHub)
	cluster.Apply(t, `{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: o},
  spec: {forProvider: {manifest: {apiVersion: v1, kind: Namespace}}}}`)
	id := cluster.List(t, testenv.Secret, hubid.Label)[0]

	file := takeBackup(t, cluster)
	must(0, cluster.Wipe(t.Context()))
	restored := restore(t, cluster, file)
	restored.OK(t)

	if got := cluster.Get(t, id.Ref()); got.Str("data") != id.Str("data") || !strings.HasSuffix(got.GetName(), got.GetLabels()[hubid.Label]) {
		t.Errorf("the ID came back as\n%s", got)
	}
	rest := restored.Stderr
	for _, stage := range []string{"keys, Secrets", "their resources", "RetainedResources"} {
		var found bool
		if _, rest, found = strings.Cut(rest, stage); !found {
			t.Fatalf("%q is out of order in\n%s", stage, restored.Stderr)
		}
	}
	if got := cluster.Get(t, record); got.Str("spec.action") != "" || got.Str("spec.cause") != "LeftFolder" {
		t.Errorf("the record came back as\n%s", got)
	}
	cluster.Get(t, record.Kind.Named("namesake-dev"))
	cluster.WaitField(t, testenv.KindOf("v1", "PersistentVolumeClaim").In("team", "books"), "metadata.annotations[state.axle.dev/retained]", record.Name)
	if cluster.Exists(t, testenv.ConfigMap.In("team", "namesake")) {
		t.Error("a spoke's record brought a resource of the hub along")
	}
}
