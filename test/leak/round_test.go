package leak_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/client-go/dynamic"

	"github.com/axle-hub/axle/agent"
	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/converge/clusterinfo"
	"github.com/axle-hub/axle/internal/testing/testenv"
	"github.com/axle-hub/axle/internal/trust/enrolment"
)

// A round adds a spoke and an XRD, delivers to the spoke, and removes both. All three, and the
// spoke's address, are its own, so that what it leaves behind cannot be reused by the next.
type round struct {
	name string
	// pull and agent give the spoke's mode.
	pull, agent bool
	// claim sends the delivery through the XRD, in an Environment. An API server holds up the first instance
	// of a new kind for two seconds, so the other rounds write an Object.
	claim bool
}

// run leaves the spoke's address open until suite ends, so that the hub has to close its own connections.
func (r round) run(t, suite *testing.T) {
	xrd := env.Hub.Applyf(t, definition, r.name)
	spoke := testenv.ProviderConfig.Named(r.name)
	if r.pull {
		env.Hub.Applyf(t, pullConfig, r.name)
	} else {
		_, config := env.Hub.Proxy(suite)
		env.RegisterConfig(t, r.name, config)
	}
	if r.agent {
		defer startAgent(t, r.name)()
		env.Hub.WaitCondition(t, spoke, keys.AgentConnected, "True")
	}
	env.Hub.WaitCondition(t, xrd, "Offered", "True")

	request := object
	if r.claim {
		// In an Environment the fence traces each Object to its claim, and so reads the XRD's kinds.
		env.Hub.Patch(t, spoke, "metadata: {labels: {environment: "+r.name+"}}")
		env.Hub.Applyf(t, "{apiVersion: v1, kind: Namespace, metadata: {name: %s}}", r.name)
		request = compositionAndClaim
	}
	refs := env.Hub.ApplyAll(t, fmt.Sprintf(request, r.name))
	asked := refs[len(refs)-1]
	env.Hub.WaitCondition(t, asked, keys.Healthy, "True")
	env.Hub.Delete(t, asked)
	env.Hub.WaitGone(t, asked)

	refs = append(refs[:len(refs)-1], xrd, spoke, testenv.Secret.In(testenv.HubNamespace, r.name))
	for _, ref := range refs {
		env.Hub.Delete(t, ref)
	}
	for _, ref := range refs {
		env.Hub.WaitGone(t, ref)
	}
}

// startAgent runs an agent in this process, which is quicker than a hundred programs.
func startAgent(t *testing.T, spoke string) (stop func()) {
	t.Helper()
	token, err := enrolment.IssueToken(t.Context(), env.Hub.Client, testenv.HubNamespace, spoke, time.Hour)
	if err != nil {
		t.Fatal(err)
	}
	tracker, err := clusterinfo.Track(env.Hub.Config(), "")
	if err != nil {
		t.Fatal(err)
	}
	config := tracker.Config()
	a := agent.New(agent.Config{
		Hub:       env.Axle.GatewayAddress,
		TokenFile: env.WriteFile(t, "token", token),
		Namespace: spoke,
		Client:    dynamic.NewForConfigOrDie(config),
		NewEngine: func(o converge.Options) (*converge.Engine, error) { return converge.New(config, o) },
		Describe:  tracker.Follow,
	})
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error, 1)
	go func() { ended <- a.Run(ctx) }()
	return func() {
		cancel()
		defer tracker.Close()
		if err := <-ended; err != nil {
			t.Errorf("the agent failed: %v", err)
		}
	}
}

const pullConfig = `
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: %s}
spec: {credentials: {source: Agent}}`

const definition = `
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xnotes.%[1]s.example.com}
spec:
  group: %[1]s.example.com
  names: {kind: XNote, plural: xnotes}
  claimNames: {kind: Note, plural: notes}
  versions:
  - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}`

const objectSpec = `{providerConfigRef: {name: %[1]s}, forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default, name: %[1]s}}}}`

const object = `
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata: {name: %[1]s}
spec: ` + objectSpec

const compositionAndClaim = `
---
{apiVersion: fleet.axle.dev/v1alpha1, kind: Environment, metadata: {name: %[1]s}, spec: {spokes: {matchLabels: {environment: %[1]s}}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %[1]s}
spec:
  compositeTypeRef: {apiVersion: %[1]s.example.com/v1, kind: XNote}
  resources:
  - name: note
    base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, spec: ` + objectSpec + `}
---
apiVersion: %[1]s.example.com/v1
kind: Note
metadata: {namespace: %[1]s, name: note}
spec: {}`
