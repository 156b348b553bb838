# The comment above each value is its entry in docs/reference/values.md.

hub:
  # The hub's gateway, as `HOST:PORT`. Required.
  address: ""
  # A token from `axle spoke token`. The first install needs this or `hub.existingSecret`.
  token: ""
  # A Secret whose key `token` holds the token.
  existingSecret: ""

# `push` makes the agent read-only. `pull` lets it apply, for a ProviderConfig with `source: Agent`.
mode: push

rbac:
  # The kinds that the hub delivers here, as RBAC rules without verbs. The default covers all, Secrets included.
  resources:
    - {apiGroups: ["*"], resources: ["*"]}
  # In pull mode, lets the agent deliver roles and bindings with rights that it lacks, through `escalate` and `bind`. It needs those kinds in `rbac.resources`.
  escalate: true

image:
  # Registry of the image, with a path if the mirror has one.
  registry: ghcr.io
  # Repository in that registry.
  repository: axle-hub/axle-agent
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

monitoring:
  podMonitor:
    # Makes a PodMonitor. It needs the Prometheus Operator's CRDs.
    enabled: false
    # Time between scrapes.
    interval: 30s
    # Labels by which Prometheus selects it.
    labels: {}

# Requests and limits of the container. Memory grows with the number of Objects, so it has no limit.
resources:
  requests: {cpu: 20m, memory: 64Mi}

# User and group of the pod. `null` leaves them to the platform, as OpenShift needs.
runAsUser: 65532
# Further labels of the pod.
podLabels: {}
# Annotations of the pod.
podAnnotations: {}
# Priority class of the pod.
priorityClassName: ""
# Node selector of the pod.
nodeSelector: {}
# Tolerations of the pod.
tolerations: []
# Affinity of the pod.
affinity: {}
# Further flags of `axle-agent`.
extraArgs: []
# Further environment variables, such as `HTTPS_PROXY`.
extraEnv: []
