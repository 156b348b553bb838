// Package claim_test checks claims on a hub that has no Environments.
package claim_test

import (
	"fmt"
	"testing"

	"github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

var (
	env   testenv.Env
	memo  = testenv.KindOf("claim.test/v1", "Memo")
	xmemo = testenv.KindOf("claim.test/v1", "XMemo")
)

func TestMain(m *testing.M) {
	env.Main(m, testenv.Options{Spokes: []string{"dev"}, Setup: func(t testenv.TB) {
		env.Register(t, "default", env.Spoke("dev"))
		xrd := env.Hub.ApplyFile(t, "testdata/definition.yaml")[0]
		env.Hub.WaitCondition(t, xrd, "Offered", "True")
	}})
}

// A desk is one test's namespace, with a Composition of the same name. That makes a ConfigMap in the
// spoke's namespace "default", named after the claim's namespace and name.
type desk struct {
	*testing.T
	name string
}

func newDesk(t *testing.T) desk {
	t.Helper()
	d := desk{t, env.Hub.NewNamespace(t)}
	d.compose("first")
	return d
}

// compose applies the Composition, and waits for its revision.
func (d desk) compose(edition string) {
	d.Helper()
	env.Hub.Applyf(d, `
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %[1]s, labels: {desk: %[1]s}}
spec:
  compositeTypeRef: {apiVersion: claim.test/v1, kind: XMemo}
  writeConnectionSecretsToNamespace: %[3]s
  resources:
    - name: memo
      base:
        apiVersion: kubernetes.crossplane.io/v1alpha2
        kind: Object
        spec:
          forProvider:
            manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default}, data: {edition: %[2]s}}
      connectionDetails:
        - {name: text, type: FromFieldPath, fromFieldPath: status.atProvider.manifest.data.text}
      patches:
        - fromFieldPath: spec.claimRef.name
          toFieldPath: spec.forProvider.manifest.metadata.name
          transforms: [{type: string, string: {type: Format, fmt: "%[1]s-%%s"}}]
        - {fromFieldPath: spec.namespace, toFieldPath: spec.forProvider.manifest.metadata.namespace}
        - {fromFieldPath: spec.text, toFieldPath: spec.forProvider.manifest.data.text}
        - {fromFieldPath: spec.options.colour, toFieldPath: spec.forProvider.manifest.data.colour}
        - {fromFieldPath: spec.options.drift, toFieldPath: spec.drift.policy}
        - fromFieldPath: spec.options.size
          toFieldPath: spec.forProvider.manifest.data.size
          transforms: [{type: map, map: {small: "1"}}]
        - {type: ToCompositeFieldPath, fromFieldPath: status.atProvider.manifest.data.text, toFieldPath: status.delivered}
`, d.name, edition, testenv.HubNamespace)
	testenv.Eventually(d, func() error {
		for _, r := range env.Hub.List(d, testenv.KindOf("apiextensions.crossplane.io/v1", "CompositionRevision"), "desk="+d.name) {
			if r.Str("spec.resources[0].base.spec.forProvider.manifest.data.edition") == edition {
				return nil
			}
		}
		return fmt.Errorf("Composition %s has no revision for %s", d.name, edition)
	})
}

// claim applies a claim. Spec holds more fields, in flow style.
func (d desk) claim(name, spec string) testenv.Ref {
	d.Helper()
	return env.Hub.Applyf(d, `
apiVersion: claim.test/v1
kind: Memo
metadata: {name: %s, namespace: %s}
spec: {compositionSelector: {matchLabels: {desk: %[2]s}}, %[3]s}
`, name, d.name, spec)
}

// ready waits for the claim, and returns its composite.
func (d desk) ready(claim testenv.Ref) testenv.Ref {
	d.Helper()
	env.Hub.WaitCondition(d, claim, "Healthy", "True")
	return xmemo.Named(env.Hub.WaitCondition(d, claim, "Ready", "True").Str("spec.resourceRef.name"))
}

func (d desk) delivered(claim string) testenv.Ref {
	return testenv.ConfigMap.In("default", d.name+"-"+claim)
}

func (d desk) composites() []testenv.Resource {
	return env.Hub.List(d, xmemo, "crossplane.io/claim-namespace="+d.name)
}

func (d desk) waitKstatus(claim testenv.Ref, want status.Status) {
	d.Helper()
	env.Hub.Wait(d, claim, func(r testenv.Resource) error {
		got, err := status.Compute(r.Unstructured)
		if err != nil {
			return err
		}
		return testenv.Expect(got.Status == want, "kstatus says %s, want %s", got.Status, want)
	})
}

func spoke() *testenv.Cluster { return env.Spoke("dev") }
