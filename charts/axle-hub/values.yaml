# The comment above each value is its entry in docs/reference/values.md.

# Replicas of the hub. One leads, and the others stand by.
replicas: 2

image:
  # Registry of the image, with a path if the mirror has one.
  registry: ghcr.io
  # Repository in that registry.
  repository: axle-hub/axle
  # Empty means the chart's `appVersion`.
  tag: ""
  # Pins the image, as `sha256:…`.
  digest: ""
  # When the kubelet pulls the image.
  pullPolicy: IfNotPresent

# Secrets for pulling the image, as `[{name: NAME}]`.
imagePullSecrets: []

log:
  # Least level to log.
  level: info
  # Format of the log.
  format: json

rbac:
  # Lets the hub make the ClusterRoles of XRDs and Providers. That takes `escalate` and `bind`.
  manageRoles: true
  # Lets the hub keep the ValidatingAdmissionPolicies that enforce Usages and protect `--cascade=orphan`.
  admissionPolicies: true
  # Lets the hub run Providers and Functions, and install Providers' admission webhooks.
  runPackages: true
  # RBAC rules for the kinds that Compositions make or read on the hub, other than those of XRDs and Providers.
  composedKinds: []
  # RBAC rules for the kinds that Objects deliver to the hub's own cluster, through `InjectedIdentity`.
  injectedIdentity: []
  # RBAC rules for further kinds that Sources without an Environment apply.
  unconfinedSources: []

serviceAccount:
  # Annotations of the ServiceAccount `axle`, such as a cloud role.
  annotations: {}

gateway:
  service:
    # Type of the Service that agents dial. Agents in other clusters need `LoadBalancer`, `NodePort` or an ingress with TLS passthrough.
    type: ClusterIP
    # Port of the Service.
    port: 7443
    # Port on each node. 0 lets Kubernetes choose.
    nodePort: 0
    # Annotations of the Service.
    annotations: {}
    # CIDRs that a load balancer admits. Empty admits all.
    loadBalancerSourceRanges: []

webhook:
  # Takes git servers' push notifications, in plain HTTP, at the Service `axle-hub-webhook`.
  enabled: true
  service:
    # Type of the Service.
    type: ClusterIP
    # Port of the Service.
    port: 80
    # Port on each node. 0 lets Kubernetes choose.
    nodePort: 0
    # Annotations of the Service.
    annotations: {}
    # CIDRs that a load balancer admits. Empty admits all.
    loadBalancerSourceRanges: []

sealing:
  # Unseals SealedSecrets. Turn it off where the Sealed Secrets controller runs.
  enabled: true
  # Age at which a sealing key gets a successor. `0s` never renews.
  keyRenewPeriod: 720h
  # Groups that may fetch the public certificate, with kubeseal or `axle cert`. GKE may refuse `system:authenticated`.
  certificateReaders: []

packages:
  # Namespace of Providers' and Functions' pods, which must exist. Empty means the hub's. After Crossplane, give its namespace.
  namespace: ""
  # Registry for packages whose reference names none. If it is empty, every reference must name one.
  registry: ""
  # ConfigMap whose key `ca.crt` holds further CAs to trust for package registries.
  caConfigMap: ""

monitoring:
  serviceMonitor:
    # Makes a ServiceMonitor. It needs the Prometheus Operator's CRDs.
    enabled: false
    # Time between scrapes.
    interval: 30s
    # Labels by which Prometheus selects it.
    labels: {}
  prometheusRule:
    # Makes a PrometheusRule with the alerts. It needs the Prometheus Operator's CRDs.
    enabled: false
    # Labels by which Prometheus selects it.
    labels: {}
  dashboards:
    # Makes a ConfigMap for each Grafana dashboard.
    enabled: false
    # Their namespace. Empty means the hub's.
    namespace: ""
    # Labels by which Grafana's sidecar selects them.
    labels: {grafana_dashboard: "1"}
    # Their annotations, such as a folder's name.
    annotations: {}

networkPolicy:
  # Admits traffic to the hub's pods on the ports of its Services only.
  enabled: false
  # Peers that may reach the gateway. Empty admits all.
  gatewayFrom: []
  # Peers that may reach the webhook. Empty admits all.
  webhookFrom: []
  # Peers that may reach the metrics. Empty admits all.
  metricsFrom: []
  # Egress rules. Empty leaves egress open. The hub dials DNS, its API server, spokes, git servers, registries and Functions.
  egress: []

podDisruptionBudget:
  # Lets one replica at a time be evicted.
  enabled: true

# Requests and limits of the container. Memory grows with the number of Objects, so it has no limit.
resources:
  requests: {cpu: 200m, memory: 256Mi}

# User and group of the pod. `null` leaves them to the platform, as OpenShift needs.
runAsUser: 65532
# Further labels of the pods.
podLabels: {}
# Annotations of the pods.
podAnnotations: {}
# Priority class of the pods.
priorityClassName: ""
# Node selector of the pods.
nodeSelector: {}
# Tolerations of the pods.
tolerations: []
# Affinity of the pods. Empty prefers a different node and zone for each replica.
affinity: {}
# Further flags of `axle hub`.
extraArgs: []
# Further environment variables, such as `HTTPS_PROXY`.
extraEnv: []
# Further volumes of the pods.
extraVolumes: []
# Further mounts of the container.
extraVolumeMounts: []
