package packages_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// useVault follows examples/vault with a real Vault in dev mode, and returns the access key that it holds.
func useVault(t *testing.T) (accessKey string) {
	const rootToken, secretKey = "root-token", "aws-s3cret"
	address, home := testenv.Address(t), "HOME="+t.TempDir()
	server := exec.Command(testenv.Program(t, "vault"), "server", "-dev", "-dev-no-store-token", "-dev-root-token-id="+rootToken, "-dev-listen-address="+address)
	server.Env = []string{home}
	vault := must(sandbox.StartProcess(server, env.WriteFile(t, "vault.log", "")))
	t.Cleanup(vault.Kill)
	must(0, vault.WaitOK(t.Context(), http.DefaultClient, "http://"+address+"/v1/sys/health"))
	// It answers before it has mounted its store.
	testenv.Eventually(t, func() error {
		return testenv.Expect(strings.Contains(vault.Log(), "Root Token: "), "Vault has not finished starting:\n%s", vault.Tail(5))
	})

	accessKey = "AKIAFROMVAULT"
	setup := env.Hub.Command(testenv.Path("examples/vault/setup.sh"))
	setup.Env = append(setup.Env, home, "VAULT_ADDR=http://"+address, "VAULT_TOKEN="+rootToken, "AWS_ACCESS_KEY_ID="+accessKey, "AWS_SECRET_ACCESS_KEY="+secretKey)
	setup.Run(t).OK(t)
	example := string(must(os.ReadFile(testenv.Path("examples/vault/provider.yaml"))))
	env.Hub.Apply(t, strings.NewReplacer("https://vault.example.com:8200", "http://"+address, "registry.example.com", host).Replace(example))

	t.Cleanup(func() {
		for _, found := range env.Hub.List(t, testenv.Secret, "") {
			var secret corev1.Secret
			if found.Decode(t, &secret); strings.Contains(fmt.Sprintf("%s", secret.Data), secretKey) {
				t.Errorf("%s holds the key", found.Ref())
			}
		}
		if strings.Contains(env.Axle.Log(), secretKey) {
			t.Error("the hub has logged the key")
		}
	})
	return accessKey
}
