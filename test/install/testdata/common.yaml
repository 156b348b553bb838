image:
  registry: mirror.example.com:5000/cache
  tag: 1.2.3
  digest: sha256:abababababababababababababababababababababababababababababababab
imagePullSecrets: [{name: mirror}]
log: {level: debug, format: console}
resources: {limits: {memory: 1Gi}}
runAsUser: null
podLabels: {team: "007"}
podAnnotations: {example.com/note: "a: b"}
priorityClassName: system-cluster-critical
nodeSelector: {kubernetes.io/os: linux}
tolerations: [{key: dedicated, operator: Exists}]
affinity:
  nodeAffinity:
    preferredDuringSchedulingIgnoredDuringExecution:
      - {weight: 1, preference: {matchExpressions: [{key: fast, operator: Exists}]}}
extraArgs: [--log-level=info]
extraEnv: [{name: NO_PROXY, value: .svc}]
