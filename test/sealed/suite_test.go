// Package sealed_test checks the hub's unsealing against stock kubeseal, and the commands around it.
package sealed_test

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env         testenv.Env
	certAddress string
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{NoHub: true, Spokes: []string{"dev"}, SpokeControllers: true, Setup: func(t testenv.TB) {
		certAddress = testenv.Address(t)
		env.Axle = env.Hub.NewHub(t, "--sealing-cert-bind-address="+certAddress)
		env.Axle.Start(t)
	}})
}

// password is what the tests seal. Nothing that the hub says may contain it.
const password = "correct-horse-battery-staple"

func secretYAML(namespace, name string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {namespace: %s, name: %s}\nstringData: {password: %s}\n", namespace, name, password)
}

func certificate(t *testing.T, hub *testenv.Cluster) string {
	t.Helper()
	return hub.Command("axle", "cert").Run(t).OK(t)
}

// kubeseal seals a Secret for the hub's current key.
func kubeseal(t *testing.T, hub *testenv.Cluster, secret string, flags ...string) string {
	t.Helper()
	flags = append(flags, "--cert="+env.WriteFile(t, "cert.pem", certificate(t, hub)))
	return testenv.Command{Program: "kubeseal", Args: flags, Stdin: secret}.Run(t).OK(t)
}

// moved gives a SealedSecret another name, as an edit of its file would.
func moved(t *testing.T, sealed, namespace, name string) string {
	t.Helper()
	r := testenv.Parse(t, sealed)[0]
	r.SetNamespace(namespace)
	r.SetName(name)
	return r.String()
}

func secretOf(sealed testenv.Ref) testenv.Ref {
	return testenv.Secret.In(sealed.Namespace, sealed.Name)
}

func encoded(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func waitUnsealed(t *testing.T, hub *testenv.Cluster, sealed testenv.Ref) testenv.Resource {
	t.Helper()
	hub.WaitCondition(t, sealed, "Synced", "True")
	return hub.WaitField(t, secretOf(sealed), "data.password", encoded(password))
}

func waitRefused(t *testing.T, hub *testenv.Cluster, sealed testenv.Ref, words ...string) {
	t.Helper()
	said := hub.WaitCondition(t, sealed, "Synced", "False", words...).Str("status") + env.Axle.Log()
	if strings.Contains(said, password) || strings.Contains(said, encoded(password)) {
		t.Errorf("the password is in the status or the log:\n%s", said)
	}
}

// refuses checks that a command failed, and why.
func refuses(t *testing.T, result testenv.Result, why string) {
	t.Helper()
	if result.Code == 0 || !strings.Contains(result.Stderr, why) || result.Stdout != "" {
		t.Errorf("got %+v, want a failure that says %q", result, why)
	}
}
