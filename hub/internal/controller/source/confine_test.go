package source

import (
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	fleet "github.com/axle-hub/axle/apis/fleet/v1alpha1"
	"github.com/axle-hub/axle/hub/internal/fence"
	"github.com/axle-hub/axle/hub/internal/ownership/lineage"
	"github.com/axle-hub/axle/internal/content/folder"
)

func TestNoEnvironmentGivesTheHubsNamespacesOrASharedOne(t *testing.T) {
	dev, prod := fleet.Environment{}, fleet.Environment{}
	dev.Name, dev.Spec.Namespaces = "dev", []string{"dev", "hub", "kube-system", "both"}
	prod.Name, prod.Spec.Namespaces = "prod", []string{"both"}
	limits := &confinement{environment: "dev", environments: fleet.Environments{dev, prod}, hubNamespace: "hub"}
	for namespace, want := range map[string]string{"dev": "<nil>", "hub": "the hub's own", "kube-system": "the hub's own", "both": "more than one Environment"} {
		if got := fmt.Sprint(limits.permits(folder.ID{GroupKind: kindConfigMap, Namespace: namespace, Name: "x"})); !strings.Contains(got, want) {
			t.Errorf("%s: got %q, want %q", namespace, got, want)
		}
	}
}

func TestEachWayOutOfTheEnvironmentIsRefused(t *testing.T) {
	admin := sourceNamed("admin")
	admin.Spec.Webhook = &fleet.SourceWebhook{SecretRef: fleet.SourceSecretRef{Namespace: "dev", Name: "hook"}}
	credentials := fence.SourceCredentials("hub", admin)
	credentials.Add(types.NamespacedName{Namespace: "dev", Name: "kubeconfig"}, lineage.Ref{GroupVersionKind: kindSpoke.WithVersion("v1"), Name: "spoke"})
	limits := &confinement{
		environment: "dev", environments: fleet.Environments{{ObjectMeta: metav1.ObjectMeta{Name: "dev"}}}, hubNamespace: "hub", claimKinds: sets.New(claimKind),
	}

	kind := func(apiVersion, kind string) string {
		return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}}", apiVersion, kind)
	}
	configMap := func(metadata string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: " + metadata + "}}"
	}
	note := func(metadata, spec string) string {
		return fmt.Sprintf("{apiVersion: example.com/v1, kind: Note, metadata: {name: x, %s}, spec: {%s}}", metadata, spec)
	}
	sealed := func(name, metadata, template string) string {
		return fmt.Sprintf("{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: %s, %s}, spec: {template: {%s}}}", name, metadata, template)
	}
	const onlyClaims = "may apply only claims"
	for _, c := range []struct{ manifest, want string }{
		{configMap("ok"), ""},
		{note("", "writeConnectionSecretToRef: {name: mine}"), ""},
		{sealed("mine", "", "metadata: {name: mine}"), ""},
		{kind("v1", "Secret"), onlyClaims},
		{kind("v1", "Namespace"), onlyClaims},
		{kind("rbac.authorization.k8s.io/v1", "RoleBinding"), onlyClaims},
		{kind("kubernetes.crossplane.io/v1alpha2", "Object"), onlyClaims},
		{kind("apiextensions.crossplane.io/v1", "Composition"), onlyClaims},
		{kind("fleet.axle.dev/v1alpha1", "Source"), onlyClaims},
		{kind("fleet.axle.dev/v1alpha1", "Environment"), onlyClaims},
		{kind("example.com/v1", "XNote"), onlyClaims},
		{"{apiVersion: v1, kind: List, items: [" + kind("v1", "Secret") + "]}", onlyClaims},
		{configMap("x, namespace: prod"), "is not in Environment"},
		{note("namespace: prod", ""), "is not in Environment"},
		{sealed("x", "namespace: hub", ""), "is not in Environment"},
		{configMap("kube-root-ca.crt"), "whom to trust"},
		{configMap("operated"), "belongs to Pod operator"},
		{configMap("x, finalizers: [example.com/stay]"), "metadata.finalizers"},
		{note("annotations: {state.axle.dev/source: x}", ""), "the hub's own record"},
		{note("ownerReferences: [{apiVersion: v1, kind: Pod, name: p, uid: '1'}]", ""), "metadata.ownerReferences"},
		{note("", "resourceRef: {apiVersion: v1, kind: XNote, name: prod}"), "spec.resourceRef"},
		{note("", "writeConnectionSecretToRef: {name: kubeconfig}"), "ProviderConfig spoke uses Secret dev/kubeconfig"},
		{note("", "publishConnectionDetailsTo: {name: kubeconfig}"), "ProviderConfig spoke uses Secret"},
		{sealed("kubeconfig", "", ""), "ProviderConfig spoke uses Secret"},
		{sealed("hook", "", ""), "Source admin uses Secret"},
		{sealed("x", "", "metadata: {name: kubeconfig}"), "spec.template.metadata.name"},
		{sealed("x", "", "metadata: {namespace: prod}"), "spec.template.metadata.namespace"},
		{sealed("x", "", "type: kubernetes.io/service-account-token"), "spec.template.type"},
		{sealed("x", "annotations: {sealedsecrets.bitnami.com/cluster-wide: 'true'}", ""), "another Environment's secret"},
		{sealed("x", "annotations: {sealedsecrets.bitnami.com/namespace-wide: 'true'}", ""), "a copy of the credentials"},
	} {
		d := desiredOf(t, c.manifest)
		if d.id.Name == "operated" {
			d.live = itemWith(nil)
			d.live.OwnerReferences = []metav1.OwnerReference{{Kind: "Pod", Name: "operator", Controller: new(true)}}
		}
		err := limits.admits(d, credentials)
		if got := fmt.Sprint(err); (err == nil) != (c.want == "") || err != nil && (!strings.HasPrefix(got, "dev/out.yaml:") || !strings.Contains(got, c.want)) {
			t.Errorf("%s: got %s, want %q", c.manifest, got, c.want)
		}
		if err := (*confinement)(nil).admits(d, credentials); err != nil {
			t.Errorf("without a confinement: %v", err)
		}
	}
}
