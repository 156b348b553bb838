{{- /*
What a team needs beside its rights on the claims of its own namespace. It must show nothing of
another team however it is bound, so it has no rule for claims, which a ClusterRoleBinding would
extend to every namespace, nor for a cluster-scoped kind, which RBAC cannot narrow to one team.
*/ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "axle-hub.metadata" (dict "root" . "name" "axle:tenant" "clusterScoped" true) }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [axle-sealing-certificate], verbs: [get]}
