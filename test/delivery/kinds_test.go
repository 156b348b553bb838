package delivery_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/axle-hub/axle/apis/keys"
)

func volumeClaim(name, class string) string {
	return `{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: ` + name + `, namespace: $NS},
  spec: {storageClassName: ` + class + `, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}`
}

func storageClass(name, binding string) string {
	return `{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: ` + name + `}, provisioner: example.org/none, volumeBindingMode: ` + binding + `}`
}

func TestHealthIsTrueWhereKstatusErrs(t *testing.T) {
	inEachMode(t, func(r rig) {
		r.onSpoke(storageClass("$NS-late", "WaitForFirstConsumer"))
		r.onSpoke(storageClass("$NS-now", "Immediate"))
		set := r.apply("set", workload("StatefulSet", "replicas: 1, updateStrategy: {type: OnDelete}", "image: web:broken"))
		late, now := r.apply("late", volumeClaim("late", "$NS-late")), r.apply("now", volumeClaim("now", "$NS-now"))
		job := r.apply("job", strings.Replace(expiringJob("job:1"), "ttlSecondsAfterFinished: 0", "suspend: true", 1))
		balancer := r.apply("balancer", `{apiVersion: v1, kind: Service, metadata: {name: edge, namespace: $NS}, spec: {type: LoadBalancer, ports: [{port: 80}]}}`)
		canary := r.deliver("canary", widget(widgetV1, "w", "size: 1"))

		cluster.PatchStatus(r, canary.resource, `status: {observedGeneration: "1", phase: Degraded, message: the analysis failed}`)
		late.waitCondition(keys.Healthy, "True")
		cluster.Patch(r, late.resource, `metadata: {annotations: {volume.kubernetes.io/selected-node: node}}`)
		r.onSpoke(fmt.Sprintf(`{apiVersion: v1, kind: Event, metadata: {name: late, namespace: $NS}, type: Warning, reason: ProvisioningFailed, message: out of disks,
  lastTimestamp: %q, involvedObject: {kind: PersistentVolumeClaim, namespace: $NS, name: late, uid: %s}}`, time.Now().UTC().Format(time.RFC3339), late.uid()))
		balancer.waitCondition(keys.Healthy, "False", "has no address")
		cluster.PatchStatus(r, balancer.resource, `status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}`)
		canary.waitCondition(keys.Healthy, "False", "Degraded", "the analysis failed")
		cluster.PatchStatus(r, canary.resource, `status: {phase: Healthy, message: null}`)

		job.waitCondition(keys.Healthy, "True")
		balancer.waitCondition(keys.Healthy, "True")
		canary.waitCondition(keys.Healthy, "True")
		late.waitCondition(keys.Healthy, "False", "not Bound", "ProvisioningFailed: out of disks")
		now.waitCondition(keys.Healthy, "False", "not Bound")
		set.waitCondition(keys.Healthy, "False", "Degraded", "web:broken")
	})
}

func TestAManifestThatNoCRDCanHelpSaysSo(t *testing.T) {
	inEachMode(t, func(r rig) {
		cases := map[object][]string{
			r.apply("list", `{apiVersion: v1, kind: List, metadata: {name: l}, items: [`+configMap("c", "")+`]}`):     {"InvalidSpec", "give each item an Object of its own"},
			r.apply("old", `{apiVersion: policy/v1beta1, kind: PodDisruptionBudget, metadata: {name: b}}`):            {"NotServed", "but in policy/v1"},
			r.apply("namespace", `{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: Not_A_Name-$NS}}`): {"InvalidSpec", "metadata.namespace"},
		}
		for o, words := range cases {
			o.waitCondition(keys.Synced, "False", words...)
			o.waitCondition(keys.Healthy, "False", "Degraded")
		}
		for o := range cases {
			o.remove()
		}
	})
}
