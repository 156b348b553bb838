package source_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func sealed(name, metadata string) string {
	return fmt.Sprintf("---\napiVersion: bitnami.com/v1alpha1\nkind: SealedSecret\nmetadata: {name: %s, %s}\nspec: {encryptedData: {a: eA==}}\n", name, metadata)
}

func (tm *team) environment(namespaces string) testenv.Ref {
	tm.t.Helper()
	ref := env.Hub.Applyf(tm.t, "{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: %s}, spec: {namespaces: [%s]}}", tm.name, namespaces)
	tm.t.Cleanup(func() { env.Hub.Delete(tm.t, ref) })
	return ref
}

// The controller's unit tests have every way out. These are the ways that depend on what it reads from the hub.
func TestAWayOutOfTheEnvironmentRefusesTheWholeCommit(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	prod := env.Hub.NewNamespace(t)
	tm.environment(tm.name)
	env.Hub.ApplyAll(t, tm.platform())
	env.Hub.ApplyAll(t, fmt.Sprintf(`
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: %[1]s-spoke}
spec: {credentials: {source: Secret, secretRef: {namespace: %[1]s, name: kubeconfig, key: k}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: providerconfigs.cloud.%[1]s.example.com}
spec:
  group: cloud.%[1]s.example.com
  scope: Cluster
  names: {kind: ProviderConfig, plural: providerconfigs}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
---
apiVersion: cloud.%[1]s.example.com/v1
kind: ProviderConfig
metadata: {name: account}
spec: {credentials: {secretRef: {namespace: %[1]s, name: cloud}}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: operated, namespace: %[1]s, ownerReferences: [{apiVersion: v1, kind: Pod, name: operator, uid: "1", controller: true}]}
`, tm.name))
	tm.Commit(files{
		"dev/ok.yaml":  configMap("ok", "") + tm.note("", "text: x") + sealed("mine", ""),
		"admin/a.yaml": configMap("admins", "admin"),
	})
	admin := tm.synced("admin", "webhook: {secretRef: {name: hook, namespace: "+tm.name+"}}")
	src := tm.synced("dev", "environment: "+tm.name)

	other := func(metadata, spec string) string {
		return fmt.Sprintf("{apiVersion: %s.example.com/v1, kind: Note, metadata: {name: other, %s}, spec: {%s}}", tm.name, metadata, spec)
	}
	kind := func(apiVersion, kind string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s-x}}", apiVersion, kind, tm.name)
	}
	const onlyClaims = "may apply only claims"
	for _, c := range []struct{ manifest, want string }{
		{kind("v1", "Secret"), onlyClaims},
		{kind(tm.name+".example.com/v1", "XNote"), onlyClaims},
		{other("namespace: "+prod, ""), "is not in Environment"},
		{configMap("operated", ""), "belongs to Pod operator"},
		{other("annotations: {state.axle.dev/source: x}", ""), "the hub's own record"},
		{other("", "writeConnectionSecretToRef: {name: kubeconfig}"), "ProviderConfig " + tm.name + "-spoke uses Secret"},
		{sealed("cloud", ""), "ProviderConfig account uses Secret"},
		{sealed("hook", ""), "Source " + admin.Name + " uses Secret"},
		{sealed("x", "annotations: {sealedsecrets.bitnami.com/namespace-wide: 'true'}"), "a copy of the credentials"},
	} {
		tm.pushRefused(src, files{"dev/out.yaml": c.manifest, "dev/beside.yaml": configMap("beside", "")}, "OutsideEnvironment", "dev/out.yaml:", c.want)
	}
	tm.has("admins ok operated")

	tm.pushRefused(src, files{"dev/out.yaml": configMap("admins", "dev")}, "HeldByAnotherSource", admin.Name)
	if got := env.Hub.Get(t, tm.configMap("admins")).Str("data.text"); got != "admin" {
		t.Errorf("dev took another Source's ConfigMap: %q", got)
	}
}

func TestConfinedSourceCannotDeleteOrPinWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	second := env.Hub.NewNamespace(t)
	account := "{apiVersion: v1, kind: ServiceAccount, metadata: {name: robot}}"
	tm.Commit(files{
		"dev/ok.yaml":   configMap("ok", ""),
		"dev/more.yaml": configMap("far, namespace: "+second, "") + sealed("later", ""),
		"admin/a.yaml":  configMap("admins", ""), "admin/robot.yaml": account,
	})
	src := tm.source("dev", "environment: "+tm.name)
	env.Hub.WaitCondition(t, src, "Synced", "False", "does not exist")
	tm.environment(tm.name + ", " + second)
	tm.waitApplied(src)
	admin := tm.synced("admin", "webhook: {secretRef: {name: later, namespace: "+tm.name+"}}")
	env.Hub.WaitCondition(t, src, "Synced", "False", "uses Secret")

	tm.environment(tm.name)
	env.Hub.WaitCondition(t, src, "Synced", "False", "is not in Environment")
	tm.push(src, files{"dev/more.yaml": removed})
	if !env.Hub.Exists(t, testenv.ConfigMap.In(second, "far")) || !env.Hub.Exists(t, testenv.SealedSecret.In(tm.name, "later")) {
		t.Error("dev pruned what it may no longer touch")
	}

	tm.push(admin, files{"admin/robot.yaml": removed, "dev/robot.yaml": account})
	if env.Hub.Exists(t, testenv.KindOf("v1", "ServiceAccount").In(tm.name, "robot")) {
		t.Error("dev kept alive what the administrator removed")
	}
}

func TestNamespacesNarrowAConfinedSource(t *testing.T) {
	t.Parallel()
	tm := newTeam(t)
	other := env.Hub.NewNamespace(t)
	tm.environment(tm.name + ", " + other)
	tm.Commit(files{"team/ok.yaml": configMap("ok", "")})
	src := tm.synced("team", "environment: "+tm.name, "namespaces: ["+tm.name+"]")
	env.Hub.Get(t, testenv.ConfigMap.In(tm.name, "ok"))

	tm.Commit(files{"team/theirs.yaml": configMap("theirs, namespace: "+other, "")})
	tm.wake(src)
	env.Hub.WaitCondition(t, src, "Synced", "False", "OutsideEnvironment", "namespace "+other+" is not in the Source's spec.namespaces")
	if env.Hub.Exists(t, testenv.ConfigMap.In(other, "theirs")) {
		t.Error("the Source wrote in another team's namespace")
	}
	for fields, want := range map[string]string{"namespaces: [a]": "has an environment", "environment: dev, namespaces: []": "at least 1"} {
		err := env.Hub.TryApply(t, "{apiVersion: fleet.axle.dev/v1alpha1, kind: Source, metadata: {name: "+other+"}, spec: {suspend: true, git: {url: 'https://127.0.0.1/a'}, "+fields+"}}")
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want a refusal with %q", fields, err, want)
		}
	}
}
