package source_test

import (
	"fmt"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/gittest"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// These need a garbage collector, and break the hub that they run on.
func TestOrphaningDeletionsTakeNothingAlong(t *testing.T) {
	t.Parallel()
	hub := env.StartCluster(t, sandbox.Spec{Controllers: true})
	hub.NewHub(t).Start(t)
	repo := gittest.NewRepo(t)
	server := repo.ServeHTTP()
	synced := func(t *testing.T, name, manifests string) testenv.Ref {
		t.Helper()
		repo.Commit(files{name + "/all.yaml": manifests})
		src := hub.Applyf(t, `{apiVersion: fleet.axle.dev/v1alpha1, kind: Source, metadata: {name: %s, annotations: {fleet.axle.dev/own: "true"}},
  spec: {git: {url: %q}, path: %[1]s, deletionPolicy: Delete}}`, name, server.URL)
		hub.WaitCondition(t, src, "Synced", "True")
		return src
	}

	t.Run("the hub's namespace", func(t *testing.T) {
		src := synced(t, "own", namespace(testenv.HubNamespace)+configMap("own", ""))
		hub.Delete(t, src)
		hub.WaitGone(t, src)
		hub.WaitGone(t, testenv.ConfigMap.In("default", "own"))
		wantLeft(t, hub, testenv.Namespace.Named(testenv.HubNamespace))
	})

	t.Run("cascade=orphan", func(t *testing.T) {
		src := synced(t, "orphan", configMap("orphan", ""))
		hub.Delete(t, src, client.PropagationPolicy(metav1.DeletePropagationOrphan))
		hub.WaitGone(t, src)
		wantLeft(t, hub, testenv.ConfigMap.In("default", "orphan"))
	})

	t.Run("the CRD of SealedSecrets", func(t *testing.T) {
		cert := env.WriteFile(t, "cert.pem", hub.Command("axle", "cert").Run(t).OK(t))
		unsealed := func(name string) (sealed, secret testenv.Ref) {
			plain := fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {namespace: default, name: %s}, stringData: {a: b}}", name)
			sealed = hub.Apply(t, testenv.Command{Program: "kubeseal", Args: []string{"--cert=" + cert}, Stdin: plain}.Run(t).OK(t))
			hub.WaitCondition(t, sealed, "Synced", "True")
			return sealed, testenv.Secret.In("default", name)
		}
		named, gone := unsealed("gone")
		_, kept := unsealed("kept")
		hub.Delete(t, named)
		hub.WaitGone(t, gone)

		hub.Delete(t, testenv.CRD.Named("sealedsecrets.bitnami.com"))
		hub.Wait(t, kept, func(r testenv.Resource) error {
			return testenv.Expect(len(r.GetOwnerReferences()) == 0 && r.Str("data.a") == "Yg==", "it has an owner, or lacks its data")
		})
		if hub.Exists(t, gone) {
			t.Error("the Secret that was deleted by name is back")
		}
	})

	t.Run("the CRD of XRDs", func(t *testing.T) {
		xrd := hub.ApplyAll(t, fixtures{"left"}.platform())[0]
		hub.WaitCondition(t, xrd, "Offered", "True")
		crd := testenv.CRD.Named("compositeresourcedefinitions.apiextensions.crossplane.io")
		hub.Delete(t, crd)
		hub.WaitGone(t, crd)
		intact(t, hub, testenv.CRD.Named("notes.left.example.com"))
	})

	t.Run("the CRD of Sources", func(t *testing.T) {
		synced(t, "crd", configMap("crd", ""))
		crd := testenv.CRD.Named("sources.fleet.axle.dev")
		hub.Delete(t, crd)
		hub.WaitGone(t, crd)
		wantLeft(t, hub, testenv.ConfigMap.In("default", "crd"))
	})
}
