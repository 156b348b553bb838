package deletion_test

import (
	"strings"
	"testing"

	"github.com/axle-hub/axle/apis/keys"
	"github.com/axle-hub/axle/internal/composition/xr"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func TestWhatLeavesGoesOnceTheRestIsHealthy(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.deliverBox(web("one"), item("dropped", configMap("dropped", "")), item("settings", configMap("settings-1", "")))
		same := recordUIDs(r, r.configMap("dropped"), r.configMap("settings-1"))
		claim := r.applyBox("box", web("broken"), item("settings", configMap("settings-2", "")))
		env.Hub.WaitCondition(r, claim, "Healthy", "False", "ConfigMap "+r.ns+"/web")
		cluster.WaitExists(r, r.configMap("settings-2"))
		same()

		r.deliverBox(web("two"), item("settings", configMap("settings-2", "")))
		cluster.WaitGone(r, r.configMap("dropped"))
		cluster.WaitGone(r, r.configMap("settings-1"))
	})
}

func TestAnUndoFindsWhatLeftInPlace(t *testing.T) {
	inEachMode(t, "rollout: {deadline: 5s}", func(r rig) {
		r.deliverBox(web("one"), item("dropped", configMap("dropped", "")), item("data", volume("data", "")), item("settings", configMap("settings-1", "")))
		same := recordUIDs(r, r.configMap("dropped"), r.volume("data"), r.configMap("settings-1"))
		claim := r.applyBox("box", web("broken"), item("settings", configMap("settings-2", "")))
		waitPhase(r, claim, "Undone")
		cluster.WaitField(r, r.configMap("web"), "data.version", "one")
		r.waitPruned(4)
		equal(r, "existence of what the trial made", cluster.Exists(r, r.configMap("settings-2")), false)
		r.waitRetained()
		same()
	})
}

func TestNothingIsPrunedUntilEveryWaveIsHealthy(t *testing.T) {
	t.Parallel()
	r := newRig(t, push, "")
	r.applyEnvironment("rollout: {}", spokes...)
	check := func(lastSpoke string) string {
		return itemIf("object.data.spoke != '"+lastSpoke+"'", "check", configMap("check-$SPOKE", "spoke: $SPOKE"))
	}
	r.deliverBox(check("none"), item("old", configMap("old-$SPOKE", "")))
	same := recordUIDs(r, r.configMap("old-pull"), r.configMap("old-push"), r.configMap("old-watched"))
	claim := r.applyBox("box", check(watched))
	env.Hub.WaitCondition(r, claim, "Healthy", "False", "check-watched")
	same()
	r.deliverBox(check("none"))
	r.waitPruned(len(spokes))
}

func TestTheWaitForHealthEndsAtTheDeadline(t *testing.T) {
	inEachMode(t, "rollout: {deadline: 3s}", func(r rig) {
		// The trouble is the spoke's, so a copy that goes back to its last good state stays unhealthy.
		ailing := itemIf("!has(object.data.trouble)", "web", configMap("web", "version: one"))
		claim := r.deliverBox(ailing)
		cluster.Patch(r, r.configMap("web"), "data: {trouble: lasting}")
		env.Hub.WaitCondition(r, claim, "Healthy", "False")
		r.applyBox("box", ailing, item("tried", configMap("tried", "")))
		waitPhase(r, claim, "Undone")
		r.waitPruned(1)
		equal(r, "existence", cluster.Exists(r, r.configMap("tried")), false)
	})
}

func TestAnUndoRunsNoJobAgain(t *testing.T) {
	job := func(entry, name, version string, more ...string) string {
		return itemIf("has(object.status.succeeded)", entry, `{apiVersion: batch/v1, kind: Job, metadata: {namespace: $NS, name: `+name+`},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: c, image: "migrate:`+version+`"}]}}}}`, more...)
	}
	version := func(v string) []string {
		return []string{web(v), job("by-name", "by-name-"+v, v), job("by-entry-"+v, "by-entry-"+v, v), job("in-place", "in-place", v, "updatePolicy: Recreate")}
	}
	inEachMode(t, "rollout: {}", func(r rig) {
		r.deliverBox(version("one")...)
		claim := r.deliverBox(version("two")...)
		waitPhase(r, claim, "Complete")
		r.waitPruned(4)
		same := recordUIDs(r, testenv.Job.In(r.ns, "in-place"))

		env.Run(r, "rollout", "undo", "box."+group+"/box", "-n", r.ns).OK(r)
		cluster.WaitField(r, r.configMap("web"), "data.version", "one")
		cluster.WaitGone(r, testenv.Job.In(r.ns, "by-name-two"))
		cluster.WaitGone(r, testenv.Job.In(r.ns, "by-entry-two"))
		waitHealthy(r, claim)
		equal(r, "the UIDs of the first Jobs", uid(testenv.Job.In(r.ns, "by-name-one"))+uid(testenv.Job.In(r.ns, "by-entry-one")), "")
		same()
	})
}

func TestARenderThatTurnsEmptyIsHeldUntilItIsConfirmed(t *testing.T) {
	inEachMode(t, "", func(r rig) {
		r.deliverBox()
		r.deliverBox(web("one"), item("data", volume("data", "")))
		same := recordUIDs(r, r.configMap("web"), r.volume("data"))
		claim := r.applyBox("box")
		env.Hub.WaitCondition(r, claim, "Healthy", "False", keys.ReasonEmptyRender, "axle rollout confirm box -n "+r.ns)
		same()

		env.Hub.Patch(r, claim, "metadata: {annotations: {"+keys.AnnotationConfirmedEmpty+": '"+xr.EmptyRenderID(r.composites()[0].Unstructured)+"'}}")
		waitHealthy(r, claim)
		cluster.WaitGone(r, r.configMap("web"))
		r.waitRetained("PersistentVolumeClaim LeftRender")
	})
}

func TestFieldsWithoutEffectSaySo(t *testing.T) {
	t.Parallel()
	r := newRig(t, push, "")
	const publish = "publishConnectionDetailsTo: {name: vault}"
	claim := r.onHub(`{apiVersion: $GROUP/v1, kind: Box, metadata: {namespace: $NS, name: box}, spec: {` + publish + `}}`)
	composite := r.onHub(`{apiVersion: $GROUP/v1, kind: XBox, metadata: {name: $NS}, spec: {fleet: {spoke: push}, ` + publish + `}}`)
	object := r.applyObject("o", "", configMap("c", ""), publish)
	for _, ref := range []testenv.Ref{claim, composite, object} {
		env.Hub.WaitCondition(r, ref, keys.UnsupportedFields, "True", "spec.publishConnectionDetailsTo")
		env.Hub.Patch(r, ref, "spec: {publishConnectionDetailsTo: null}")
		env.Hub.Wait(r, ref, func(got testenv.Resource) error {
			return testenv.Expect(!strings.Contains(got.Str("status.conditions"), keys.UnsupportedFields), "the condition stays")
		})
	}
}
