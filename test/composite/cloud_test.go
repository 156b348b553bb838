package composite

import (
	"path/filepath"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestAWSExampleAgainstTheRealCRDs(t *testing.T) {
	s := parallelScene(t)
	crds, _ := filepath.Glob(filepath.Join(testenv.Shared(t, "compat/aws-crds"), "*.yaml"))
	env.Hub.ApplyFile(t, crds...)
	refs := env.Hub.ApplyFile(t, testenv.Shared(t, "compat/aws/cdn.yaml"))
	cdn := refs[len(refs)-1]
	only := func(kind testenv.Kind) (ref testenv.Ref) {
		testenv.Eventually(t, func() error {
			found := env.Hub.List(t, kind, "crossplane.io/composite=demo")
			if len(found) == 1 {
				ref = found[0].Ref()
			}
			return testenv.Expect(len(found) == 1, "found %v", names(found))
		})
		return ref
	}
	env.Hub.WaitCondition(t, cdn, "Synced", "True")
	distribution := only(testenv.KindOf("cloudfront.aws.crossplane.io/v1alpha1", "Distribution"))
	record := only(testenv.KindOf("route53.aws.crossplane.io/v1alpha1", "ResourceRecordSet"))

	filled := env.Hub.Patch(t, distribution, `
metadata: {annotations: {crossplane.io/external-name: E123}}
spec:
  deletionPolicy: Orphan
  forProvider:
    distributionConfig:
      httpVersion: http2
      origins: {items: [{id: site, domainName: site.example.com, originPath: /demo, connectionAttempts: 3}]}`, client.FieldOwner("provider"))
	s.provision(distribution, "{distribution: {domainName: d111.cloudfront.example}}")
	env.Hub.WaitField(t, record, "spec.forProvider.resourceRecords[0].value", "d111.cloudfront.example")
	s.provision(record, "{}")
	if got := s.settled(cdn).Str("status.backendDomainName"); got != "d111.cloudfront.example" {
		t.Errorf("the composite's status has %q", got)
	}
	if is := env.Hub.Get(t, distribution); is.GetGeneration() != filled.GetGeneration() {
		t.Errorf("the hub fought the provider:\n%s", is)
	}

	env.Hub.Patch(t, cdn, "spec: {env: live}")
	env.Hub.WaitField(t, record, "metadata.annotations[crossplane.io/external-name]", "live.example.com")
	is := env.Hub.WaitField(t, distribution, "spec.forProvider.distributionConfig.aliases.items[0]", "live.example.com")
	if is.GetAnnotations()["crossplane.io/external-name"] != "E123" || is.Str("spec.deletionPolicy") != "Orphan" ||
		is.Str("spec.forProvider.distributionConfig.httpVersion") != "http2" {
		t.Errorf("a render took the provider's fields:\n%s", is)
	}
}
