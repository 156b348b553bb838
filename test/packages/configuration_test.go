package packages_test

import (
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	admissionv1 "k8s.io/api/admission/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var configurationRevision = testenv.KindOf("pkg.crossplane.io/v1", "ConfigurationRevision")

const greetingPath = "spec.resources[0].base.data.greeting"

// shop is a Configuration with an API of its own.
type shop struct{ name, group string }

func newShop(t *testing.T) shop {
	name := testenv.Name(t)
	return shop{name, name + ".example.org"}
}

// publish pushes a version whose Composition greets with that version.
func (s shop) publish(t *testing.T, version string, more ...string) string {
	return publish(t, s.name+":"+version, append([]string{
		description("Configuration", s.name, version, ""), xrd(s.group, "Cart", "string"), composition(s.group, "Cart", s.name, version),
	}, more...)...)
}

func (s shop) newCart(t *testing.T) testenv.Ref {
	cart := env.Hub.Applyf(t, `{apiVersion: %s/v1, kind: Cart, metadata: {name: %[2]s}, spec: {compositionRef: {name: %[2]s}}}`, s.group, s.name)
	env.Hub.WaitCondition(t, cart, "Ready", "True")
	return cart
}

func TestAConfigurationIsUpgradedAndRolledBack(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	first := s.publish(t, "v1.0.0", composition(s.group, "Cart", s.name+"-old", "old"))
	pkg := install(t, "Configuration", s.name, first, "commonLabels: {team: shop}")
	firstRevision := waitHealthy(t, pkg).Str("status.currentRevision")
	want(t, env.Hub.Get(t, testenv.XRD.Named("carts."+s.group)), map[string]string{"metadata.ownerReferences": "", "metadata.labels.team": "shop"})
	s.newCart(t)
	greeting := testenv.ConfigMap.In("default", s.name)

	install(t, "Configuration", s.name, s.publish(t, "v2.0.0"))
	env.Hub.WaitField(t, greeting, "data.greeting", "v2.0.0")
	env.Hub.WaitGone(t, testenv.Composition.Named(s.name+"-old"))
	env.Hub.WaitField(t, configurationRevision.Named(firstRevision), "spec.desiredState", "Inactive")

	install(t, "Configuration", s.name, first)
	env.Hub.WaitField(t, greeting, "data.greeting", "v1.0.0")
	want(t, waitHealthy(t, pkg), map[string]string{"status.currentRevision": firstRevision})

	install(t, "Configuration", s.name, s.publish(t, "v3.0.0"))
	waitHealthy(t, pkg)
	testenv.Eventually(t, func() error {
		n := len(env.Hub.List(t, configurationRevision, "pkg.crossplane.io/package="+s.name))
		return testenv.Expect(n == 2, "%d revisions, want the active one and one more", n)
	})
}

func TestAFailedUpgradeLeavesTheWorkingVersion(t *testing.T) {
	t.Parallel()
	s, other := newShop(t), newShop(t)
	working := s.publish(t, "v1.0.0")
	pkg := install(t, "Configuration", s.name, working)
	waitHealthy(t, pkg)
	waitHealthy(t, install(t, "Configuration", other.name, other.publish(t, "v1.0.0")))

	for i, tc := range []struct{ image, condition, cause string }{
		{host + "/" + s.name + ":absent", "Installed", "MANIFEST_UNKNOWN"},
		{s.publish(t, "kinds", `{apiVersion: v1, kind: Secret, metadata: {name: stray}}`), "Healthy", "cannot hold Secret stray"},
		{publish(t, s.name+":type", description("Provider", s.name, "", "")), "Healthy", "is a Provider, not a Configuration"},
		{s.publish(t, "schema", xrd(s.group, "Till", "text")), "Healthy", "tills." + s.group},
		{s.publish(t, "patch", strings.Replace(composition(s.group, "Cart", s.name+"-bad", ""), `".*"`, `"("`, 1)), "Healthy", s.name + "-bad"},
		{s.publish(t, "theft", composition(s.group, "Cart", other.name, "mine")), "Healthy", "belongs to Configuration " + other.name},
		{publish(t, s.name+":future", description("Configuration", s.name, "", `crossplane: {version: ">=v2.0.0"}`)), "Healthy", "needs Crossplane >=v2.0.0"},
	} {
		install(t, "Configuration", s.name, tc.image)
		failed := env.Hub.WaitCondition(t, pkg, tc.condition, "False", tc.cause, working+" stays in place")
		want(t, failed, map[string]string{"status.currentIdentifier": working})
		if got := env.Hub.Get(t, testenv.Composition.Named(s.name)); got.GetGeneration() != 1 {
			t.Fatalf("failure %d changed the Composition to %s", i, got.Str(greetingPath))
		}
	}
	s.newCart(t)
	install(t, "Configuration", s.name, working)
	waitHealthy(t, pkg)
}

func TestRemovalKeepsWhatIsInUse(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	pkg := install(t, "Configuration", s.name, s.publish(t, "v1.0.0", xrd(s.group, "Till", "string"), composition(s.group, "Till", s.name+"-till", "")))
	waitHealthy(t, pkg)
	cart := s.newCart(t)

	env.Hub.Delete(t, pkg)
	for _, gone := range []testenv.Ref{pkg, testenv.XRD.Named("tills." + s.group), testenv.Composition.Named(s.name + "-till")} {
		env.Hub.WaitGone(t, gone)
	}
	for _, kept := range []testenv.Ref{testenv.XRD.Named("carts." + s.group), testenv.Composition.Named(s.name), cart} {
		want(t, env.Hub.Get(t, kept), map[string]string{"metadata.deletionTimestamp": ""})
	}
}

func TestRemovalTakesOnlyWhatThePackageInstalled(t *testing.T) {
	t.Parallel()
	byHand, orphaned := newShop(t), newShop(t)
	own := env.Hub.Apply(t, xrd(byHand.group, "Cart", "string"))
	pkg := install(t, "Configuration", byHand.name, byHand.publish(t, "v1.0.0"), "revisionActivationPolicy: Manual")
	env.Hub.WaitCondition(t, pkg, "Installed", "False", "InactivePackageRevision")
	env.Hub.Delete(t, pkg)
	env.Hub.WaitGone(t, pkg)
	want(t, env.Hub.Get(t, own), map[string]string{"metadata.deletionTimestamp": ""})

	pkg = install(t, "Configuration", orphaned.name, orphaned.publish(t, "v1.0.0"))
	waitHealthy(t, pkg)
	env.Hub.Delete(t, pkg, client.PropagationPolicy(metav1.DeletePropagationOrphan))
	testenv.Eventually(t, func() error {
		left, err := env.Hub.TryGet(pkg)
		return testenv.Expect(err != nil || !strings.Contains(left.Str("metadata.finalizers"), "axle"), "the hub still holds %s", pkg)
	})
	env.Hub.Get(t, testenv.Composition.Named(orphaned.name))
}

func TestAManualRevisionWaitsToBeActivated(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	pkg := install(t, "Configuration", s.name, s.publish(t, "v1.0.0"), "revisionActivationPolicy: Manual")
	env.Hub.WaitCondition(t, pkg, "Installed", "False", "spec.desiredState")
	if env.Hub.Exists(t, testenv.Composition.Named(s.name)) {
		t.Fatal("an inactive revision installed its Composition")
	}
	env.Hub.Patch(t, env.Hub.List(t, configurationRevision, "pkg.crossplane.io/package="+s.name)[0].Ref(), "spec: {desiredState: Active}")
	waitHealthy(t, pkg)
	env.Hub.Get(t, testenv.Composition.Named(s.name))
}

func TestPackagedObjectsAreRepaired(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	waitHealthy(t, install(t, "Configuration", s.name, s.publish(t, "v1.0.0")))
	packaged := testenv.Composition.Named(s.name)
	env.Hub.Patch(t, packaged, "spec: {writeConnectionSecretsToNamespace: elsewhere}")
	env.Hub.WaitField(t, packaged, "spec.writeConnectionSecretsToNamespace", "")
	env.Hub.Delete(t, packaged)
	env.Hub.WaitField(t, packaged, greetingPath, "v1.0.0")
}

func TestWhatIsChangedInMidInstallIsRepaired(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	deleted, edited, last := testenv.Composition.Named(s.name), testenv.Composition.Named(s.name+"-edited"), s.name+"-last"

	// A webhook holds up the creation of the package's last Composition.
	var called atomic.Bool
	changed := make(chan struct{})
	hook := testenv.Webhook(t, func(request *admissionv1.AdmissionRequest) string {
		called.Store(true)
		if request.Name == last && !*request.DryRun {
			select {
			case <-changed:
			case <-t.Context().Done():
			}
		}
		return ""
	})
	config := env.Hub.Applyf(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: %[1]s},
  webhooks: [{name: %[2]s, clientConfig: %[3]s, sideEffects: None, admissionReviewVersions: [v1], timeoutSeconds: 30,
    matchConditions: [{name: last, expression: "object.metadata.name == '%[4]s'"}],
    rules: [{apiGroups: [apiextensions.crossplane.io], apiVersions: ["*"], resources: [compositions], operations: [CREATE]}]}]}`, s.name, s.group, hook, last)
	t.Cleanup(func() { env.Hub.Delete(t, config) })
	lastComposition := composition(s.group, "Cart", last, "last")
	testenv.Eventually(t, func() error {
		err := env.Hub.Client.Create(t.Context(), testenv.Parse(t, "---\n"+lastComposition)[0].Unstructured, client.DryRunAll)
		return testenv.Expect(called.Load(), "the webhook has not been called: %v", err)
	})

	pkg := install(t, "Configuration", s.name, s.publish(t, "v1.0.0", composition(s.group, "Cart", edited.Name, "v1.0.0"), lastComposition))
	env.Hub.WaitExists(t, deleted)
	env.Hub.Delete(t, deleted)
	env.Hub.WaitExists(t, edited)
	env.Hub.Patch(t, edited, "spec: {writeConnectionSecretsToNamespace: elsewhere}")
	close(changed)

	waitHealthy(t, pkg)
	env.Hub.WaitField(t, deleted, greetingPath, "v1.0.0")
	env.Hub.WaitField(t, edited, "spec.writeConnectionSecretsToNamespace", "")
}

func TestAMovedTagIsFollowedOnlyUnderAlways(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	image := s.publish(t, "stable")
	pkg := install(t, "Configuration", s.name, image)
	waitHealthy(t, pkg)
	publish(t, s.name+":stable", description("Configuration", s.name, "", ""), composition(s.group, "Cart", s.name, "moved"))

	install(t, "Configuration", s.name, image, "revisionHistoryLimit: 2")
	waitHealthy(t, pkg)
	want(t, env.Hub.Get(t, testenv.Composition.Named(s.name)), map[string]string{greetingPath: "stable"})
	install(t, "Configuration", s.name, image, "packagePullPolicy: Always")
	env.Hub.WaitField(t, testenv.Composition.Named(s.name), greetingPath, "moved")
}

func TestAnImageConfigRedirectsAPackageAndLogsIn(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	image := s.publish(t, "v1.0.0")
	const bare = `{apiVersion: pkg.crossplane.io/v1, kind: Configuration, metadata: {name: %s}, spec: {package: %q}}`
	pkg := env.Hub.Applyf(t, bare, s.name, s.name+":v1.0.0")
	env.Hub.WaitCondition(t, pkg, "Installed", "False", "401")

	upstream := host + "/never-pushed/" + s.name
	env.Hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1beta1, kind: ImageConfig, metadata: {name: %s},
  spec: {matchImages: [{prefix: %q}, {prefix: %[3]q}], rewriteImage: {prefix: %[3]q},
    registry: {authentication: {pullSecretRef: {name: registry}}}}}`, s.name, upstream, host+"/"+s.name)
	waitHealthy(t, pkg)
	env.Hub.Applyf(t, bare, s.name, upstream+":v1.0.0")
	want(t, waitHealthy(t, pkg), map[string]string{"status.resolvedPackage": image})
	if strings.Contains(env.Axle.Log(), password) {
		t.Error("the hub logged the registry's password")
	}
}

