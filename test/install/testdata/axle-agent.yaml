hub: {address: "[2001:db8::1]:7443", existingSecret: join}
mode: pull
rbac:
  resources: [{apiGroups: [apps], resources: [deployments]}]
  escalate: false
monitoring:
  podMonitor: {enabled: true, labels: {release: prometheus}}
