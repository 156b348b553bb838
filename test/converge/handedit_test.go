package converge_test

import (
	"cmp"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/axle-hub/axle/apis/field"
	"github.com/axle-hub/axle/internal/testing/testenv"
)

// A choice is a set of valid ways to fill some fields of the map at a path. Manifests and hand edits
// each take one.
type choice struct {
	at   string
	ways []string
}

// An editable kind has a manifest without choices, and a field that no manifest sets and that is in nobody's way.
type editable struct {
	base, bystander string
	choices         []choice
}

func podChoices(pod string) []choice {
	container := pod + ".containers[0]"
	return []choice{
		{container, []string{`{image: "web:1"}`, `{image: "web:2", args: [a, b]}`, `{image: "web:3", args: [b]}`}},
		{container, []string{
			`{}`, `{env: [{name: A, value: a}, {name: B, value: b}]}`, `{env: [{name: B, value: c}]}`,
			`{env: [{name: B, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: A, valueFrom: {secretKeyRef: {name: s, key: k}}}]}`,
			`{env: [{name: A, valueFrom: {configMapKeyRef: {name: c, key: k}}}]}`,
		}},
		{container, []string{
			`{}`, `{ports: [{name: http, containerPort: 80}]}`, `{ports: [{name: http, containerPort: 8080}, {name: dns, containerPort: 53, protocol: UDP}]}`,
			`{ports: [{name: dns, containerPort: 53}, {name: admin, containerPort: 80}]}`,
		}},
		{container, []string{
			`{}`, `{livenessProbe: {httpGet: {path: /, port: 80}}}`, `{livenessProbe: {exec: {command: [ok]}, timeoutSeconds: 5}}`,
			`{livenessProbe: {tcpSocket: {port: 80}}, lifecycle: {preStop: {exec: {command: [bye]}}}}`,
			`{livenessProbe: {grpc: {port: 80}}, lifecycle: {preStop: {sleep: {seconds: 1}}}}`,
		}},
		{container, []string{
			`{}`, `{resources: {requests: {cpu: "2"}}}`, `{resources: {limits: {cpu: "1", memory: 1Gi}}}`, `{resources: {requests: {memory: 2Gi}, limits: {cpu: "4"}}}`,
		}},
		{container, []string{`{}`, `{securityContext: {privileged: true}}`, `{securityContext: {allowPrivilegeEscalation: false}}`}},
		{pod, []string{
			`{}`, `{volumes: [{name: v, emptyDir: {}}], "containers[0].volumeMounts": [{name: v, mountPath: /a}]}`,
			`{volumes: [{name: v, configMap: {name: c}}], "containers[0].volumeMounts": [{name: v, mountPath: /b}]}`,
			`{volumes: [{name: w, secret: {secretName: s}}, {name: v, hostPath: {path: /tmp}}], "containers[0].volumeMounts": [{name: w, mountPath: /a}]}`,
			`{volumes: [{name: v, secret: {secretName: s}}], initContainers: [{name: init, image: i, volumeMounts: [{name: v, mountPath: /a}]}]}`,
		}},
		{pod, []string{`{}`, `{dnsPolicy: None, dnsConfig: {nameservers: [192.0.2.1]}}`, `{dnsPolicy: Default, nodeSelector: {a: b}}`, `{hostPID: true}`, `{shareProcessNamespace: true}`}},
	}
}

func editableWorkload(kind, spec string, more ...choice) editable {
	base := strings.Replace(workload(kind, spec, "image: web"), "name: web, namespace", "name: x, namespace", 1)
	return editable{base, "spec.template.spec.subdomain", append(podChoices("spec.template.spec"), more...)}
}

func editableKind(apiVersion, kind, fields string, choices ...choice) editable {
	return editable{fmt.Sprintf(`{apiVersion: %s, kind: %s, metadata: {name: x, namespace: $NS}, %s}`, apiVersion, kind, fields), "metadata.annotations.bystander", choices}
}