func TestDependenciesAreInstalledAndUpgradedByVersion(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	for _, version := range []string{"v1.2.0", "v1.10.0", "v2.0.0"} {
		publish(t, "base/"+name+":"+version, description("Configuration", "base", version, ""))
	}
	needs := func(name, version, base string) string {
		return publish(t, name+":"+version, description("Configuration", name, version, fmt.Sprintf(`dependsOn: [
  {configuration: %s, version: %q},
  {provider: fork/provider-kubernetes-amd64, version: ">=v0.0.0-0"},
  {function: crossplane-contrib/function-auto-ready, version: ">=v0.2.0"}]`, "base/"+strings.TrimSuffix(name, "-b"), base)))
	}
	base := configurationKind.Named("base-" + name)
	app := install(t, "Configuration", name, needs(name, "v1.0.0", "^1"))
	waitHealthy(t, app)
	want(t, env.Hub.Get(t, base), map[string]string{"spec.package": "base/" + name + ":v1.10.0"})

	install(t, "Configuration", name, needs(name, "v2.0.0", "^2"))
	waitHealthy(t, app)
	want(t, waitHealthy(t, base), map[string]string{"status.currentIdentifier": "base/" + name + ":v2.0.0"})

	rival := install(t, "Configuration", name+"-b", needs(name+"-b", "v1.0.0", "<v2"))
	env.Hub.WaitCondition(t, rival, "Healthy", "False", "version conflict", name+" needs ^2", name+"-b needs <v2")
	waitHealthy(t, app)
	for _, p := range env.Hub.List(t, providerKind, "") {
		if strings.Contains(p.GetName(), "fork") {
			t.Errorf("the hub installed %s, which it stands in for", p.Ref())
		}
	}
}

