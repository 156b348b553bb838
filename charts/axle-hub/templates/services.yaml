{{- /* Selects every replica: a standby refuses a stream, and the agent then dials again. */ -}}
{{ include "axle-hub.service" (dict "root" . "name" "axle-hub-gateway" "port" "gateway" "service" .Values.gateway.service) }}
---
{{ include "axle-hub.service" (dict "root" . "name" "axle-hub-metrics" "port" "metrics" "service" (dict "port" 8080)) }}
{{- if .Values.webhook.enabled }}
---
{{ include "axle-hub.service" (dict "root" . "name" "axle-hub-webhook" "port" "webhook" "service" .Values.webhook.service) }}
{{- end }}
