package packages_test

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	podPath       = "spec.template.spec."
	containerPath = podPath + "containers[0]."
)

func hubDeployment(name string) testenv.Ref { return testenv.Deployment.In(testenv.HubNamespace, name) }

func hubSecret(t *testing.T, name string) map[string][]byte {
	t.Helper()
	var secret corev1.Secret
	env.Hub.Get(t, testenv.Secret.In(testenv.HubNamespace, name)).Decode(t, &secret)
	return secret.Data
}

func may(t *testing.T, account, verb, group, resource string) bool {
	t.Helper()
	return env.Hub.Allows(t, authorizationv1.SubjectAccessReviewSpec{
		User:               "system:serviceaccount:" + testenv.HubNamespace + ":" + account,
		ResourceAttributes: &authorizationv1.ResourceAttributes{Verb: verb, Group: group, Resource: resource},
	})
}

func TestAProviderGetsWhatAStockImageExpects(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	group := name + ".example.org"
	image := publish(t, name+":v1.0.0", description("Provider", name, "", ""), crd(group, "Disk", "v1"),
		crd(group, "Tape", "v1", `conversion: {strategy: Webhook, webhook: {conversionReviewVersions: [v1], clientConfig: {service: {name: x, namespace: y, path: /convert}}}}`),
		fmt.Sprintf(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: generated},
  webhooks: [{name: disks.%s, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {url: "https://example.com"}}]}`, group))
	pkg := install(t, "Provider", name, image)
	revision := waitHealthy(t, pkg).Str("status.currentRevision")

	want(t, env.Hub.Get(t, hubDeployment(revision)), map[string]string{
		containerPath + "name": "package-runtime", containerPath + "image": image, containerPath + "ports[1].name": "webhook",
		podPath + "serviceAccountName": revision, podPath + "imagePullSecrets[0].name": "registry",
	})
	want(t, env.Hub.Get(t, testenv.Service.In(testenv.HubNamespace, name)), map[string]string{
		"spec.ports[0].port": "9443", "spec.selector[pkg.crossplane.io/revision]": revision,
	})
	want(t, env.Hub.Get(t, testenv.KindOf("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration").Named("crossplane-provider-"+name)),
		map[string]string{"webhooks[0].clientConfig.service.name": name, "webhooks[0].clientConfig.url": ""})
	const webhook = "spec.conversion.webhook.clientConfig."
	tapes := env.Hub.Get(t, testenv.CRD.Named("tapes."+group))
	want(t, tapes, map[string]string{"metadata.ownerReferences": "", webhook + "service.name": name, webhook + "service.path": "/convert"})

	roots, served := x509.NewCertPool(), hubSecret(t, name+"-tls-server")
	roots.AppendCertsFromPEM(must(base64.StdEncoding.DecodeString(tapes.Str(webhook + "caBundle"))))
	leaf := must(tls.X509KeyPair(served["tls.crt"], served["tls.key"])).Leaf
	if _, err := leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: name + "." + testenv.HubNamespace + ".svc"}); err != nil {
		t.Errorf("the API server would not trust the provider: %v", err)
	}
	if !may(t, revision, "update", group, "disks") || may(t, revision, "get", "kubernetes.crossplane.io", "objects") || may(t, revision, "create", "apps", "deployments") {
		t.Error("the provider's rights are not those to its own kinds")
	}

	env.Hub.Patch(t, hubDeployment(revision), "spec: {replicas: 0}")
	env.Hub.WaitField(t, hubDeployment(revision), "spec.replicas", 1)
	env.Hub.Delete(t, testenv.Service.In(testenv.HubNamespace, name))
	env.Hub.WaitExists(t, testenv.Service.In(testenv.HubNamespace, name))

	// Without the provider's webhook, a Tape could not be read.
	env.Hub.Applyf(t, `{apiVersion: %s/v1, kind: Tape, metadata: {name: backup}}`, group)
	env.Hub.Delete(t, pkg)
	env.Hub.WaitCondition(t, pkg, "Installed", "False", "conversion webhook", "tapes."+group)
	env.Hub.Get(t, hubDeployment(revision))
}

func TestAProviderIsReplacedOnlyByOneThatRuns(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	group, config := name+".example.org", quickTrial(t, name)
	disks := testenv.CRD.Named("disks." + group)
	version := func(tag string) string {
		return publish(t, name+":"+tag, description("Provider", name, tag, ""),
			strings.Replace(crd(group, "Disk", "v1"), "type: object", "type: object, description: "+tag, 1), crd(group, "Tape", "v1"))
	}
	const schemaPath = "spec.versions[0].schema.openAPIV3Schema.description"
	service := testenv.Service.In(testenv.HubNamespace, name)
	pkg := install(t, "Provider", name, version("v1"), config)
	first := waitHealthy(t, pkg).Str("status.currentRevision")
	disk := env.Hub.Applyf(t, `{apiVersion: %s/v1, kind: Disk, metadata: {name: data}}`, group)

	install(t, "Provider", name, version("broken"), config)
	env.Hub.WaitCondition(t, pkg, "Healthy", "False", ":v1 stays in place", "does not have minimum availability")
	want(t, env.Hub.Get(t, hubDeployment(first)), map[string]string{"status.availableReplicas": "1"})
	want(t, env.Hub.Get(t, service), map[string]string{"spec.selector[pkg.crossplane.io/revision]": first})
	want(t, env.Hub.Get(t, disks), map[string]string{schemaPath: "v1"})

	install(t, "Provider", name, version("v2"), config)
	second := waitHealthy(t, pkg).Str("status.currentRevision")
	want(t, env.Hub.Get(t, service), map[string]string{"spec.selector[pkg.crossplane.io/revision]": second})
	want(t, env.Hub.Get(t, disks), map[string]string{schemaPath: "v2"})
	for _, d := range env.Hub.List(t, testenv.Deployment, "") {
		if strings.HasPrefix(d.GetName(), name) && d.GetName() != second {
			env.Hub.WaitGone(t, d.Ref())
		}
	}

	env.Hub.Delete(t, pkg)
	for _, gone := range []testenv.Ref{pkg, testenv.CRD.Named("tapes." + group), hubDeployment(second)} {
		env.Hub.WaitGone(t, gone)
	}
	want(t, env.Hub.Get(t, disks), map[string]string{"metadata.deletionTimestamp": ""})
	env.Hub.Get(t, disk)
}

func TestRuntimeConfigsShapeAProvider(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	const irsa = "metadata.annotations[eks.amazonaws.com/role-arn]"
	configure := func(container string) {
		env.Hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1beta1, kind: DeploymentRuntimeConfig, metadata: {name: %[1]s}, spec: {
  serviceAccountTemplate: {metadata: {name: %[1]s, annotations: {eks.amazonaws.com/role-arn: modern}}},
  deploymentTemplate: {metadata: {name: %[1]s}, spec: {minReadySeconds: 1, selector: {}, template: {spec: {containers: [
    {name: helper, image: helper}, {name: package-runtime, %[2]s}]}}}}}}`, name, container)
	}
	configure("args: [--debug], resources: {limits: {cpu: 0.5}}")
	config := "runtimeConfigRef: {name: " + name + "}"
	pkg := install(t, "Provider", name, publish(t, name+":v1", description("Provider", name, "v1", "")), config)
	waitHealthy(t, pkg)
	want(t, env.Hub.Get(t, hubDeployment(name)), map[string]string{containerPath + "args": "[--debug]", podPath + "containers[1].name": "helper"})
	account := env.Hub.Get(t, accountKind.In(testenv.HubNamespace, name))
	want(t, account, map[string]string{irsa: "modern"})

	configure("arguments: [--debug]")
	env.Hub.WaitCondition(t, pkg, "Healthy", "False", "unknown field", "arguments")
	configure("")
	env.Hub.WaitField(t, hubDeployment(name), containerPath+"args", "")

	// The fixed names pass from one revision to the next.
	next := publish(t, name+":v2", description("Provider", name, "v2", ""))
	install(t, "Provider", name, next, config)
	env.Hub.WaitGone(t, hubDeployment(waitHealthy(t, pkg).Str("status.currentRevision")))
	want(t, env.Hub.Get(t, hubDeployment(name)), map[string]string{containerPath + "image": next})
	want(t, env.Hub.Get(t, account.Ref()), map[string]string{"metadata.uid": string(account.GetUID())})

	env.Hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1alpha1, kind: ControllerConfig,
  metadata: {name: %s, annotations: {eks.amazonaws.com/role-arn: legacy}},
  spec: {image: "private/provider:v2", imagePullSecrets: [{name: private}], args: [--poll=1m]}}`, name)
	install(t, "Provider", name, next, "controllerConfigRef: {name: "+name+"}")
	revision := waitHealthy(t, pkg).Str("status.currentRevision")
	want(t, env.Hub.Get(t, hubDeployment(revision)), map[string]string{
		containerPath + "image": "private/provider:v2", containerPath + "args": "[--poll=1m]", podPath + "imagePullSecrets": "[map[name:private]]",
	})
	want(t, env.Hub.Get(t, accountKind.In(testenv.HubNamespace, revision)), map[string]string{irsa: "legacy"})
}

func TestAFamilySharesItsKindsWithinOneOrganisation(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	member := func(organisation, part string) (account string) {
		title := name + "-" + part
		meta := strings.Replace(description("Provider", title, "", ""), "annotations:", "labels: {pkg.crossplane.io/provider-family: "+name+"}, annotations:", 1)
		image := publish(t, organisation+"/"+title+":v1", meta, crd(title+".example.org", "Disk", "v1"))
		return waitHealthy(t, install(t, "Provider", title, image)).Str("status.currentRevision")
	}
	first, stranger := member("vendor", "a"), member("stranger", "c")
	member("vendor", "b")
	testenv.Eventually(t, func() error {
		return testenv.Expect(may(t, first, "get", name+"-b.example.org", "disks"), "a member cannot read its family's kinds")
	})
	if may(t, stranger, "get", name+"-a.example.org", "disks") {
		t.Error("a package from another organisation joined the family")
	}
}

func TestAProviderCannotTakeWhatIsNotItsOwn(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	pkg := install(t, "Provider", name, publish(t, name+":v1", description("Provider", name, "v1", ""), crd("kubernetes.crossplane.io", "Object", "v1alpha2")))
	env.Hub.WaitCondition(t, pkg, "Healthy", "False", "cannot define kinds of kubernetes.crossplane.io")

	service := env.Hub.Applyf(t, `{apiVersion: v1, kind: Service, metadata: {name: %s, namespace: %s}, spec: {ports: [{port: 80}]}}`, name, testenv.HubNamespace)
	install(t, "Provider", name, publish(t, name+":v2", description("Provider", name, "v2", "")))
	env.Hub.WaitCondition(t, pkg, "Healthy", "False", "Service "+name, "does not belong")
	want(t, env.Hub.Get(t, service), map[string]string{"spec.selector": ""})
}

func TestBuiltInPackagesAreHealthyWithoutARegistry(t *testing.T) {
	t.Parallel()
	for kind, builtIn := range map[string]string{"Provider": "provider-kubernetes", "Function": "function-go-templating"} {
		pkg := install(t, kind, testenv.Name(t), host+"/never-pushed/"+builtIn+":v0.9.0")
		want(t, waitHealthy(t, pkg), map[string]string{"status.builtIn": builtIn, "status.currentRevision": ""})
	}
}

func TestARestartedHubWritesNothingAndAsksNoRegistry(t *testing.T) {
	s := newShop(t)
	provider := publish(t, s.name+"-p:v1.0.0", description("Provider", s.name, "", ""), crd(s.group, "Disk", "v1"))
	packages := []testenv.Ref{
		install(t, "Configuration", s.name, s.publish(t, "v1.0.0")),
		install(t, "Provider", s.name+"-p", provider),
		install(t, "Function", s.name+"-f", publish(t, s.name+"-f:v1.0.0", description("Function", s.name, "", ""))),
	}
	for _, pkg := range packages {
		waitHealthy(t, pkg)
	}
	env.Hub.WaitCondition(t, testenv.XRD.Named("carts."+s.group), "Established", "True")
	env.Axle.Kill()

	// A new generation gives each package's first pass exactly one thing to write.
	for _, pkg := range packages {
		env.Hub.Patch(t, pkg, "spec: {revisionHistoryLimit: 3}")
	}
	pulls, before := registryRequests.Load(), env.Hub.Requests(t)
	env.Axle.Start(t)
	for _, pkg := range packages {
		waitHealthy(t, pkg)
	}
	writes := env.Hub.Requests(t).Since(before).Writes().Where(func(r testenv.Request) bool {
		return strings.HasSuffix(r.Group, "crossplane.io") || r.Subresource == "" && r.Verb != "POST" && r.Resource != "endpointslices" && r.Resource != "endpoints"
	})
	if writes.Total() != len(packages) {
		t.Errorf("the hub wrote %v, want one status for each package", writes)
	}
	if n := registryRequests.Load() - pulls; n != 0 {
		t.Errorf("the hub made %d requests to the registry", n)
	}
}

// It is not parallel, because it counts the requests to the registry.
func TestWhatAKSAddsToAWebhookStaysAndCostsNoPull(t *testing.T) {
	name := testenv.Name(t)
	pkg := install(t, "Provider", name, publish(t, name+":v1", description("Provider", name, "", ""),
		`{apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, metadata: {name: generated},
  webhooks: [{name: a.example.org, admissionReviewVersions: [v1], sideEffects: None, failurePolicy: Fail, clientConfig: {service: {name: x, namespace: y}}}]}`))
	waitHealthy(t, pkg)
	webhooks := testenv.KindOf("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration").Named("crossplane-provider-" + name)
	edit := func(manager, path, value string) {
		patch := fmt.Sprintf(`[{"op": "add", "path": "/webhooks/0/%s", "value": %s}]`, path, value)
		must(0, env.Hub.Client.Patch(t.Context(), env.Hub.Get(t, webhooks).Unstructured, client.RawPatch(types.JSONPatchType, []byte(patch)), client.FieldOwner(manager)))
	}

	pulls := registryRequests.Load()
	edit("admissionsenforcer", "namespaceSelector", `{"matchExpressions": [{"key": "kubernetes.azure.com/managedby", "operator": "NotIn", "values": ["aks"]}]}`)
	for limit := range 2 {
		env.Hub.Patch(t, pkg, fmt.Sprintf("spec: {revisionHistoryLimit: %d}", limit+3))
		waitHealthy(t, pkg)
	}
	want(t, env.Hub.Get(t, webhooks), map[string]string{"webhooks[0].namespaceSelector.matchExpressions[0].values": "[aks]"})
	if n := registryRequests.Load() - pulls; n != 0 {
		t.Errorf("the hub made %d requests to the registry", n)
	}

	edit("kubectl-edit", "failurePolicy", `"Ignore"`)
	env.Hub.WaitField(t, webhooks, "webhooks[0].failurePolicy", "Fail")
}
