package testenv

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"
	"sync"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/axle-hub/axle/internal/sandbox"
)

// HubNamespace is the hub's own namespace.
const HubNamespace = "axle-system"

// Register makes the cluster a spoke under any name, with labels given as "key=value". It applies
// a ProviderConfig, and the Secret of the same name in HubNamespace that holds its "kubeconfig".
func (e *Env) Register(t TB, name string, c *Cluster, labels ...string) Ref {
	t.Helper()
	return e.RegisterConfig(t, name, c.Config(), labels...)
}

// RegisterConfig is Register with other credentials, or another address such as a Proxy's.
func (e *Env) RegisterConfig(t TB, name string, cfg *rest.Config, labels ...string) Ref {
	t.Helper()
	set := map[string]string{}
	for _, label := range labels {
		key, value, _ := strings.Cut(label, "=")
		set[key] = value
	}
	labelsJSON, err := json.Marshal(set)
	must(t, err)
	return e.Hub.Applyf(t, `
apiVersion: v1
kind: Secret
metadata: {name: %[1]q, namespace: %[2]q}
data: {kubeconfig: %[3]q}
---
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: %[1]q, labels: %[4]s}
spec:
  credentials:
    source: Secret
    secretRef: {name: %[1]q, namespace: %[2]q, key: kubeconfig}
`, name, HubNamespace, base64.StdEncoding.EncodeToString([]byte(Kubeconfig(t, cfg))), labelsJSON)
}

// sharing keeps parallel tests from overwriting each other's entry.
var sharing sync.Mutex

// Share adds an Environment to those that the spokes are shared with.
func (e *Env) Share(t TB, environment string, spokes ...string) {
	t.Helper()
	const key = "fleet.axle.dev/shared-with"
	sharing.Lock()
	defer sharing.Unlock()
	for _, name := range spokes {
		spoke := e.Hub.Get(t, ProviderConfig.Named(name))
		e.Hub.Patch(t, spoke.Ref(), fmt.Sprintf("metadata: {annotations: {%s: '%s %s'}}", key, spoke.GetAnnotations()[key], environment))
	}
}

// Kubeconfig returns the text of a kubeconfig for cfg. Env.WriteFile gives it a path.
func Kubeconfig(t TB, cfg *rest.Config) string {
	t.Helper()
	text, err := clientcmd.Write(sandbox.Kubeconfig("test", cfg))
	must(t, err)
	return string(text)
}

// ServiceAccount returns the credentials of a new ServiceAccount with cluster-wide rules, given as
// a YAML list. It is in the namespace "default", and its ClusterRole has its name. A second call
// replaces the rules. They are in force when it returns.
func (c *Cluster) ServiceAccount(t TB, name, rules string) *rest.Config {
	t.Helper()
	var granted []rbacv1.PolicyRule
	must(t, json.Unmarshal(toJSON(t, rules), &granted))
	// The authorizer reads from a cache. A right that only these rules give shows when it has them.
	marker := &authorizationv1.NonResourceAttributes{Verb: "get", Path: "/" + Name(t)}
	marked, err := json.Marshal(append(granted, rbacv1.PolicyRule{Verbs: []string{marker.Verb}, NonResourceURLs: []string{marker.Path}}))
	must(t, err)
	c.Applyf(t, `
apiVersion: v1
kind: ServiceAccount
metadata: {name: %[1]q}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: %[1]q}
rules: %[2]s
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: %[1]q}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: %[1]q}
subjects: [{kind: ServiceAccount, namespace: default, name: %[1]q}]
`, name, marked)
	Eventually(t, func() error {
		allowed := c.Allows(t, authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:default:" + name, NonResourceAttributes: marker})
		return Expect(allowed, "the rules of ServiceAccount %s are not in force", name)
	})

	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
	request := &authenticationv1.TokenRequest{}
	must(t, c.Client.SubResource("token").Create(context.Background(), account, request))
	cfg := rest.AnonymousClientConfig(c.Config())
	cfg.BearerToken = request.Status.Token
	return cfg
}

// Allows asks the cluster's authorizer about a request.
func (c *Cluster) Allows(t TB, request authorizationv1.SubjectAccessReviewSpec) bool {
	t.Helper()
	review := &authorizationv1.SubjectAccessReview{Spec: request}
	must(t, c.Client.Create(context.Background(), review))
	return review.Status.Allowed
}
