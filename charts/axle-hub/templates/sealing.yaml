{{- if .Values.sealing.enabled -}}
{{- /* kubeseal reads this Service, and then asks the API server to proxy to its first port. */ -}}
{{ include "axle-hub.service" (dict "root" . "name" "axle-hub" "port" "certificate" "service" (dict "port" 8080)) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "axle-hub.metadata" (dict "root" $ "name" "axle:certificate-reader") }}
rules:
  - {apiGroups: [""], resources: [configmaps], resourceNames: [axle-sealing-certificate], verbs: [get]}
  - {apiGroups: [""], resources: [services], resourceNames: [axle-hub], verbs: [get]}
  - {apiGroups: [""], resources: [services/proxy], resourceNames: ["http:axle-hub:certificate", "http:axle-hub:"], verbs: [get]}
{{- with .Values.sealing.certificateReaders }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
{{ include "axle-hub.metadata" (dict "root" $ "name" "axle:certificate-reader") }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: "axle:certificate-reader"}
subjects:
  {{- range . }}
  - {apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }}}
  {{- end }}
{{- end }}
{{- end }}
