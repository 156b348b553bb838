package packages_test

import (
	"path/filepath"
	"testing"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestDeletingTheCRDOfPackagesLeavesWhatTheyInstalled(t *testing.T) {
	t.Parallel()
	hub := env.StartCluster(t, sandbox.Spec{})
	hub.NewHub(t, "--package-ca-file", filepath.Join(dir, "ca.pem")).Start(t)
	login := env.Hub.Get(t, testenv.Secret.In(testenv.HubNamespace, "registry"))
	login.SetUID("")
	login.SetResourceVersion("")
	login.SetManagedFields(nil)
	hub.Apply(t, login.String())
	s := newShop(t)
	pkg := hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1, kind: Configuration, metadata: {name: %s},
  spec: {package: %q, packagePullSecrets: [{name: registry}]}}`, s.name, s.publish(t, "v1.0.0"))
	hub.WaitCondition(t, pkg, "Healthy", "True")

	crd := testenv.CRD.Named("configurations.pkg.crossplane.io")
	hub.Delete(t, crd)
	hub.WaitGone(t, crd)
	for _, kept := range []testenv.Ref{testenv.XRD.Named("carts." + s.group), testenv.Composition.Named(s.name)} {
		want(t, hub.Get(t, kept), map[string]string{"metadata.deletionTimestamp": ""})
	}
	for _, revision := range hub.List(t, configurationRevision, "") {
		want(t, revision, map[string]string{"metadata.ownerReferences": ""})
	}
}
