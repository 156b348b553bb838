package packages

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/apis/pkg/v1beta1"
	"github.com/axle-hub/axle/hub/internal/controller/packages/workload"
)

func TestAPackageChoosesNeitherItsWebhooksAddressNorItsMetadata(t *testing.T) {
	const kind = "apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration"
	got := parse[*unstructured.Unstructured](t, `{`+kind+`, metadata: {name: generated, finalizers: [f], annotations: {state.axle.dev/forged: x, note: kept}},
  webhooks: [{clientConfig: {url: "https://elsewhere.example.com", service: {name: other, path: /validate}}}]}`)
	setDesired(got, newProvider(t, "aws", "aws:v1", "commonLabels: {team: shop}"),
		&packageRuntime{Workload: workload.Workload{Package: "aws", Namespace: "hub"}, caBundle: []byte("ca")})
	equal(t, "the object", got, parse[*unstructured.Unstructured](t, `{`+kind+`,
  metadata: {name: crossplane-provider-aws, labels: {team: shop}, annotations: {state.axle.dev/package: Provider/aws, note: kept}},
  webhooks: [{clientConfig: {caBundle: Y2E=, service: {namespace: hub, name: aws, port: 9443, path: /validate}}}]}`))
}

func TestAConversionWebhookLeadsToThePackagesService(t *testing.T) {
	crd := parse[*unstructured.Unstructured](t, `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, spec: {conversion: {strategy: Webhook}}}`)
	setDesired(crd, newProvider(t, "aws", "aws:v1", ""), &packageRuntime{Workload: workload.Workload{Package: "aws"}})
	equal(t, "the Service", field.Text(crd.Object, "spec", "conversion", "webhook", "clientConfig", "service", "name"), "aws")
}

func TestWhenAnAppliedObjectNeedsAWrite(t *testing.T) {
	p := newProvider(t, "aws", "aws:v1", "")
	metadata := func(hash string) string {
		return "metadata: {namespace: hub, annotations: {" + p.appliedAnnotation() + ": '" + hash + "'}}"
	}
	desired := parse[*unstructured.Unstructured](t, `{apiVersion: v1, kind: Service, `+metadata("new")+`, spec: {ports: [{port: 1}]}}`)
	for name, c := range map[string]struct {
		live    client.Object
		current bool
		err     string
	}{
		"with additions":         {live: parse[*corev1.Service](t, `{`+metadata("new")+`, spec: {type: ClusterIP, ports: [{port: 2}, {port: 1}]}}`), current: true},
		"edited":                 {live: parse[*corev1.Service](t, `{`+metadata("new")+`, spec: {ports: [{port: 2}]}}`)},
		"someone else's":         {live: parse[*corev1.Service](t, `{`+metadata("")+`}`), err: "it exists, and does not belong to Provider aws"},
		"an edited account":      {live: parse[*corev1.ServiceAccount](t, `{`+metadata("new")+`}`), current: true},
		"someone else's account": {live: parse[*corev1.ServiceAccount](t, `{`+metadata("")+`}`)},
	} {
		current, err := isCurrent(p, desired, c.live)
		equal(t, name, []any{current, message(err)}, []any{c.current, c.err})
	}
}

func TestImageConfigsRewriteByTheLongestPrefix(t *testing.T) {
	resolver := imageResolver{defaultRegistry: "default.example.com", configs: parse[[]v1beta1.ImageConfig](t, `[
  {spec: {matchImages: [{prefix: a.example.com/}], rewriteImage: {prefix: short.example.com/}}},
  {spec: {matchImages: [{prefix: a.example.com/team/}, {prefix: default.example.com/team/}], rewriteImage: {prefix: long.example.com/}}}]`)}
	for image, want := range map[string]string{
		"a.example.com/app:v1":      "short.example.com/app:v1",
		"a.example.com/team/app:v1": "long.example.com/app:v1",
		"b.example.com/app:v1":      "b.example.com/app:v1",
		"other/app:v1":              "default.example.com/other/app:v1",
		"team/app:v1":               "long.example.com/app:v1",
	} {
		equal(t, image, resolver.resolve(image), want)
	}
}
