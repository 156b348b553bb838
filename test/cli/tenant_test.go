package cli_test

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/sandbox"
	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/sealing"
)

// A tenant has the token of a ServiceAccount with the chart's role, and the view role of one XRD in its
// own namespace. That is the part of Kubernetes' `view` that matters here.
type tenant struct {
	t                     *testing.T
	namespace, kubeconfig string
	// foreign are words that no output may have.
	foreign []string
}

// newTenant binds the chart's role in a namespace or, for "", in all.
func newTenant(t *testing.T, namespace, xrd, boundIn string, foreign ...string) tenant {
	t.Helper()
	env.Hub.Apply(t, testenv.Command{Program: "helm", Args: []string{
		"template", "axle-hub", testenv.Path("charts/axle-hub"), "--show-only=templates/rbac-tenant.yaml",
	}}.Run(t).OK(t))
	binding := "kind: ClusterRoleBinding, metadata: {name: " + namespace + "}"
	if boundIn != "" {
		binding = "kind: RoleBinding, metadata: {name: " + namespace + ", namespace: " + boundIn + "}"
	}
	env.Hub.Applyf(t, `
{apiVersion: v1, kind: ServiceAccount, metadata: {name: person, namespace: %[1]s}}
---
{apiVersion: rbac.authorization.k8s.io/v1, %[2]s, subjects: [{kind: ServiceAccount, name: person, namespace: %[1]s}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "axle:tenant"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view, namespace: %[1]s}, subjects: [{kind: ServiceAccount, name: person}],
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "axle:xrd:%[3]s:view"}}`, namespace, binding, xrd)
	plural, group, _ := strings.Cut(xrd[1:], ".")
	for _, right := range []authorizationv1.ResourceAttributes{
		{Verb: "list", Group: group, Resource: plural, Namespace: namespace},
		{Verb: "get", Resource: "configmaps", Name: sealing.CertificateConfigMap, Namespace: testenv.HubNamespace},
	} {
		testenv.Eventually(t, func() error {
			review := authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + namespace + ":person", ResourceAttributes: &right}
			return testenv.Expect(env.Hub.Allows(t, review), "the tenant may not %s %s", right.Verb, right.Resource)
		})
	}

	account, request := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "person"}}, &authenticationv1.TokenRequest{}
	if err := env.Hub.Client.SubResource("token").Create(t.Context(), account, request); err != nil {
		t.Fatal(err)
	}
	cfg := rest.AnonymousClientConfig(env.Hub.Config())
	cfg.BearerToken = request.Status.Token
	p := tenant{t, namespace, env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, cfg)), foreign}
	p.try("kubectl config set-context --current --namespace "+namespace, "").OK(t)
	return p
}

func (p tenant) try(command, stdin string) testenv.Result {
	p.t.Helper()
	words := strings.Fields(command)
	result := testenv.Command{Program: words[0], Args: words[1:], Stdin: stdin, Env: []string{"KUBECONFIG=" + p.kubeconfig}}.Run(p.t)
	for _, word := range p.foreign {
		if !strings.Contains(command, word) && strings.Contains(result.Stdout+result.Stderr, word) {
			p.t.Errorf("%s tells of %s:\n%s%s", command, word, result.Stdout, result.Stderr)
		}
	}
	return result
}

func (p tenant) await(command string, patterns ...string) (last testenv.Result) {
	p.t.Helper()
	testenv.Eventually(p.t, func() error {
		last = p.try(command, "")
		return matches(last.Stdout+last.Stderr, patterns...)
	})
	return last
}

// seesAsAdministrator waits until a command gives the tenant the answer that the resources themselves give.
func (p tenant) seesAsAdministrator(command string) {
	p.t.Helper()
	testenv.Eventually(p.t, func() error {
		got, want := p.try("axle "+command, "").OK(p.t), run(p.t, command+" -n "+p.namespace).OK(p.t)
		return testenv.Expect(got == want, "%s gives the tenant\n%s\nand the administrator\n%s", command, got, want)
	})
}

