package spoke_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// planted is in each bad credential, and must come out nowhere.
const planted = "planted-s3cret"

// kubeconfig is for dev, with the user's fields given. cluster replaces the usual fields.
func kubeconfig(cluster, user string) string {
	if cluster == "" {
		cluster = "server: https://" + dev.Address + ", " + authority()
	}
	return fmt.Sprintf(`apiVersion: v1
kind: Config
current-context: dev
contexts: [{name: dev, context: {cluster: dev, user: hub}}]
clusters: [{name: dev, cluster: {%s}}]
users: [{name: hub, user: {%s}}]
`, cluster, user)
}

func authority() string {
	return "certificate-authority-data: " + base64.StdEncoding.EncodeToString(dev.Config().CAData)
}

// plugin returns a kubeconfig's user that runs a program for a token, and the file that a run leaves.
func plugin(t *testing.T, token string) (user, trace string) {
	t.Helper()
	trace = filepath.Join(t.TempDir(), "ran")
	const version = "client.authentication.k8s.io/v1"
	script := env.WriteFile(t, "plugin.sh", fmt.Sprintf(
		`touch '%s'; echo '{"apiVersion": %q, "kind": "ExecCredential", "status": {"token": %q}}'`, trace, version, token))
	return fmt.Sprintf("exec: {apiVersion: %s, command: /bin/sh, args: [%q]}", version, script), trace
}

// The unit tests of package providerconfig have the other credentials that are refused.
func TestASpokeThatCannotBeUsedSaysWhyAndQuotesNoSecret(t *testing.T) {
	t.Parallel()
	const bad, down, flag = "InvalidCredentials", "Unreachable", "--allow-local-credentials"
	token := "token: " + planted
	exec, trace := plugin(t, planted)
	server := "server: https://" + dev.Address
	cases := []struct {
		kubeconfig, spec string
		want             []string
	}{
		{kubeconfig: kubeconfig("", exec), want: []string{bad, "exec", flag}},
		{spec: "credentials: {" + inSecret("missing") + "}", want: []string{bad, "axle-system/missing", "not found"}},
		{kubeconfig: "", want: []string{bad, "empty"}},
		{kubeconfig: "users: " + planted, want: []string{bad, "not a kubeconfig"}},
		{kubeconfig: kubeconfig(server+", proxy-url: 'hub:"+planted+"@127.0.0.1'", token), want: []string{bad, "proxy-url"}},
		{kubeconfig: kubeconfig("", token), want: []string{down, "credentials"}},
		{kubeconfig: kubeconfig(server, token), want: []string{down, "certificate"}},
		{kubeconfig: kubeconfig("server: https://"+testenv.Address(t)+", "+authority(), token), want: []string{down, "connection refused"}},
	}
	configs := make([]testenv.Ref, len(cases))
	for i, tc := range cases {
		if tc.spec != "" {
			configs[i] = applyConfig(t, testenv.Name(t), tc.spec)
		} else {
			configs[i] = register(t, testenv.Name(t), tc.kubeconfig)
		}
	}
	for i, tc := range cases {
		got := env.Hub.WaitCondition(t, configs[i], keys.Reachable, "False", tc.want...)
		if strings.Contains(got.String(), planted) {
			t.Errorf("the secret is in\n%s", got)
		}
		env.Hub.Delete(t, configs[i])
	}
	if _, err := os.Stat(trace); err == nil {
		t.Error("the hub ran the plugin")
	}
	if strings.Contains(env.Axle.Log(), planted) {
		t.Error("the secret is in the hub's log")
	}
}

