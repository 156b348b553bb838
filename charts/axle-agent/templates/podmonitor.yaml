{{- with .Values.monitoring.podMonitor }}
{{- if .enabled -}}
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: axle-agent
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{- merge (include "axle-agent.labels" $ | fromYaml) .labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "axle-agent.selector" $ | nindent 6 }}
  podMetricsEndpoints:
    - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
