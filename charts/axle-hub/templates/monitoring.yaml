{{- with .Values.monitoring.serviceMonitor }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
{{ include "axle-hub.metadata" (dict "root" $ "name" "axle-hub" "labels" .labels) }}
spec:
  selector:
    matchLabels:
      {{- include "axle-hub.selector" $ | nindent 6 }}
      app.kubernetes.io/component: metrics
  endpoints:
    - {port: metrics, interval: {{ .interval }}}
{{- end }}
{{- end }}
{{- with .Values.monitoring.prometheusRule }}
{{- if .enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
{{ include "axle-hub.metadata" (dict "root" $ "name" "axle-hub" "labels" .labels) }}
spec: {{- $.Files.Get "files/alerts.yaml" | nindent 2 }}
{{- end }}
{{- end }}
{{- with $dashboards := .Values.monitoring.dashboards }}
{{- if .enabled }}
{{- range $path, $_ := $.Files.Glob "files/dashboards/*.json" }}
---
apiVersion: v1
kind: ConfigMap
{{ include "axle-hub.metadata" (merge (dict "root" $ "name" (print "axle-dashboard-" (base $path | trimSuffix ".json"))) $dashboards) }}
data:
  axle-{{ base $path }}: {{ $.Files.Get $path | toJson }}
{{- end }}
{{- end }}
{{- end }}
