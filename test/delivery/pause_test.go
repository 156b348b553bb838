package delivery_test

import (
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

const (
	pausing  = `metadata: {annotations: {crossplane.io/paused: "true"}}`
	resuming = `metadata: {annotations: {crossplane.io/paused: null}}`
	webImage = "spec.template.spec.containers[0].image"
)

// app makes a claim, and returns it with its Object.
func (r rig) app() (testenv.Ref, object) {
	r.Helper()
	claim := r.onHub(`{apiVersion: delivery.test/v1, kind: App, metadata: {name: a, namespace: $NS}, spec: {spoke: ` + r.name + `, image: "web:1"}}`)
	env.Hub.WaitCondition(r, claim, keys.Ready, "True")
	return claim, object{env.Hub.List(r, testenv.Object, keys.LabelClaimNamespace+"="+r.ns)[0].Ref(), testenv.Deployment.In(r.ns, "web"), r.T}
}

// keepsAFix edits the image by hand, and checks it once the spoke's engine has judged a later edit.
func (r rig) keepsAFix(web, witness object, image string) {
	r.Helper()
	cluster.Patch(r, web.resource, `spec: {template: {spec: {containers: [{name: web, image: "`+image+`"}]}}}`)
	cluster.Patch(r, witness.resource, "data: {a: edited}")
	cluster.WaitField(r, witness.resource, "data.a", "one")
	witness.touch()
	web.expectField(webImage, image)
}

func TestAPausedClaimKeepsAFixByHand(t *testing.T) {
	inEachMode(t, func(r rig) {
		claim, web := r.app()
		env.Hub.Patch(r, claim, pausing)
		web.waitCondition(keys.Synced, "False", keys.ReasonReconcilePaused, "App "+r.ns+"/a")
		env.Hub.WaitCondition(r, claim, keys.Healthy, "Unknown", keys.ReasonReconcilePaused)
		r.keepsAFix(web, r.deliver("witness", configMap("witness", "a: one")), "web:fix")

		env.Hub.Patch(r, claim, resuming)
		cluster.WaitField(r, web.resource, webImage, "web:1")
		env.Hub.WaitCondition(r, claim, keys.Healthy, "True")
	})
}

func TestAPullAgentThatMissedAPauseLearnsOfItAndKeepsItThroughARestart(t *testing.T) {
	t.Parallel()
	r := newRig(t, newSpoke(t, testenv.Name(t), pull))
	claim, web := r.app()
	r.agent.Stop(t)
	env.Hub.Patch(t, claim, pausing)
	web.waitCondition(keys.Synced, "False", keys.ReasonReconcilePaused)
	r.agent.Start(t)
	witness := r.deliver("witness", configMap("witness", "a: one"))
	r.keepsAFix(web, witness, "web:fix")

	r.agent.Restart(t)
	r.keepsAFix(web, witness, "web:second-fix")
	env.Hub.Patch(t, claim, resuming)
	cluster.WaitField(t, web.resource, webImage, "web:1")
}
