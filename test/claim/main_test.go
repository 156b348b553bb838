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

// A team is one test's namespace, with a Composition of the same name. That makes a ConfigMap in the
// spoke's namespace "default", named after the claim's namespace and name.
type team struct {
	*testing.T
	name string
}

func newTeam(t *testing.T) team {
	t.Helper()
	tm := team{t, env.Hub.NewNamespace(t)}
	tm.compose("first")
	return tm
}

// compose applies the Composition, and waits for its revision.
func (tm team) compose(edition string) {
	tm.Helper()
	env.Hub.Applyf(tm, `
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %[1]s, labels: {owner: %[1]s}}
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
`, tm.name, edition, testenv.HubNamespace)
	testenv.Eventually(tm, func() error {
		for _, r := range env.Hub.List(tm, testenv.KindOf("apiextensions.crossplane.io/v1", "CompositionRevision"), "owner="+tm.name) {
			if r.Str("spec.resources[0].base.spec.forProvider.manifest.data.edition") == edition {
				return nil
			}
		}
		return fmt.Errorf("Composition %s has no revision for %s", tm.name, edition)
	})
}

// claim applies a claim. Spec holds more fields, in flow style.
func (tm team) claim(name, spec string) testenv.Ref {
	tm.Helper()
	return env.Hub.Applyf(tm, `
apiVersion: claim.test/v1
kind: Memo
metadata: {name: %s, namespace: %s}
spec: {compositionSelector: {matchLabels: {owner: %[2]s}}, %[3]s}
`, name, tm.name, spec)
}

// ready waits for the claim, and returns its composite.
func (tm team) ready(claim testenv.Ref) testenv.Ref {
	tm.Helper()
	env.Hub.WaitCondition(tm, claim, "Healthy", "True")
	return xmemo.Named(env.Hub.WaitCondition(tm, claim, "Ready", "True").Str("spec.resourceRef.name"))
}

func (tm team) delivered(claim string) testenv.Ref {
	return testenv.ConfigMap.In("default", tm.name+"-"+claim)
}

func (tm team) composites() []testenv.Resource {
	return env.Hub.List(tm, xmemo, "crossplane.io/claim-namespace="+tm.name)
}

func (tm team) waitKstatus(claim testenv.Ref, want status.Status) {
	tm.Helper()
	env.Hub.Wait(tm, claim, func(r testenv.Resource) error {
		got, err := status.Compute(r.Unstructured)
		if err != nil {
			return err
		}
		return testenv.Expect(got.Status == want, "kstatus says %s, want %s", got.Status, want)
	})
}

func spoke() *testenv.Cluster { return env.Spoke("dev") }
