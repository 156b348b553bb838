{{- /* Kubernetes fills in the rules: those of XRDs and Providers, and whatever else carries a label. */ -}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "axle-hub.metadata" (dict "root" . "name" "axle:hub:aggregated" "clusterScoped" true) }}
aggregationRule:
  clusterRoleSelectors:
    - matchLabels: {rbac.axle.dev/aggregate-to-hub: "true"}
    - matchLabels: {rbac.crossplane.io/aggregate-to-crossplane: "true"}
---
{{ include "axle-hub.binding" (dict "root" . "kind" "ClusterRole" "name" "axle:hub:aggregated") }}
{{- range $purpose, $rules := pick .Values.rbac "composedKinds" "injectedIdentity" "unconfinedSources" }}
{{- if $rules }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "axle-hub.metadata" (dict "root" $ "name" (print "axle:hub:" (kebabcase $purpose)) "clusterScoped" true "labels" (dict "rbac.axle.dev/aggregate-to-hub" "true")) }}
rules: {{- toYaml $rules | nindent 2 }}
{{- end }}
{{- end }}