func TestRotatedCredentialsAreTakenUpAndBadOnesLeaveTheConnection(t *testing.T) {
	t.Parallel()
	name, second := testenv.Name(t), testenv.Name(t)
	link, first := dev.Proxy(t)
	config := env.RegisterConfig(t, name, first)
	_, resource := deliver(t, name, "first")
	uid := dev.Get(t, resource).GetUID()

	for i, bad := range []struct{ text, why string }{{"not a kubeconfig", "InvalidCredentials"}, {kubeconfig("", "token: wrong"), "Unreachable"}} {
		applySecret(t, name, bad.text)
		env.Hub.WaitCondition(t, config, keys.Synced, "False", "previous credentials stay in use", bad.why)
		deliver(t, name, fmt.Sprint("despite-", i))
		env.Hub.WaitCondition(t, config, keys.Reachable, "True")
	}
	env.RegisterConfig(t, name, first)
	env.Hub.WaitCondition(t, config, keys.Synced, "True")

	// Credentials may arrive before the spoke accepts them.
	late, next := dev.Proxy(t)
	cfg := dev.ServiceAccount(t, second, everything)
	cfg.Host = next.Host
	late.Cut()
	env.RegisterConfig(t, name, cfg)
	env.Hub.WaitCondition(t, config, keys.Synced, "False")
	late.Heal()
	env.Hub.WaitCondition(t, config, keys.Synced, "True")
	link.Cut()
	deliver(t, name, "second")
	if dev.Get(t, resource).GetUID() != uid {
		t.Error("the resource was recreated")
	}
}

func TestACloudLoginReplacesTheKubeconfigsPluginAndIsRenewed(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	token := dev.ServiceAccount(t, name, everything).BearerToken
	var logins atomic.Int32
	vendor := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		logins.Add(1)
		_ = json.NewEncoder(w).Encode(map[string]any{"access_token": token, "token_type": "Bearer", "expires_in": 5})
	}))
	t.Cleanup(vendor.Close)
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	must(t, err)
	keyPEM := pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(key)})
	applySecret(t, name+"-login", fmt.Sprintf(`{"type":"service_account","client_email":"hub@example.com","private_key":%q,"token_uri":%q}`, keyPEM, vendor.URL))
	exec, trace := plugin(t, planted)
	applySecret(t, name, kubeconfig("", exec))
	config := applyConfig(t, name, "credentials: {"+inSecret(name)+"}, identity: {type: GoogleApplicationCredentials, "+inSecret(name+"-login")+"}")

	object, _ := deliver(t, name, "1")
	waitFinalizers(t, testenv.Secret.In(testenv.HubNamespace, name+"-login"), 1)
	if _, err := os.Stat(trace); err == nil || logins.Load() < 2 {
		t.Errorf("the plugin ran (%v), or there were only %d logins", err == nil, logins.Load())
	}
	env.Hub.Delete(t, object)
	env.Hub.Delete(t, config)
	env.Hub.WaitGone(t, config)
}

func TestTheOperatorCanAllowLocalCredentials(t *testing.T) {
	token := dev.ServiceAccount(t, testenv.Name(t), everything).BearerToken
	good := kubeconfig("", "token: "+token)
	restartHub(t, []string{"--allow-local-credentials"}, []string{"SPOKE=" + good})
	exec, _ := plugin(t, token)
	late := filepath.Join(t.TempDir(), "kubeconfig") // as a sidecar writes it, after the hub has started
	fromFile := applyConfig(t, testenv.Name(t), "credentials: {source: Filesystem, fs: {path: "+late+"}}")
	env.Hub.WaitCondition(t, fromFile, keys.Reachable, "False", "no such file")
	must(t, os.WriteFile(late, []byte(good), 0o600))

	for _, config := range []testenv.Ref{
		register(t, testenv.Name(t), kubeconfig("", exec)),
		register(t, testenv.Name(t), kubeconfig("", "tokenFile: "+env.WriteFile(t, "token", token))),
		applyConfig(t, testenv.Name(t), "credentials: {source: Environment, env: {name: SPOKE}}"),
		fromFile,
	} {
		env.Hub.WaitCondition(t, config, keys.Reachable, "True")
		env.Hub.Delete(t, config)
	}
}
