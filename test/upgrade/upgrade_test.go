// Package upgrade_test builds the released commit from this repository's history, fills a hub with it, and
// goes on with today's programs.
package upgrade_test

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"filippo.io/age"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var env testenv.Env

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{NoHub: true, Spokes: []string{"spoke"}, Setup: buildRelease})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fleet) upgradeHub() {
	f.hub.Stop(f)
	f.hub.Program = "axle"
	f.hub.Start(f)
}

func (f *fleet) upgradeAgents() {
	for _, agent := range f.agents {
		agent.Stop(f)
		agent.Program = "axle-agent"
		agent.Start(f)
	}
}

func TestAnUpgradeInEitherOrderRecreatesNothing(t *testing.T) {
	t.Parallel()
	for name, order := range map[string][]func(*fleet){
		"hub first":    {(*fleet).upgradeHub, (*fleet).upgradeAgents},
		"agents first": {(*fleet).upgradeAgents, (*fleet).upgradeHub},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := fill(t)
			onSpokes, onHub := f.onSpokes(), f.onHub()
			for _, upgrade := range order {
				upgrade(f)
				f.isInMidRollout()
			}
			f.carriesOn(func() {
				f.unchanged(onSpokes, f.onSpokes())
				f.unchanged(onHub, f.onHub())
			})
		})
	}
}

func TestTheReleasesBackupRestores(t *testing.T) {
	t.Parallel()
	f := fill(t)
	onSpokes, onHub := f.onSpokes(), f.onHub()
	key, backup := must(age.GenerateX25519Identity()), filepath.Join(t.TempDir(), "hub.age")
	f.old("", "backup", backup, "--recipient", key.Recipient().String())
	f.hub.Kill()
	f.cluster.Stop()

	f.cluster = env.StartCluster(t, sandbox.Spec{})
	f.cluster.Command("axle", "restore", backup, "--identity", env.WriteFile(t, "key", key.String())).Run(t).OK(t)
	f.hub = f.cluster.NewHub(t, "--gateway-bind-address="+f.hub.GatewayAddress)
	f.hub.Start(t)
	f.upgradeAgents()
	f.isInMidRollout()
	f.carriesOn(func() {
		f.unchanged(onSpokes, f.onSpokes())
		if diff := cmp.Diff(slices.Sorted(maps.Keys(onHub)), slices.Sorted(maps.Keys(f.onHub()))); diff != "" {
			t.Errorf("the hub has other resources than the backup:\n%s", diff)
		}
	})
}

// A rollback puts the release's CRDs back, under which a read lacks the newer fields that are still stored.
func TestANewHubSeesFieldsThatTheOldCRDsHide(t *testing.T) {
	t.Parallel()
	cluster := env.StartCluster(t, sandbox.Spec{})
	hub := cluster.NewHub(t)
	hub.Start(t)
	hub.Stop(t)
	object := cluster.Apply(t, `
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: default}, spec: {credentials: {source: InjectedIdentity}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: kept},
  spec: {forProvider: {deletionPropagationPolicy: Orphan, manifest: {apiVersion: v1, kind: ConfigMap}}}}`)
	const newer = "spec.forProvider.deletionPropagationPolicy"
	cluster.Kubectl(t, "replace", "--filename", filepath.Join(filepath.Dir(released.axle), "../apis/crds/kubernetes.crossplane.io_objects.yaml")).OK(t)
	cluster.WaitField(t, object, newer, "")

	// A watch that was opened under the old CRD must have ended before the hub takes its first look.
	stale := must(cluster.Client.Watch(t.Context(), objectList(), client.MatchingFields{"metadata.name": "none"}))
	defer stale.Stop()
	hub.Start(t)
	select {
	case <-stale.ResultChan():
	default:
		t.Error("the hub has filled its caches while the old schema was still served")
	}
	synced := cluster.WaitCondition(t, object, "Synced", "True")
	if record := synced.GetAnnotations()["state.axle.dev/targets"]; synced.Str(newer) != "Orphan" || !strings.Contains(record, `"propagation":"Orphan"`) {
		t.Errorf("the hub has missed the field:\n%s", synced)
	}
}

func objectList() *unstructured.UnstructuredList {
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(testenv.Object.APIVersion)
	list.SetKind(testenv.Object.Kind)
	return list
}
