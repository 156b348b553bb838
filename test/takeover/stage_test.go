package takeover_test

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	corev1 "k8s.io/api/core/v1"
	extv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/client"

	xv1 "github.com/axle-hub/axle/apis/apiextensions/v1"
	"github.com/axle-hub/axle/apis/crds"
	"github.com/axle-hub/axle/internal/composition/xcrd"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

const crossplaneNamespace = "crossplane-system"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// stageCrossplane gives the hub's cluster what a running Crossplane has, with the traps armed. Its own
// CRDs are stood in for by Axle's.
func stageCrossplane(t *testing.T) {
	hub := env.Hub
	must(0, extv1.AddToScheme(hub.Client.Scheme()))
	for _, crd := range must(crds.All()) {
		if strings.HasSuffix(crd.Spec.Group, "crossplane.io") {
			must(0, hub.Client.Create(t.Context(), crd))
		}
	}
	hub.Apply(t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: providerconfigusages.kubernetes.crossplane.io},
  spec: {group: kubernetes.crossplane.io, scope: Cluster, names: {kind: ProviderConfigUsage, plural: providerconfigusages},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
	hub.Applyf(t, `{apiVersion: v1, kind: Namespace, metadata: {name: dev}}
---
{apiVersion: v1, kind: Secret, metadata: {name: dev-kubeconfig}, stringData: {kubeconfig: %q}}`, testenv.Kubeconfig(t, env.Spoke("dev").Config()))

	images := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	t.Cleanup(images.Close)
	host, dir := images.Listener.Addr().String(), t.TempDir()
	file := filepath.Join(dir, "disk.xpkg")
	testenv.Run(t, "package", "build", testenv.Path("test/takeover/testdata/provider-disk"), "--output", file).OK(t)
	must(0, os.WriteFile(filepath.Join(dir, "config.json"), []byte("{}"), 0o600))
	testenv.Command{Program: "axle", Args: []string{"package", "push", file, host + "/provider-disk:v1.0.0"}, Env: []string{"DOCKER_CONFIG=" + dir}}.Run(t).OK(t)

	load(t, hub, "testdata/crossplane.yaml", "REGISTRY", host)
	stageCertificates(t)
	load(t, hub, "testdata/hub.yaml")
	load(t, env.Spoke("dev"), "testdata/spoke.yaml")
}

// armWebhooks adds webhooks that nothing answers, as nothing will once Crossplane is gone.
func armWebhooks(t *testing.T) {
	var objects extv1.CustomResourceDefinition
	env.Hub.Get(t, objectsCRD).Decode(t, &objects)
	for _, version := range objects.Spec.Versions {
		if version.Storage {
			delete(version.Schema.OpenAPIV3Schema.Properties["spec"].Properties, "managementPolicy")
		}
	}
	objects.Spec.Conversion = &extv1.CustomResourceConversion{Strategy: extv1.WebhookConverter, Webhook: &extv1.WebhookConversion{
		ConversionReviewVersions: []string{"v1"},
		ClientConfig:             &extv1.WebhookClientConfig{URL: new("https://" + testenv.Address(t) + "/convert")},
	}}
	objects.OwnerReferences = ownedBy(env.Hub.Get(t, testenv.KindOf("pkg.crossplane.io/v1", "ProviderRevision").Named("kubernetes-0123456789ab")))
	must(0, env.Hub.Client.Update(t.Context(), &objects))

	env.Hub.Applyf(t, `{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: crossplane-no-usages},
  webhooks: [{name: nousages.apiextensions.crossplane.io, admissionReviewVersions: [v1], sideEffects: None,
    clientConfig: {service: {namespace: %s, name: crossplane-webhooks}}}]}`, crossplaneNamespace)
}

func ownedBy(owner testenv.Resource) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(owner, owner.GroupVersionKind())}
}

// stageCertificates makes an RSA CA, as Crossplane's is, and the provider's certificate.
func stageCertificates(t *testing.T) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	ca := must(cert.NewSelfSignedCACert(cert.Config{CommonName: "Crossplane"}, key))
	leaf := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{
		DNSNames:  []string{"disk", "disk." + crossplaneNamespace, "disk." + crossplaneNamespace + ".svc"},
		NotBefore: ca.NotBefore, NotAfter: ca.NotAfter, ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}, ca, key.Public(), key))
	encode := func(kind string, der []byte) []byte { return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}) }
	keyPEM, caPEM := encode("RSA PRIVATE KEY", x509.MarshalPKCS1PrivateKey(key)), encode("CERTIFICATE", ca.Raw)
	for name, data := range map[string]map[string][]byte{
		"crossplane-root-ca": {"tls.crt": caPEM, "tls.key": keyPEM},
		"disk-tls-server":    {"tls.crt": encode("CERTIFICATE", leaf), "tls.key": keyPEM, "ca.crt": caPEM},
	} {
		must(0, env.Hub.Client.Create(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: crossplaneNamespace, Name: name}, Data: data}))
	}
}

// load creates a dump's resources, with their status, owners and field managers. replace holds pairs of old and new text.
func load(t *testing.T, into *testenv.Cluster, file string, replace ...string) {
	t.Helper()
	dump := string(must(os.ReadFile(file)))
	replace = append(replace, "apiextensions.crossplane.io/v2", "apiextensions.crossplane.io/v1")
	for _, dumped := range testenv.Parse(t, dump) {
		wanted := &unstructured.Unstructured{}
		must(0, wanted.UnmarshalJSON([]byte(strings.NewReplacer(replace...).Replace(string(must(dumped.MarshalJSON()))))))
		u := wanted.DeepCopy()
		u.SetUID("")
		u.SetResourceVersion("")
		testenv.Eventually(t, func() error { return into.Client.Create(t.Context(), u, client.FieldOwner("crossplane")) })
		if dumped.GetUID() != "" {
			replace = append(replace, string(dumped.GetUID()), string(u.GetUID()))
		}

		ref := testenv.Resource{Unstructured: u}.Ref()
		if status := wanted.Object["status"]; status != nil && ref.Kind != testenv.CRD {
			into.PatchStatus(t, ref, asJSON(map[string]any{"status": status}))
		}
		if fields := wanted.GetManagedFields(); len(fields) > 0 {
			into.Patch(t, ref, asJSON(map[string]any{"metadata": map[string]any{"managedFields": fields}}))
		}
		if ref.Kind == testenv.XRD && !strings.Contains(dump, "kind: CustomResourceDefinition") {
			generateCRDs(t, into.Get(t, ref))
		}
	}
}

func generateCRDs(t *testing.T, definition testenv.Resource) {
	var xrd xv1.CompositeResourceDefinition
	definition.Decode(t, &xrd)
	for _, crd := range []*extv1.CustomResourceDefinition{must(xcrd.ForComposite(&xrd)), must(xcrd.ForClaim(&xrd))} {
		crd.ObjectMeta = metav1.ObjectMeta{Name: crd.Name, OwnerReferences: ownedBy(definition)}
		must(0, env.Hub.Client.Create(t.Context(), crd, client.FieldOwner("crossplane")))
	}
}

func asJSON(value any) string { return string(must(json.Marshal(value))) }
