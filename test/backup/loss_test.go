package backup_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var compositeKind = testenv.KindOf("example.org/v1", "XSite")

func TestTheLossOfTheHub(t *testing.T) {
	f := startFleet(t)
	names, history := namesOnHub(t), historyOf(t, "prod")
	survives := func(name string, loseAndRestore func(*testing.T)) {
		if !t.Run(name, func(t *testing.T) {
			check := guardSpokes(t)
			loseAndRestore(t)
			f.waitSettled(t)
			check()
			if diff := cmp.Diff(names, namesOnHub(t)); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(history, historyOf(t, "prod")); diff != "" || len(history.Changes) != 2 {
				t.Errorf("prod's history was %v: %s", history, diff)
			}
		}) {
			t.FailNow()
		}
	}

	survives("with axle restore", func(t *testing.T) {
		file := takeBackup(t, env.Hub)
		f.destroyHub(t)
		restore(t, env.Hub, file).OK(t)
	})
	t.Run("whoever applied a field can still remove it", func(t *testing.T) {
		env.Hub.Apply(t, strings.Replace(fmt.Sprintf(site, "dev"), "text: hello", "", 1))
		env.Spoke("dev").WaitField(t, page, "data.text", "")
		f.waitSettled(t)
	})

	survives("with a tool that brings parents first, and no owners", func(t *testing.T) {
		base, state := dump(t)
		f.destroyHub(t)
		for _, r := range state {
			r.SetOwnerReferences(nil)
		}
		load(t, base)
		spokes := slices.IndexFunc(state, func(r testenv.Resource) bool { return r.GetKind() == testenv.XRD.Kind })
		load(t, state[:spokes])
		// The agents are now told of a hub that knows them, and has nothing for them.
		for _, name := range environments {
			env.Hub.WaitCondition(t, testenv.ProviderConfig.Named(name), "AgentConnected", "True")
		}
		expectRepair(t)
		load(t, state[spokes:])
	})

	survives("with a tool that keeps stale owners, in a shuffled order", func(t *testing.T) {
		base, state := dump(t)
		f.destroyHub(t)
		rand.New(rand.NewPCG(8, 8)).Shuffle(len(state), func(i, j int) { state[i], state[j] = state[j], state[i] })
		load(t, slices.Concat(base, state))
	})

	t.Run("the restored hub promotes and deletes", func(t *testing.T) {
		env.Run(t, "promote", "prod").OK(t)
		env.Run(t, "rollout", "resume", "shop", "-n", "prod").OK(t)
		env.Spoke("prod").WaitField(t, page, "data.edition", "second")
		env.Spoke("prod").WaitField(t, page, "data.footer", "new")
		for _, name := range []string{"dev", "prod"} {
			env.Hub.Delete(t, siteKind.In(name, "shop"))
			env.Hub.WaitGone(t, siteKind.In(name, "shop"))
			testenv.Eventually(t, func() error {
				left := env.Spoke(name).List(t, testenv.ConfigMap, "app=site")
				return testenv.Expect(len(left) == 0, "%d resources are left on %s", len(left), name)
			})
		}
	})
}

func historyOf(t *testing.T, environment string) xr.History {
	return xr.ReadHistory(env.Hub.Get(t, siteKind.In(environment, "shop")))
}

func namesOnHub(t *testing.T) (names []string) {
	for _, r := range slices.Concat(env.Hub.List(t, compositeKind, ""), env.Hub.List(t, testenv.Object, "")) {
		names = append(names, r.Ref().String())
	}
	return names
}

// dump reads the hub as a general backup tool would. base is what such a tool always restores first.
func dump(t *testing.T) (base, state []testenv.Resource) {
	list := func(kinds ...testenv.Kind) (all []testenv.Resource) {
		for _, kind := range kinds {
			all = append(all, env.Hub.List(t, kind, "")...)
		}
		return slices.DeleteFunc(all, func(r testenv.Resource) bool { return strings.HasPrefix(r.GetNamespace(), "kube-") })
	}
	return list(testenv.CRD, testenv.Namespace), list(testenv.SealedSecret, testenv.Secret, testenv.ProviderConfig,
		testenv.XRD, testenv.Source, siteKind, testenv.Composition, compositeKind, testenv.Environment,
		testenv.KindOf(testenv.Composition.APIVersion, "CompositionRevision"), testenv.Object,
		testenv.KindOf("apiextensions.crossplane.io/v1beta1", "EnvironmentConfig"), testenv.KindOf(testenv.Environment.APIVersion, "EnvironmentConfigRevision"))
}

// load creates resources one by one, with new UIDs and no status, and passes over those that exist.
func load(t *testing.T, resources []testenv.Resource) {
	for _, r := range resources {
		delete(r.Object, "status")
		for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "managedFields"} {
			unstructured.RemoveNestedField(r.Object, "metadata", field)
		}
		testenv.Eventually(t, func() error {
			return client.IgnoreAlreadyExists(env.Hub.Client.Create(t.Context(), r.DeepCopy(), client.FieldOwner("velero")))
		})
	}
}
