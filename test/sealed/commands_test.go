package sealed_test

import (
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestSealWorksOfflineOnFilesAsUsersSaveThem(t *testing.T) {
	t.Parallel()
	namespace, cert := env.Hub.NewNamespace(t), env.WriteFile(t, "cert.pem", certificate(t, env.Hub))
	applied := env.WriteFile(t, "applied.yaml", secretYAML(namespace, "source"))
	env.Hub.Kubectl(t, "apply", "-f", applied).OK(t)
	live := env.Hub.Kubectl(t, "get", "-f", applied, "-o", "yaml").OK(t)
	env.Hub.Delete(t, testenv.Secret.In(namespace, "source"))

	file := "\ufeff---\r\n" + strings.ReplaceAll(secretYAML(namespace, "windows"), "\n", "\r\n") + "---\r\n---\r\n" + live
	for _, format := range []string{"json", "yaml"} {
		sealed := testenv.Run(t, "seal", "--cert", cert, "-o", format, env.WriteFile(t, "secrets.yaml", file)).OK(t)
		if strings.Contains(sealed, password) || strings.Contains(sealed, encoded(password)) {
			t.Fatalf("the password is in the clear:\n%s", sealed)
		}
		refs := env.Hub.ApplyAll(t, sealed)
		if len(refs) != 2 {
			t.Fatalf("sealed %v, want two", refs)
		}
		for _, ref := range refs {
			waitUnsealed(t, env.Hub, ref)
		}
	}

	for input, why := range map[string]string{
		"": "no Secret",
		"{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}":                                          "not a Secret",
		"{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {a: b}}":                         "no namespace",
		"{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: b}, data: {password: not-base64}}": "base64",
		"{apiVersion: v1, kind: Secret, metadata: {name: a, namespace: b}, stringdata: {a: b}}":           "no data",
	} {
		refuses(t, testenv.Command{Program: "axle", Args: []string{"seal", "--cert", cert}, Stdin: input}.Run(t), why)
	}
	refuses(t, testenv.Run(t, "seal", "--cert", applied, applied), "certificate")
}

// pluginKubeconfig logs in to the spoke through a program, and names its CA by a path.
func pluginKubeconfig(t *testing.T, spoke *testenv.Cluster) (path, token string) {
	cfg := spoke.ServiceAccount(t, testenv.Name(t), `[{apiGroups: ["*"], resources: ["*"], verbs: ["*"]}]`)
	config := sandbox.Kubeconfig("cloud", cfg)
	config.Clusters["cloud"] = &clientcmdapi.Cluster{Server: cfg.Host, CertificateAuthority: env.WriteFile(t, "ca.crt", string(cfg.CAData))}
	config.AuthInfos["cloud"] = &clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
		APIVersion: "client.authentication.k8s.io/v1", InteractiveMode: clientcmdapi.NeverExecInteractiveMode, Command: "echo",
		Args: []string{fmt.Sprintf(`{"apiVersion":"client.authentication.k8s.io/v1","kind":"ExecCredential","status":{"token":%q}}`, cfg.BearerToken)},
	}}
	config.CurrentContext = ""
	text, err := clientcmd.Write(config)
	if err != nil {
		t.Fatal(err)
	}
	return env.WriteFile(t, "kubeconfig", string(text)), cfg.BearerToken
}

func TestSpokeAddWritesFilesThatReachTheSpoke(t *testing.T) {
	t.Parallel()
	spoke, name, dir := env.Spoke("dev"), testenv.Name(t), filepath.Join(t.TempDir(), "spokes")
	kubeconfig, adminToken := pluginKubeconfig(t, spoke)
	add := func(flags ...string) testenv.Result {
		return env.Run(t, append([]string{"spoke", "add", name, "--dir", dir, "--from-kubeconfig", kubeconfig, "--from-context", "cloud"}, flags...)...)
	}

	refuses(t, env.Run(t, "spoke", "add", name, "--dir", dir), "--from-context")
	refuses(t, add("--label", "environment=not valid"), "label")
	refuses(t, add("--cluster-role", "no-such-role"), "no-such-role")
	if _, err := os.Stat(dir); err == nil || spoke.Exists(t, testenv.Namespace.Named("axle-system")) {
		t.Fatal("a refused command left something behind")
	}

	add("--label", "environment=dev", "--label", "tier=1").OK(t)
	refuses(t, add(), "--force")
	add("--label", "environment=dev", "--label", "tier=1", "--force").OK(t)
	refuses(t, add("--force", "--cluster-role", "view"), "delete ClusterRoleBinding")

	env.Hub.Kubectl(t, "apply", "-f", dir).OK(t)
	if got := env.Hub.WaitCondition(t, testenv.ProviderConfig.Named(name), "Reachable", "True").GetLabels(); got["environment"] != "dev" || got["tier"] != "1" {
		t.Errorf("the labels are %v", got)
	}
	env.Hub.Applyf(t, `
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {name: %[1]s}
spec:
  providerConfigRef: {name: %[1]s}
  forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default}}}
`, name)
	spoke.WaitExists(t, testenv.ConfigMap.In("default", name))

	unsealed, err := base64.StdEncoding.DecodeString(env.Hub.Get(t, testenv.Secret.In(testenv.HubNamespace, name+"-kubeconfig")).Str("data.kubeconfig"))
	if err != nil || strings.Contains(string(unsealed), adminToken) || strings.Contains(string(unsealed), "exec:") {
		t.Errorf("the hub was given the administrator's login (%v)", err)
	}
}

func TestSpokeAddLetsANarrowRoleIdentifyItsCluster(t *testing.T) {
	t.Parallel()
	spoke, name, dir := env.Spoke("dev"), testenv.Name(t), t.TempDir()
	spoke.Applyf(t, "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: %s}}", name)
	env.Run(t, "spoke", "add", name, "--dir", dir, "--from-kubeconfig", spoke.Kubeconfig, "--cluster-role", name, "--spoke-namespace", name).OK(t)
	env.Hub.Kubectl(t, "apply", "-f", dir).OK(t)
	env.Hub.WaitCondition(t, testenv.ProviderConfig.Named(name), "Identified", "True")
}