func TestATenantSeesItsOwnNamespaceAndNoOther(t *testing.T) {
	t.Parallel()
	own, other := env.Hub.NewNamespace(t), env.Hub.NewNamespace(t)
	environment := team(t, fmt.Sprintf("namespaces: [%s, %s], drift: {policy: Report}, rollout: {}", own, other))
	site, theirs := claim(t, own, "1"), claim(t, other, "1")
	p := newTenant(t, own, "xwebapps.platform.example.com", "", other, "prod", "stage", "shop")
	p.await("axle rollout status site --wait", "^webapp/site Complete 1/1 webapp-").OK(t)
	for _, c := range []testenv.Ref{site, theirs} {
		env.Hub.WaitCondition(t, c, "Healthy", "True")
		spoke().Patch(t, testenv.Service.In(c.Namespace+"-site", "site"), "spec: {selector: {app.kubernetes.io/component: other}}", client.FieldOwner("by-hand"))
		env.Hub.WaitCondition(t, c, "Drifted", "True")
	}

	p.await("axle status", "^webapp/site "+environment+" "+own+" webapp-.* Complete 1/1 True True True", "about namespace "+own).OK(t)
	p.await("axle tree site", "├─ Service "+own+`-site/site \(Object .*\) dev True .* True True`, `└─ \d more resources dev`).OK(t)
	p.await("axle drift", "^Service "+own+`-site/site on dev .*: drifted\n.*changed by by-hand.*\n - wanted "?web"?\n \+ found "?other`).OK(t)
	p.await("axle explain webapps/site", `^dev Placed \d+`).OK(t)
	p.await("axle rollout status", "^webapp "+environment+" webapp-.* Healthy").OK(t)
	for _, command := range []string{"status -o json", "tree site -o json", "drift site -o json", "rollout status site -o json"} {
		p.seesAsAdministrator(command)
	}
	if p.try("axle drift --exit-code", "").Code == 0 {
		t.Error("--exit-code succeeded while drift stands")
	}
	for command, want := range map[string]string{"tree s": "site", "tree -n t": own, "drift --spoke d": "dev", "status --environment t": environment} {
		p.await("axle __complete "+command, `\A`+want+`\n:`)
	}

	if got := p.await("axle cert", "BEGIN CERTIFICATE").OK(t); got != run(t, "cert").OK(t) {
		t.Errorf("the tenant's certificate is not the hub's:\n%s", got)
	}
	env.Hub.Apply(t, p.try("axle seal", "{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: "+own+"}, stringData: {password: hunter2}}").OK(t))
	env.Hub.WaitField(t, testenv.Secret.In(own, "db"), "data.password", "aHVudGVyMg==")

	p.await("kubectl get webapp site -o yaml", "^ axle:").OK(t)
	composite := env.Hub.Get(t, theirs).Str("spec.resourceRef.name")
	for _, command := range []string{
		"axle status -n " + other, "axle drift -n " + other, "axle tree site -n " + other, "axle explain shop -n prod", "axle rollout status -n prod",
		"kubectl get webapps -A", "kubectl get xwebapps", "kubectl get xwebapp " + composite, "kubectl get objects", "kubectl get object any",
		"kubectl get environments.fleet.axle.dev", "kubectl get environment.fleet.axle.dev prod", "kubectl get providerconfigs", "kubectl get providerconfig dev",
		"kubectl get retainedresources", "kubectl get retainedresource any", "kubectl get namespaces",
		"kubectl get secrets -n " + testenv.HubNamespace, "kubectl get configmaps -n " + testenv.HubNamespace,
		"kubectl patch webapp site --subresource=status --type=merge -p {}",
	} {
		if result := p.try(command, ""); result.Code == 0 || result.Stdout != "" || !strings.Contains(result.Stderr, "forbidden") {
			t.Errorf("%s gave %+v", command, result)
		}
	}

	watch, err := sandbox.StartProcess(exec.Command(testenv.Program(t, "axle"), "status", "--watch", "--kubeconfig", p.kubeconfig), env.WriteFile(t, "watch.log", ""))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(watch.Kill)
	testenv.Eventually(t, func() error { return matches(watch.Log(), "1/1 True True True") })
	env.Hub.Patch(t, testenv.Environment.Named(environment), "spec: {drift: {policy: Repair}}")
	testenv.Eventually(t, func() error { return matches(watch.Log(), "Complete 1/1 True True False") })

	// A drift that is repaired at once changes no condition of the claim.
	spoke().Patch(t, testenv.Service.In(own+"-site", "site"), "spec: {selector: {app.kubernetes.io/component: third}}", client.FieldOwner("again"))
	p.await("axle drift --exit-code", "repaired\n.*changed by again").OK(t)

	claim(t, own, "broken")
	p.await("axle tree site", "─ Deployment "+own+"-site/site .* dev .* ROOT CAUSE: .*site:broken").OK(t)
	p.seesAsAdministrator("tree site")
}

