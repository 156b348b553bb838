{{/* A namespace has one agent, because the agent's Secrets have fixed names. A cluster may have several. */}}

{{- define "axle-agent.selector" -}}
app.kubernetes.io/name: axle-agent
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "axle-agent.labels" -}}
{{ include "axle-agent.selector" . }}
app.kubernetes.io/part-of: axle
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | trunc 63 | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "axle-agent.metadata" -}}
metadata:
  name: axle-agent
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "axle-agent.labels" . | nindent 4 }}
{{- end }}

{{- define "axle-agent.clusterMetadata" -}}
metadata:
  name: axle:agent:{{ .Release.Namespace }}
  labels: {{- include "axle-agent.labels" . | nindent 4 }}
{{- end }}
