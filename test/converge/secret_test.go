package converge_test

import (
	"encoding/base64"
	"strings"
	"testing"

	"github.com/axle-hub/axle/internal/converge"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

func secret(value string) string {
	return `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}, stringData: {password: ` + value + `}}`
}

func encoded(value string) string { return base64.StdEncoding.EncodeToString([]byte(value)) }

func expectNoLeak(r *rig, values ...string) {
	r.t.Helper()
	r.locked(func() {
		for _, value := range values {
			for _, form := range []string{value, encoded(value)} {
				if before, _, found := strings.Cut(r.emitted.String(), form); found {
					r.t.Errorf("%q leaked after: %s", form, before[max(0, len(before)-300):])
				}
			}
		}
	})
}

func TestASecretIsDeliveredRotatedAndRepairedUnseen(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		r.Kubectl(t, "apply", "-f", env.WriteFile(t, "secret.yaml", "---\n"+r.expand(secret("planted-zero")))).OK(t)
		ref := r.deliver("a", secret("planted-one"))
		marks := r.Get(t, ref).GetAnnotations()

		r.deliver("a", secret("planted-two"))
		r.has(ref, "data.password", encoded("planted-two"))
		equal(t, "annotations, which must not depend on the value", r.Get(t, ref).GetAnnotations(), marks)

		r.stop()
		r.set("a", secret("planted-three"))
		r.start()
		equal(t, "drift after a rotation", r.wait("a", converged).Drift, nil)
		r.has(ref, "data.password", encoded("planted-three"))

		r.Patch(t, ref, `{stringData: {password: planted-four}, metadata: {annotations: {copy: was planted-three}}}`)
		report := r.wait("a", driftAt("data.password"), converged)
		equal(t, "drift", report.Drift, []converge.Drift{{Path: "data.password", Wanted: "(redacted)", Found: "(redacted)", Manager: testenv.FieldManager}})
		r.has(ref, "data.password", encoded("planted-three"))
		equal(t, "unredacted", r.touch("a", ref).Unredacted, nil)
		expectNoLeak(r, "planted-zero", "planted-one", "planted-two", "planted-three", "planted-four")
	})
}

func TestAValueFromASecretIsHiddenInAnyKind(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		sensitive := func(path string) option { return func(d *converge.Desired) { d.Sensitive = []string{path} } }
		ref := r.deliver("a", deployment("replicas: 0", "image: web:1, env: [{name: KEY, value: planted-key}]"),
			sensitive("spec.template.spec.containers[0].env[0].value"))
		r.Kubectl(t, "-n", r.ns, "patch", "deployment/web", "--type=json", "-p",
			`[{"op": "add", "path": "/spec/template/spec/containers/0/env/0", "value": {"name": "FIRST", "value": "1"}}]`).OK(t)
		equal(t, "drift", r.touch("a", ref).Drift, nil)
		r.Kubectl(t, "-n", r.ns, "set", "env", "deployment/web", "KEY-").OK(t)
		r.wait("a", driftAt("spec.template.spec.containers[0].env[0]"), converged)

		// The server repeats a value that it refuses.
		r.set("b", `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: $NS, labels: {key: "planted \"label\""}}}`, sensitive("metadata.labels.key"))
		r.wait("b", problem(converge.ApplyRefused, "(redacted)"))
		expectNoLeak(r, "planted-key", "planted")
	})
}

func TestDetailsAndRevealedValuesAreReported(t *testing.T) {
	inEachMode(t, func(t *testing.T, r *rig) {
		other := testenv.Secret.In(r.ns, "other")
		r.deliver("a", secret("planted-own"), func(d *converge.Desired) {
			d.Reveal = true
			d.Details = []converge.Detail{
				{Target: target(testenv.Secret.In(r.ns, "s")), FieldPath: "data.password", Key: "own"},
				{Target: target(other), FieldPath: "data[tls.key]", Key: "other"},
			}
		})
		for _, value := range []string{"planted-first", "planted-second"} {
			r.Applyf(t, `{apiVersion: v1, kind: Secret, metadata: {name: other, namespace: %s}, data: {tls.key: %s}}`, r.ns, encoded(value))
			report := r.wait("a", func(r converge.Report) bool { return string(r.Details["other"]) == value })
			equal(t, "own detail", string(report.Details["own"]), "planted-own")
			equal(t, "revealed", strings.Contains(string(report.Unredacted), encoded("planted-own")), true)
		}
		expectNoLeak(r, "planted-own", "planted-first", "planted-second")
	})
}
