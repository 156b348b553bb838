{{/* A cluster has one hub, because the CRDs are the cluster's. So names do not depend on the release. */}}

{{- define "axle-hub.selector" -}}
app.kubernetes.io/name: axle-hub
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "axle-hub.labels" -}}
{{ include "axle-hub.selector" . }}
app.kubernetes.io/part-of: axle
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | trunc 63 | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{/* Takes the root as "root" and "name", and optionally "namespace", "labels", "annotations" and "clusterScoped". */}}
{{- define "axle-hub.metadata" -}}
metadata:
  name: {{ .name | quote }}
  {{- if not .clusterScoped }}
  namespace: {{ .namespace | default .root.Release.Namespace | quote }}
  {{- end }}
  labels: {{- merge (include "axle-hub.labels" .root | fromYaml) (.labels | default dict) | toYaml | nindent 4 }}
  {{- with .annotations }}
  annotations: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}

{{/* Binds the role "name" of kind "kind" to the hub. Takes what the metadata takes. */}}
{{- define "axle-hub.binding" -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ .kind }}Binding
{{ include "axle-hub.metadata" (merge (dict "clusterScoped" (eq .kind "ClusterRole")) (omit . "kind")) }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: {{ .kind }}, name: {{ .name | quote }}}
subjects:
  - {kind: ServiceAccount, name: axle, namespace: {{ .root.Release.Namespace | quote }}}
{{- end }}

{{/* Takes the root as "root", "name", the container's port as "port", and the Service's values as "service". */}}
{{- define "axle-hub.service" -}}
apiVersion: v1
kind: Service
{{ include "axle-hub.metadata" (dict "root" .root "name" .name "annotations" .service.annotations "labels" (dict "app.kubernetes.io/component" .port)) }}
spec:
  type: {{ .service.type | default "ClusterIP" }}
  {{- if and .service.loadBalancerSourceRanges (eq .service.type "LoadBalancer") }}
  loadBalancerSourceRanges: {{ toJson .service.loadBalancerSourceRanges }}
  {{- end }}
  selector: {{- include "axle-hub.selector" .root | nindent 4 }}
  ports:
    - name: {{ .port }}
      port: {{ .service.port }}
      targetPort: {{ .port }}
      appProtocol: {{ eq .port "gateway" | ternary "tcp" "http" }}
      {{- if and .service.nodePort (ne .service.type "ClusterIP") }}
      nodePort: {{ .service.nodePort }}
      {{- end }}
{{- end }}
