rbac:
  composedKinds: &rules [{apiGroups: [batch], resources: [jobs], verbs: ["*"]}]
  injectedIdentity: *rules
  unconfinedSources: *rules
serviceAccount:
  annotations: {example.com/role: hub}
gateway:
  service: {type: LoadBalancer, port: 443, annotations: {example.com/internal: "true"}, loadBalancerSourceRanges: [192.0.2.0/24]}
webhook:
  service: {type: NodePort, nodePort: 30080}
packages: {namespace: default, registry: packages.example.com, caConfigMap: private-ca}
monitoring:
  serviceMonitor: {enabled: true, labels: {release: prometheus}}
  prometheusRule: {enabled: true, labels: {release: prometheus}}
  dashboards: {enabled: true, namespace: default, annotations: {grafana_folder: Axle}}
networkPolicy:
  enabled: true
  gatewayFrom: [{ipBlock: {cidr: 192.0.2.0/24}}]
  metricsFrom: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: monitoring}}}]
  egress: [{ports: [{port: 443}]}]
extraVolumes: [{name: extra, configMap: {name: extra}}]
extraVolumeMounts: [{name: extra, mountPath: /etc/extra}]
