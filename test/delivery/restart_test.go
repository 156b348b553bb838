package delivery_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

const restartCount = "spec.template.metadata.annotations[" + keys.AnnotationRestartCount + "]"

// restarting is a Deployment that has opted in to restarts, and uses the Secret s.
func restarting(replicas string) string {
	return strings.Replace(deployment("replicas: "+replicas, "image: web:1, envFrom: [{secretRef: {name: s}}]"),
		"namespace: $NS", `namespace: $NS, annotations: {`+keys.AnnotationRestartOnChange+`: "true"}`, 1)
}

func TestARotatedSecretRestartsItsWorkloadOnce(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.onHub(secret("source", planted+"-one"))
		s := r.deliver("secret", `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}}`, fromSecret("source", "data.password"))
		web := r.deliver("web", restarting("1"))
		web.waitCondition(keys.Healthy, "True")

		r.onHub(secret("source", planted+"-two"))
		cluster.WaitField(r, web.resource, restartCount, 1)
		s.expectField("data.password", encoded(planted+"-two"))
		web.waitMirror(restartCount, 1)
		healthy := web.waitCondition(keys.Healthy, "True")
		equal(r, "the revision that is healthy", healthy.Str("status.atProvider.manifest.metadata.annotations[deployment.kubernetes.io/revision]"), "2")
		equal(r, "drift", healthy.Str("status.drift"), "")
		web.waitConverged()
		web.expectField(restartCount, 1)
	})
}

func TestAPullAgentRestartsAWorkloadWhileTheHubIsAway(t *testing.T) {
	t.Parallel()
	r := newRig(t, newSpoke(t, testenv.Name(t), pull))
	r.onSpoke(secret("s", planted+"-one"))
	web := r.deliver("web", restarting("0"))

	r.gateway.Cut()
	r.onSpoke(secret("s", planted+"-two"))
	cluster.WaitField(r, web.resource, restartCount, 1)
	r.gateway.Heal()
	web.waitMirror(restartCount, 1)
	web.waitCondition(keys.Healthy, "True")
	web.expectField(restartCount, 1)
}
