package delivery_test

// Fields of an Object's spec.
const (
	reportOnly  = "drift: {policy: Report}"
	observeOnly = "managementPolicies: [Observe]"
	recreate    = "updatePolicy: Recreate"
)

func configMap(name, data string) string {
	return `{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: $NS}, data: {` + data + `}}`
}

func secret(name, password string) string {
	return `{apiVersion: v1, kind: Secret, metadata: {name: ` + name + `, namespace: $NS}, stringData: {password: '` + password + `'}}`
}

// deployment takes more fields of its spec and of its container.
func deployment(spec, container string) string { return workload("Deployment", spec, container) }

func workload(kind, spec, container string) string {
	return `{apiVersion: apps/v1, kind: ` + kind + `, metadata: {name: web, namespace: $NS}, spec: {selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: web, ` + container + `}]}}, ` + spec + `}}`
}

func expiringJob(image string) string {
	return `{apiVersion: batch/v1, kind: Job, metadata: {name: j, namespace: $NS}, spec: {ttlSecondsAfterFinished: 0,
  template: {spec: {restartPolicy: Never, containers: [{name: j, image: "` + image + `"}]}}}}`
}

const autoscaler = `{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: h, namespace: $NS},
  spec: {maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}}}`

// widgets is a schemaless CRD. Its group is the suite's, or a case's own if that changes the CRD.
func widgets(group string) string {
	return `
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.` + group + `}
spec:
  group: ` + group + `
  names: {kind: Widget, plural: widgets}
  scope: Namespaced
  versions:
  - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
  - {name: v2, served: true, storage: false, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
`
}

const (
	sharedGroup = "example.com"
	ownGroup    = "$NS.example.com"
	widgetV1    = sharedGroup + "/v1"
)

func widget(apiVersion, name, spec string) string {
	return `{apiVersion: ` + apiVersion + `, kind: Widget, metadata: {name: ` + name + `, namespace: $NS}, spec: {` + spec + `}}`
}

// normalised has manifests that the server stores otherwise than they are written.
var normalised = map[string]string{
	"deployment": `
apiVersion: apps/v1
kind: Deployment
metadata: {name: normalised, namespace: $NS, annotations: {}, creationTimestamp: null}
spec:
  replicas: 0
  paused: false
  strategy: {}
  selector: {matchLabels: {app: normalised}}
  template:
    metadata: {labels: {app: normalised}, annotations: {}, creationTimestamp: null}
    spec:
      hostNetwork: false
      nodeSelector: {}
      tolerations: []
      volumes: [{name: tmp, emptyDir: {}}]
      containers:
      - name: web
        image: web:1
        imagePullPolicy: ""
        args: []
        env: [{name: EMPTY, value: ""}, {name: POD, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
        ports: [{containerPort: 53, protocol: UDP, name: udp}, {containerPort: 53, name: tcp}]
        resources: {requests: {cpu: 1000m, memory: 1024Mi}, limits: {cpu: 2, memory: 1.5Gi}}
status: {}`,
	"secret":  `{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: $NS}, stringData: {a: plain-words, empty: ""}, data: {b: "b3Ro\nZXI="}}`,
	"service": `{apiVersion: v1, kind: Service, metadata: {name: s, namespace: $NS}, spec: {clusterIP: "", ports: [{port: 80, targetPort: 0}], selector: {app: web}}}`,
	"policy":  `{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: p, namespace: $NS}, spec: {podSelector: {}, ingress: [{ports: [{port: 80}]}], egress: []}}`,
	"binding": `{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: b, namespace: $NS}, roleRef: {kind: Role, name: r}, subjects: [{kind: User, name: u}]}`,
	"role":    `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS}, aggregationRule: {clusterRoleSelectors: [{matchLabels: {a: b}}]}, rules: []}`,
}
