package cli_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestDoctorFindsEachFaultAndSaysHowToMendIt(t *testing.T) {
	await(t, "doctor", "^OK APIs", "^OK Keys", "^OK Claims", "^OK XRDs").OK(t)

	faults := env.Hub.ApplyAll(t, `
{apiVersion: kubernetes.crossplane.io/v1alpha1, kind: ProviderConfig, metadata: {name: lost},
  spec: {credentials: {source: Secret, secretRef: {namespace: axle-system, name: absent, key: kubeconfig}}}}
---
{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: adrift}, spec: {rollout: {after: nowhere}}}
---
{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: empty}}
---
{apiVersion: bitnami.com/v1alpha1, kind: SealedSecret, metadata: {name: foreign, namespace: default}, spec: {encryptedData: {key: AAAA}}}
---
{apiVersion: platform.example.com/v1alpha1, kind: WebApp, metadata: {name: astray, namespace: default}, spec: {image: "site:1", compositionRef: {name: absent}}}
---
{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, metadata: {name: refused},
  spec: {providerConfigRef: {name: dev}, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: Not_A_Name, namespace: default}}}}}
---
{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {name: axle-hub, namespace: axle-system},
  spec: {holderIdentity: gone, renewTime: "2020-01-01T00:00:00.000000Z"}}
---
{apiVersion: apps/v1, kind: Deployment, metadata: {name: crossplane, labels: {app: crossplane}},
  spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}}`[1:])
	result := await(t, "doctor",
		"^Problem Hub", "no hub holds the Lease", "runs Crossplane.*\n.*axle takeover",
		"ProviderConfig lost is not Reachable.*absent.*\n.*To mend it, check that its Secret",
		"Environment adrift is not Ready.*nowhere.*\n.*kubectl edit environment adrift",
		"Environment empty has no spoke",
		"SealedSecret default/foreign is not Synced.*\n.*axle seal",
		"WebApp default/astray is not Synced.*absent.*\n.*axle tree webapp/astray -n default",
		"Object refused is not Synced.*Not_A_Name",
	)
	if result.Code == 0 {
		t.Error("problems were found, and the command succeeded")
	}
	for _, fault := range faults {
		env.Hub.Delete(t, fault)
	}
	await(t, "doctor", "^OK Hub", "^OK Environments", "^OK Claims", "^OK Objects", "^OK Sealed").OK(t)
}

func TestDoctorNamesAnObjectThatAnotherHubStalls(t *testing.T) {
	t.Parallel()
	s := newShelf(t, "")
	s.stock(t, "notes: [index]")
	index := testenv.ConfigMap.In(s.namespace, "index")
	// Another hub's Object of the same name would write the same mark, under the same field manager, with its own ID.
	for key, mark := range spoke().Get(t, index).GetAnnotations() {
		if strings.HasPrefix(key, "object.axle.dev/") {
			foreign := regexp.MustCompile(`hub=\S+`).ReplaceAllString(mark, "hub=other")
			spoke().Patch(t, index, fmt.Sprintf("metadata: {annotations: {%s: %q}}", key, foreign), client.FieldOwner(key))
		}
	}
	await(t, "doctor", "^Problem Objects", "Object .* is stalled by another hub: .*"+s.namespace+"/index.*\n.*`axle spoke reclaim dev`")
}

func TestDoctorInTheWrongPlace(t *testing.T) {
	t.Parallel()
	expect(t, run(t, "doctor --namespace default").Stdout, "^Problem Keys", "default has no sealing key", "no valid agent CA", "with --namespace")

	elsewhere := spoke().Command("axle", "doctor").Run(t)
	expect(t, elsewhere.Stdout, `\AProblem APIs\n.*does not serve.*\n.*--context.*\n\z`)
	for _, command := range [][]string{{"status"}, {"drift"}, {"retained"}, {"spoke", "list"}, {"tree", "shop"}} {
		expect(t, spoke().Command("axle", command...).Run(t).Stderr, "not an Axle hub")
	}

	nobody := env.WriteFile(t, "kubeconfig", testenv.Kubeconfig(t, env.Hub.ServiceAccount(t, testenv.Name(t), "[]")))
	expect(t, run(t, "doctor --kubeconfig "+nobody).OK(t), "^Warning Keys", "not checked: .*forbidden")
}
