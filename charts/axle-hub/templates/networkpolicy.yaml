{{- with .Values.networkPolicy }}
{{- if .enabled -}}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
{{ include "axle-hub.metadata" (dict "root" $ "name" "axle-hub") }}
spec:
  podSelector:
    matchLabels: {{- include "axle-hub.selector" $ | nindent 6 }}
  policyTypes: [Ingress{{ if .egress }}, Egress{{ end }}]
  ingress:
    {{- $peers := dict "gateway" .gatewayFrom "metrics" .metricsFrom }}
    {{- if $.Values.webhook.enabled }}{{ $_ := set $peers "webhook" .webhookFrom }}{{ end }}
    {{- /* The API server's proxy has no address that a policy could name, and the certificate is public. */}}
    {{- if $.Values.sealing.enabled }}{{ $_ := set $peers "certificate" list }}{{ end }}
    {{- range $port, $from := $peers }}
    - ports: [{port: {{ $port }}}]
      {{- with $from }}
      from: {{- toYaml . | nindent 8 }}
      {{- end }}
    {{- end }}
  {{- with .egress }}
  egress: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
