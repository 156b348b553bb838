package sealed_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/hubid"
)

const keyLabel = "sealedsecrets.bitnami.com/sealed-secrets-key"

func TestKubesealFetchesTheCertificate(t *testing.T) {
	t.Parallel()
	url := "--cert=http://" + certAddress + "/v1/cert.pem"
	sealed := testenv.Command{Program: "kubeseal", Args: []string{url}, Stdin: secretYAML("default", testenv.Name(t))}.Run(t).OK(t)
	waitUnsealed(t, env.Hub, env.Hub.Apply(t, sealed))
}

func TestKubesealRecoversSecretsFromAnExport(t *testing.T) {
	t.Parallel()
	sealed := kubeseal(t, env.Hub, secretYAML("default", "offline"))
	export := env.WriteFile(t, "keys.yaml", env.Run(t, "keys", "export").OK(t))
	secret := testenv.Command{Program: "kubeseal", Args: []string{"--recovery-unseal", "--recovery-private-key=" + export}, Stdin: sealed}.Run(t).OK(t)
	if got := testenv.Parse(t, secret)[0].Str("data.password"); got != encoded(password) {
		t.Errorf("recovered %q", got)
	}
}

// One cluster serves this whole life, because starting one is what takes time.
func TestKeysOverTheYears(t *testing.T) {
	t.Parallel()
	second := env.StartCluster(t, sandbox.Spec{})
	axle := func(args ...string) testenv.Result { return second.Command("axle", args...).Run(t) }
	keys := func() []testenv.Resource { return second.List(t, testenv.Secret, keyLabel+"=active") }

	hub := second.NewHub(t, "--unseal=false")
	hub.Start(t)
	refuses(t, axle("cert"), "no sealing key")
	refuses(t, axle("keys", "export"), "no sealing key")
	if second.Exists(t, testenv.CRD.Named("sealedsecrets.bitnami.com")) {
		t.Error("with unsealing off, the hub installed the other controller's CRD")
	}
	hub.Stop(t)

	hub.Flags = []string{"--sealing-key-renew-period=4s"}
	hub.Start(t)
	first := certificate(t, second)
	old := kubeseal(t, second, secretYAML("default", "old"))
	testenv.Eventually(t, func() error { return testenv.Expect(certificate(t, second) != first, "the key was not renewed") })
	hub.Stop(t)
	hub.Flags = nil
	hub.Start(t)
	waitUnsealed(t, second, second.Apply(t, old))
	waitUnsealed(t, second, second.Apply(t, kubeseal(t, second, secretYAML("default", "new"))))

	// Another hub's secret opens as soon as its key is imported, beside this hub's own.
	foreign := second.Apply(t, kubeseal(t, env.Hub, secretYAML("default", "foreign")))
	waitRefused(t, second, foreign, "NoMatchingKey", "another key")
	backup, own := filepath.Join(t.TempDir(), "keys.yaml"), len(keys())
	env.Run(t, "keys", "export", backup).OK(t)
	if info, err := os.Stat(backup); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the export is not private: %v, %v", info, err)
	}
	refuses(t, env.Run(t, "keys", "export", backup), "exists")
	ids := func(c *testenv.Cluster) (all []string) {
		for _, secret := range c.List(t, testenv.Secret, hubid.Label) {
			all = append(all, secret.GetLabels()[hubid.Label]+" "+secret.Str("data.created"))
		}
		return all
	}
	// An export from before hubs had IDs has no annotation.
	early := testenv.Parse(t, env.Run(t, "keys", "export").OK(t))[0]
	for i := range early.Len("items") {
		metadata, _ := early.Field(fmt.Sprintf("items[%d].metadata", i)).(map[string]any)
		delete(metadata, "annotations")
	}
	axle("keys", "import", env.WriteFile(t, "early.yaml", early.String())).OK(t)
	axle("keys", "import", "--keys-only", backup).OK(t)
	if got := ids(second); len(got) != 1 {
		t.Errorf("the hub has the IDs %v, want only its own", got)
	}
	for range 2 {
		axle("keys", "import", backup).OK(t)
	}
	if got, want := ids(second), ids(env.Hub)[0]; len(got) != 2 || !slices.Contains(got, want) {
		t.Errorf("the hub has the IDs %v, want its own and %s", got, want)
	}
	waitUnsealed(t, second, foreign)
	if got := len(keys()); got != own+1 {
		t.Errorf("%d keys after importing one twice, want %d", got, own+1)
	}

	// A retired key opens nothing more, its Secrets stay, and an import does not bring it back.
	imported := testenv.Parse(t, env.Run(t, "keys", "export").OK(t))[0].Str("items[0].metadata.name")
	retired := second.Patch(t, testenv.Secret.In(testenv.HubNamespace, imported), "metadata: {labels: {"+keyLabel+": compromised}}")
	waitRefused(t, second, foreign, "NoMatchingKey")
	second.Get(t, secretOf(foreign))
	if out := axle("keys", "import", backup).OK(t); len(keys()) != own || !strings.Contains(out, "retired") {
		t.Errorf("the import of a retired key said %q, and left %d keys", out, len(keys()))
	}

	// The Sealed Secrets controller keeps its keys in its own namespace, under random names.
	second.Delete(t, retired.Ref())
	second.Applyf(t, `
apiVersion: v1
kind: Secret
type: kubernetes.io/tls
metadata: {namespace: kube-system, name: sealed-secrets-keyx7k2p, labels: {%s: active}}
data: {tls.crt: %s, tls.key: %s}
`, keyLabel, retired.Str("data[tls.crt]"), retired.Str("data[tls.key]"))
	axle("keys", "import", "--from-namespace=kube-system").OK(t)
	waitUnsealed(t, second, foreign)

	// An unreadable key hides no other.
	second.Applyf(t, "{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: junk, labels: {%s: active}}}", testenv.HubNamespace, keyLabel)
	waitUnsealed(t, second, second.Apply(t, kubeseal(t, second, secretYAML("default", "last"))))
	refuses(t, axle("keys", "import", env.WriteFile(t, "db.yaml", secretYAML("default", "db"))), "db.yaml:1")
}
