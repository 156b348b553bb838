{{- with .Values.hub }}
{{- if and .token .existingSecret }}
{{- fail "hub.token and hub.existingSecret are both set: give one" }}
{{- else if .token -}}
apiVersion: v1
kind: Secret
{{ include "axle-agent.metadata" $ }}
data:
  token: {{ b64enc .token }}
{{- else if and (not .existingSecret) $.Release.IsInstall }}
{{- fail "set hub.token to the output of `axle spoke token NAME`, or hub.existingSecret to a Secret that holds it" }}
{{- end }}
{{- end }}