var editables = map[string]editable{
	"Deployment": editableWorkload("Deployment", "replicas: 0", choice{"spec", []string{
		`{}`, `{strategy: {type: Recreate}}`, `{strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 0}}}`, `{strategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 0}}}`,
	}}, choice{"spec", []string{`{}`, `{minReadySeconds: 100}`, `{progressDeadlineSeconds: 50}`}}),
	"StatefulSet": editableWorkload("StatefulSet", "replicas: 0, serviceName: x", choice{"spec", []string{
		`{}`, `{updateStrategy: {type: OnDelete}}`, `{updateStrategy: {type: RollingUpdate, rollingUpdate: {partition: 1}}}`,
	}}),
	"DaemonSet": editableWorkload("DaemonSet", "", choice{"spec", []string{
		`{}`, `{updateStrategy: {type: OnDelete}}`, `{updateStrategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}`,
		`{updateStrategy: {type: RollingUpdate, rollingUpdate: {maxUnavailable: 2}}}`,
	}}),
	"CronJob": editableKind("batch/v1", "CronJob",
		`spec: {suspend: true, schedule: "0 0 1 1 *", jobTemplate: {spec: {template: {spec: {restartPolicy: Never, containers: [{name: web, image: web}]}}}}}`,
		append(podChoices("spec.jobTemplate.spec.template.spec"), choice{"spec.jobTemplate.spec", []string{
			`{}`, `{completionMode: Indexed, completions: 2, backoffLimitPerIndex: 1}`, `{completionMode: NonIndexed}`,
		}})...),
	"Service": editableKind("v1", "Service", `spec: {}`,
		choice{"spec", []string{
			`{ports: [{port: 80}]}`, `{ports: [{port: 81}]}`, `{ports: [{name: http, port: 80}]}`, `{ports: [{name: http, port: 8080, targetPort: 80}]}`,
			`{ports: [{name: http, port: 443}, {name: dns, port: 53, protocol: UDP}]}`, `{ports: [{name: dns, port: 80}, {name: http, port: 53}]}`,
		}},
		choice{"spec", []string{
			`{}`, `{type: ClusterIP}`, `{type: NodePort, externalTrafficPolicy: Local}`, `{type: LoadBalancer, externalTrafficPolicy: Local}`,
			`{type: LoadBalancer, loadBalancerSourceRanges: [192.0.2.0/24], allocateLoadBalancerNodePorts: false}`, `{type: ExternalName, externalName: example.org}`,
		}},
		choice{"spec", []string{`{}`, `{selector: {app: a}, sessionAffinity: None}`, `{selector: {app: b}, sessionAffinity: ClientIP}`}}),
	"ConfigMap": editableKind("v1", "ConfigMap", ``, choice{"", []string{
		`{data: {a: "1.10", b: x}}`, `{data: {a: "1.1"}, binaryData: {b: eA==}}`, `{binaryData: {a: eA==}}`,
	}}),
	"Secret":         editableKind("v1", "Secret", ``, choice{"", []string{`{data: {a: YWFhYWFh, b: YmJiYmJi}}`, `{data: {a: Y2NjY2Nj}}`, `{data: {c: ZGRkZGRk}}`}}),
	"ServiceAccount": editableKind("v1", "ServiceAccount", ``, choice{"", []string{`{}`, `{imagePullSecrets: [{name: a}]}`, `{imagePullSecrets: [{name: b}, {name: a}], secrets: [{name: c}]}`}}),
	"Ingress": editableKind("networking.k8s.io/v1", "Ingress", `spec: {}`, choice{"spec", []string{
		`{defaultBackend: {service: {name: a, port: {number: 80}}}}`, `{defaultBackend: {service: {name: a, port: {name: http}}}}`,
		`{defaultBackend: {resource: {apiGroup: example.org, kind: Bucket, name: b}}}`,
		`{rules: [{host: a.example.org, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: a, port: {number: 80}}}}]}}]}`,
	}}),
	"PodDisruptionBudget": editableKind("policy/v1", "PodDisruptionBudget", `spec: {selector: {matchLabels: {app: none}}}`,
		choice{"spec", []string{`{minAvailable: 1}`, `{maxUnavailable: 1}`, `{maxUnavailable: 50%}`}}),
	"HorizontalPodAutoscaler": editableKind("autoscaling/v2", "HorizontalPodAutoscaler", `spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: none}}`,
		choice{"spec", []string{`{maxReplicas: 2}`, `{minReplicas: 5, maxReplicas: 9}`}}),
}

// TestRandomHandEditsNeverBlockAManifest takes the number of rounds for each kind from AXLE_TEST_EDIT_ROUNDS,
// and its seed from AXLE_TEST_EDIT_SEED.
func TestRandomHandEditsNeverBlockAManifest(t *testing.T) {
	t.Parallel()
	number := func(name, otherwise string) uint64 {
		n, err := strconv.ParseUint(cmp.Or(os.Getenv(name), otherwise), 10, 64)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		return n
	}
	rounds, seed := number("AXLE_TEST_EDIT_ROUNDS", "4"), number("AXLE_TEST_EDIT_SEED", "1")
	for i, name := range slices.Sorted(maps.Keys(editables)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			e := editor{newRig(t, (seed+uint64(i))%2 == 0), editables[name], rand.New(rand.NewPCG(seed, uint64(i)))}
			ref := e.deliver("a", text(e.manifest(0)))
			uid := e.Get(t, ref).GetUID()
			e.edit(ref, func(live map[string]any) { field.Put(live, "here", e.path(e.bystander)...) })
			for round := uint64(1); round <= rounds && !t.Failed(); round++ {
				e.round(ref, round)
				e.has(ref, e.bystander, "here")
				e.has(ref, "metadata.uid", uid)
			}
		})
	}
}

type editor struct {
	*rig
	editable
	random *rand.Rand
}

