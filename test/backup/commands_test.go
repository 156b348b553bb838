package backup_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/cli/admin/backup"
	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// cloudHub is a hub's cluster with a provider's resource, and Secrets that it does and does not need.
const cloudHub = `
{apiVersion: v1, kind: Namespace, metadata: {name: team}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: extra}}
---
{apiVersion: v1, kind: Secret, metadata: {name: login, namespace: team}, stringData: {password: correct-horse}}
---
{apiVersion: v1, kind: Secret, metadata: {name: unrelated, namespace: team}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: lookup, namespace: extra}}
---
{apiVersion: v1, kind: Service, metadata: {name: composed, namespace: team}, spec: {ports: [{port: 80}]}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: disks.cloud.example.org},
  spec: {group: cloud.example.org, scope: Cluster, names: {kind: Disk, plural: disks, categories: [crossplane, managed]},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}
---
{apiVersion: cloud.example.org/v1, kind: Disk, metadata: {name: leaving, finalizers: [example.org/provider]}}
---
{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: team}, spec: {spokes: {matchLabels: {team: a}}}}
---
{apiVersion: cloud.example.org/v1, kind: Disk, status: {ready: true},
  metadata: {name: data, annotations: {crossplane.io/external-name: vol-1}, ownerReferences: [{apiVersion: v1, kind: Namespace, name: team, uid: stale}]},
  spec: {bytes: 9007199254740993, forProvider: {passwordSecretRef: {namespace: team, name: login}, otherSecretRef: {namespace: team, name: "a/b"}},
    resourceRefs: [{apiVersion: v1, kind: Service, namespace: team, name: composed}, {apiVersion: v1, kind: Service, name: nowhere}]}}`

func refused(t *testing.T, result testenv.Result, why string) {
	t.Helper()
	if result.Code == 0 || !strings.Contains(result.Stderr, why) {
		t.Errorf("got %+v, want a failure that says %q", result, why)
	}
}

// outdatedComposite makes a composite, and then a rule that it breaks.
func outdatedComposite(t *testing.T, cluster *testenv.Cluster) testenv.Ref {
	t.Helper()
	const crd = `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: xboxes.example.org},
  spec: {group: example.org, scope: Cluster, names: {kind: XBox, plural: xboxes, categories: [composite]}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {metadata: {type: object}, spec: {type: object, properties: {size: {type: integer, minimum: %d}}}}}}}]}}`
	cluster.Applyf(t, crd, 1)
	box := cluster.Apply(t, "{apiVersion: example.org/v1, kind: XBox, metadata: {name: small}, spec: {size: 1}}")
	cluster.Applyf(t, crd, 2)
	return box
}

func TestBackupAndRestoreWithoutARunningHub(t *testing.T) {
	t.Parallel()
	cluster, diskKind := env.StartCluster(t, sandbox.Spec{}), testenv.KindOf("cloud.example.org/v1", "Disk")
	other := filepath.Join(t.TempDir(), "other.age")
	backUp := func(file string, flags ...string) testenv.Result {
		return cluster.Command("axle", append([]string{"backup", file, "-r", key.Recipient().String()}, flags...)...).Run(t)
	}
	refused(t, backUp(other), "no hub has run")
	hub := cluster.NewHub(t)
	hub.Start(t)
	hub.Stop(t)
	cluster.Apply(t, cloudHub)
	cluster.Delete(t, diskKind.Named("leaving"))
	outdated := outdatedComposite(t, cluster)
	certificate := cluster.Command("axle", "cert").Run(t).OK(t)

	file := takeBackup(t, cluster, "--include-namespace=extra")
	refused(t, backUp(file), "exists")
	refused(t, backUp(other, "--namespace=team"), "none of the hub's keys")
	if info := must(os.Stat(file)); info.Mode().Perm() != 0o600 {
		t.Errorf("the file's mode is %v", info.Mode())
	}
	if _, err := os.Stat(other); err == nil {
		t.Error("a failed backup left a file")
	}
	contents := testenv.Run(t, "restore", file, "--check", "-i", env.WriteFile(t, "key.txt", key.String()), "-o", "yaml").OK(t)
	if !strings.Contains(contents, "Disk.cloud.example.org: 2") {
		t.Errorf("the check lists:\n%s", contents)
	}
	refused(t, restore(t, cluster, file), "not empty: it has Environment team")
	if out := restore(t, cluster, file, "--merge").OK(t); !strings.HasPrefix(out, "0 created") {
		t.Errorf("a merge into the same cluster says %q", out)
	}

	must(0, cluster.Wipe(t.Context()))
	// These rights run out at the provider's resources, by when the cluster is no longer empty.
	partial := cluster.ServiceAccount(t, "partial", `[{apiGroups: ["*"], resources: ["*"], verbs: [get, list]},
  {apiGroups: ["", apiextensions.k8s.io, fleet.axle.dev], resources: ["*"], verbs: [create, patch]}]`)
	refused(t, restore(t, cluster, file, "--kubeconfig", env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, partial))), "run it again")
	refused(t, backUp(other), "partly restored")
	var result backup.Result
	must(0, json.Unmarshal([]byte(restore(t, cluster, file, "-o", "json").OK(t)), &result))
	if result.Created != 3 || !slices.Equal(result.Revived, []string{"Disk leaving"}) {
		t.Errorf("the second run reports %+v", result)
	}

	if got := cluster.Get(t, outdated); got.Str("spec.size") != "1" || got.Str("metadata.managedFields[0].manager") != testenv.FieldManager {
		t.Errorf("what its schema no longer allows came back as:\n%s", got)
	}
	disk := cluster.Get(t, diskKind.Named("data"))
	for path, want := range map[string]string{
		"metadata.annotations[crossplane.io/external-name]": "vol-1", "spec.bytes": "9007199254740993",
		"metadata.ownerReferences": "", "status": "", "metadata.managedFields[0].manager": testenv.FieldManager, "metadata.managedFields[1]": "",
	} {
		if got := disk.Str(path); got != want {
			t.Errorf("%s is %q, want %q", path, got, want)
		}
	}
	for ref, want := range map[testenv.Ref]bool{
		testenv.Secret.In("team", "login"): true, testenv.Secret.In("team", "unrelated"): false,
		testenv.ConfigMap.In("extra", "lookup"): true, testenv.Service.In("team", "composed"): true,
	} {
		if cluster.Exists(t, ref) != want {
			t.Errorf("%s exists: %t, want %t", ref, !want, want)
		}
	}
	hub.Start(t)
	if cluster.Command("axle", "cert").Run(t).OK(t) != certificate {
		t.Error("the hub seals with another key")
	}
	backUp(other).OK(t)
}

func TestABackupGoesThroughPipesWithAPassphrase(t *testing.T) {
	t.Parallel()
	encrypted := env.Run(t, "backup", "-", "--passphrase-file", env.WriteFile(t, "passphrase", "open sesame\n")).OK(t)
	check := testenv.Command{Program: "axle", Stdin: encrypted, Args: []string{
		"restore", "-", "--check", "--passphrase-file", env.WriteFile(t, "passphrase", "\ufeffopen sesame\r\n"),
	}}
	if out := check.Run(t).OK(t); !strings.Contains(out, "from the hub in "+testenv.HubNamespace) {
		t.Errorf("the check says:\n%s", out)
	}
	refused(t, env.Run(t, "backup", "-"), "recipient")
}