func TestTheGitOpsDemosPackageInstallsAndItsClaimRuns(t *testing.T) {
	t.Parallel()
	image := buildAndPush(t, testenv.Shared(t, "compat/gitops-demo/package"), "capabilities-shim:v0.0.1")
	waitHealthy(t, install(t, "Configuration", "capabilities-shim", image))

	dev := env.Spoke("dev")
	name := env.Hub.NewNamespace(t, dev)
	env.Register(t, name, dev)
	for _, kind := range []string{"OperandConfig", "OperandRegistry", "OperandRequest"} {
		dev.Apply(t, strings.Replace(crd("operator.ibm.com", kind, "v1alpha1"), "Cluster", "Namespaced", 1))
	}
	claim := env.Hub.Applyf(t, `
apiVersion: capabilities.morningspace.io/v1alpha1
kind: LoggingClaim
metadata: {name: logs, namespace: %[1]s, annotations: {capabilities.morningspace.io/provider-config: %[1]s}}
spec:
  parameters: {esVersion: 7.13.3, kibanaVersion: 7.13.3}
  compositionSelector: {matchLabels: {capability: logging, provider: odlm}}`, name)

	config := testenv.KindOf("operator.ibm.com/v1alpha1", "OperandConfig").In(name, "logs")
	dev.WaitField(t, config, "spec.services[0].spec.kibana.version", "7.13.3")
	env.Hub.WaitCondition(t, claim, "Ready", "False")
	composite := env.Hub.Wait(t, claim, func(r testenv.Resource) error {
		return testenv.Expect(r.Str("spec.resourceRef.name") != "", "it is not bound")
	}).Str("spec.resourceRef.name")
	request := testenv.KindOf("operator.ibm.com/v1alpha1", "OperandRequest").In(name, composite)
	dev.WaitExists(t, request)
	dev.PatchStatus(t, request, "status: {phase: Running}")
	env.Hub.WaitCondition(t, claim, "Ready", "True")
}

func TestARestoredPackageWaitsForTheVersionOfItsDependency(t *testing.T) {
	t.Parallel()
	name := testenv.Name(t)
	inUse := publish(t, name+"-base:v1.0.0", description("Configuration", "base", "v1.0.0", ""))
	publish(t, name+"-base:v1.1.0", description("Configuration", "base", "v1.1.0", ""))
	image := publish(t, name+":v1.0.0", description("Configuration", name, "", `dependsOn: [{configuration: `+name+`-base, version: "^1"}]`))
	restored := env.Hub.Applyf(t, `{apiVersion: pkg.crossplane.io/v1, kind: Configuration,
  metadata: {name: %s, finalizers: [pkg.axle.dev/objects], annotations: {state.axle.dev/first-uid: earlier}},
  spec: {package: %q, packagePullSecrets: [{name: registry}]}}`, name, image)
	env.Hub.WaitCondition(t, restored, "Healthy", "False", "has been restored")
	if env.Hub.Exists(t, configurationKind.Named(name+"-base")) {
		t.Fatal("the hub chose a version of its own")
	}
	install(t, "Configuration", name+"-base", inUse)
	waitHealthy(t, restored)
}