func TestATenantSeesGatesRetainedDataAndThatAListIsCut(t *testing.T) {
	t.Parallel()
	s := newShelf(t, "rollout: {approval: Manual}")
	books := s.stock(t, "notes: [index], volumes: [old]")
	p := newTenant(t, s.namespace, "xshelves."+s.namespace+".example.com", testenv.HubNamespace, "prod", "stage", "shop")
	p.await("axle cert", "BEGIN CERTIFICATE").OK(t)

	var notes []string
	for i := range 55 {
		notes = append(notes, fmt.Sprint("note-", i))
	}
	s.stock(t, "notes: ["+strings.Join(notes, ", ")+"]")
	notice := "^PersistentVolumeClaim " + s.namespace + "/old on spoke dev is retained: it left the render.*An administrator can run"
	p.await("axle status", notice).OK(t)
	p.await("axle tree books", "PersistentVolumeClaim .*/old dev .*RETAINED as", "^And 6 more resources", notice).OK(t)

	// Whichever resource drifts is among those that are kept.
	listed := p.try("axle tree books --all", "").OK(t)
	for _, note := range notes {
		if !strings.Contains(listed, "/"+note+" ") {
			spoke().Delete(t, testenv.ConfigMap.In(s.namespace, note))
			p.await("axle drift", "^ConfigMap "+s.namespace+"/"+note+" on dev .*repaired").OK(t)
			break
		}
	}

	env.Hub.ApplyAll(t, strings.Replace(s.platform, "step: render", "step: second", 1))
	p.await("axle rollout status", "^"+s.namespace+" "+s.namespace+` \S+ Healthy \S+ Approval .*axle promote`).OK(t)

	// A label leaves the generation as it is, and is a change to wait for all the same.
	before := env.Hub.Get(t, books).Str("status.rollout.change")
	env.Hub.Patch(t, books, "metadata: {labels: {edition: second}}")
	if got := p.try("axle rollout status books --wait", "").OK(t); strings.Contains(got, before) {
		t.Errorf("the wait ended on the change from before:\n%s", got)
	}
}

// It takes the certificate from every other test, and so runs alone.
func TestThePublishedCertificateIsPutBack(t *testing.T) {
	published, want := testenv.ConfigMap.In(testenv.HubNamespace, sealing.CertificateConfigMap), run(t, "cert").OK(t)
	isCurrent := func(r testenv.Resource) error {
		got, _, _ := unstructured.NestedString(r.Object, "data", sealing.CertificateKey)
		return testenv.Expect(got == want, "the published certificate is %q", got)
	}
	env.Hub.Wait(t, published, isCurrent)
	env.Hub.Patch(t, published, "data: {cert.pem: another}")
	env.Hub.Wait(t, published, isCurrent)
	env.Hub.Delete(t, published)
	env.Hub.Wait(t, published, isCurrent)
}
