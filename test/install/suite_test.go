// Package install_test installs the charts with Helm on real API servers that enforce the
// restricted pod security profile. Each admitted pod then runs from its image's files under
// bubblewrap, with its own arguments and mounts.
package install_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	authorizationv1 "k8s.io/api/authorization/v1"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

var env testenv.Env

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{NoHub: true, HubControllers: true, Setup: buildImages})
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A cluster records what ServiceAccounts ask of it.
type cluster struct {
	*testenv.Cluster
	auditLog string
}

func startCluster(t *testing.T) cluster {
	t.Helper()
	log := env.WriteFile(t, "audit.log", "")
	return cluster{auditLog: log, Cluster: env.StartCluster(t, sandbox.Spec{Controllers: true, APIServerFlags: []string{
		"--audit-log-path=" + log,
		"--audit-policy-file=" + testenv.Path("test/install/testdata/audit.yaml"),
		// As on OpenShift, an owner reference takes rights of its own.
		"--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}})}
}

// restrict makes a namespace that enforces the restricted profile.
func restrict(t *testing.T, c *testenv.Cluster, namespace string) {
	t.Helper()
	c.Applyf(t, `{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {pod-security.kubernetes.io/enforce: restricted}}}`, namespace)
	c.WaitExists(t, testenv.KindOf("v1", "ServiceAccount").In(namespace, "default"))
	err := c.TryApply(t, fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: lax, namespace: %s}, spec: {containers: [{name: a, image: a}]}}`, namespace))
	if err == nil || !strings.Contains(err.Error(), "violates PodSecurity") {
		t.Fatalf("namespace %s answers a pod without a security context with %v", namespace, err)
	}
}

func chart(name string) string { return testenv.Path("charts/" + name) }

// install installs a chart in a restricted namespace, and runs its pods.
func install(t *testing.T, c *testenv.Cluster, namespace, name string, flags ...string) []*pod {
	t.Helper()
	restrict(t, c, namespace)
	c.Command("helm", append([]string{"install", name, chart(name), "--namespace", namespace}, flags...)...).Run(t).OK(t)
	return runPods(t, c, namespace, name, nil)
}

func account(namespace, name string) string { return "system:serviceaccount:" + namespace + ":" + name }

func may(t *testing.T, c *testenv.Cluster, user string, what authorizationv1.ResourceAttributes) bool {
	t.Helper()
	return c.Allows(t, authorizationv1.SubjectAccessReviewSpec{User: user, Groups: []string{"system:authenticated"}, ResourceAttributes: &what})
}

// A request is an entry of the audit log.
type request struct {
	Verb        string
	User        struct{ Username string }
	ObjectRef   struct{ APIGroup, Resource, Subresource, Namespace string }
	Annotations map[string]string
}

func (r request) String() string {
	return fmt.Sprintf("%s: %s %+v", r.User.Username, r.Verb, r.ObjectRef)
}

// requests returns each different request for which keep is true.
func (c cluster) requests(keep func(request) bool) (found []string) {
	for line := range strings.Lines(string(must(os.ReadFile(c.auditLog)))) {
		// The last line may still be being written.
		if r := (request{}); json.Unmarshal([]byte(line), &r) == nil && keep(r) {
			found = append(found, r.String())
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(found)))
}

// refusedNothingBut fails the test if RBAC has refused a request for any resource but those given.
// Those of XRDs and Providers belong there: Kubernetes takes a moment to aggregate a new role.
func (c cluster) refusedNothingBut(t *testing.T, resources ...string) {
	t.Helper()
	refused := c.requests(func(r request) bool {
		return r.Annotations["authorization.k8s.io/decision"] == "forbid" && !slices.Contains(resources, r.ObjectRef.Resource)
	})
	if len(refused) > 0 {
		t.Errorf("cluster %s refused:\n%s", c.Name, strings.Join(refused, "\n"))
	}
}