// round delivers a manifest, edits the resource, and delivers another. Under the policy Report the edits
// pile up, and otherwise they race with their repair.
func (e editor) round(ref testenv.Ref, n uint64) {
	var options []option
	report := e.random.IntN(2) == 0
	if report {
		options = append(options, reportOnly)
	}
	manifest := e.manifest(2 * n)
	e.arrives(ref, manifest, options)
	for range 1 + e.random.IntN(4) {
		seed := e.random.Uint64() // An edit that is repeated after a conflict must not shift the later ones.
		e.edit(ref, func(live map[string]any) {
			editor{e.rig, e.editable, rand.New(rand.NewPCG(seed, 0))}.meddle(live, manifest)
		})
	}
	if !report && e.random.IntN(2) == 0 {
		e.Wait(e.t, ref, func(live testenv.Resource) error { return contains("", manifest, live.Object) })
	}
	e.arrives(ref, e.manifest(2*n+1), options)
	e.has(ref, fmt.Sprintf("metadata.labels.n%d", 2*n), "")
}

func (e editor) arrives(ref testenv.Ref, manifest map[string]any, options []option) {
	e.deliver("a", text(manifest), options...)
	if live := e.Get(e.t, ref); contains("", manifest, live.Object) != nil {
		e.t.Errorf("%v\nmanifest: %s\n%s", contains("", manifest, live.Object), text(manifest), live)
	}
}

func (e editor) manifest(n uint64) map[string]any {
	manifest := e.parse(e.base)
	for _, c := range e.choices {
		e.choose(manifest, c)
	}
	field.Put(manifest, "here", "metadata", "labels", fmt.Sprint("n", n))
	return manifest
}

// choose fills in one way, in place of any other.
func (e editor) choose(resource map[string]any, c choice) {
	for _, way := range c.ways {
		for name := range e.parse(way) {
			field.Put(resource, nil, e.path(c.at+"."+name)...)
		}
	}
	for name, value := range e.parse(c.ways[e.random.IntN(len(c.ways))]) {
		field.Put(resource, value, e.path(c.at+"."+name)...)
	}
}

// meddle makes another choice, or else removes, changes or doubles something that the manifest sets.
func (e editor) meddle(live, manifest map[string]any) {
	if e.random.IntN(3) > 0 {
		e.choose(live, e.choices[e.random.IntN(len(e.choices))])
		return
	}
	var paths []field.Path
	field.Rewrite(manifest, func(path field.Path, value any) any {
		if len(path) > 1 && path[0] != "metadata" && !slices.Contains([]string{"replicas", "suspend", "schedule"}, path[1]) {
			paths = append(paths, slices.Clone(path))
		}
		return value
	})
	if len(paths) == 0 {
		return
	}
	slices.SortFunc(paths, slices.Compare)
	path := paths[e.random.IntN(len(paths))]
	if e.random.IntN(2) == 0 {
		path = path[:max(len(path)-e.random.IntN(3), 2)]
	}
	switch value := field.Get(live, path...).(type) {
	case string:
		field.Put(live, value+"x", path...)
	case int64:
		field.Put(live, value+1, path...)
	case []any:
		field.Put(live, append(value, e.parse(`{item: ` + text(value[0]) + `}`)["item"]), path...)
	default:
		field.Put(live, nil, path...)
	}
}

// edit does what kubectl edit does. Like a person, it gives up an edit that the server finds invalid.
func (e editor) edit(ref testenv.Ref, change func(live map[string]any)) {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		live := e.Get(e.t, ref)
		change(live.Object)
		return e.Client.Update(e.t.Context(), live.Unstructured, client.FieldOwner("kubectl-edit"))
	})
	if err != nil && !apierrors.IsInvalid(err) && !apierrors.IsBadRequest(err) && !strings.Contains(err.Error(), "duplicate nodePort") {
		e.t.Fatal(err)
	}
}

func (e editor) parse(source string) (value map[string]any) {
	data, err := yaml.YAMLToJSON([]byte(e.expand(source)))
	if err == nil {
		err = json.Unmarshal(data, &value)
	}
	if err != nil {
		e.t.Fatal(err)
	}
	return value
}

func (e editor) path(text string) field.Path {
	path, err := field.Parse(text)
	if err != nil {
		e.t.Fatal(err)
	}
	return path
}

// contains judges without the engine's comparison: got has each field and item of want.
func contains(at string, want, got any) error {
	switch want := want.(type) {
	case map[string]any:
		for name, value := range want {
			if err := contains(at+"."+name, value, field.Get(got, name)); err != nil {
				return err
			}
		}
		return testenv.Expect(got != nil, "%s is missing", at)
	case []any:
		for _, item := range want {
			if !slices.ContainsFunc(field.List(got), func(other any) bool { return contains(at, item, other) == nil }) {
				return fmt.Errorf("%s lacks %s: %s", at, text(item), text(got))
			}
		}
		return nil
	}
	return testenv.Expect(want == got, "%s is %v, want %v", at, got, want)
}
