{{- $write := "[get, list, watch, create, update, patch, delete]" -}}
{{- /* Not "axle-hub": that is the account that "axle spoke add" makes, and this cluster may be a spoke too. */ -}}
apiVersion: v1
kind: ServiceAccount
{{ include "axle-hub.metadata" (dict "root" . "name" "axle" "annotations" .Values.serviceAccount.annotations) }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
{{ include "axle-hub.metadata" (dict "root" . "name" "axle:hub" "clusterScoped" true) }}
rules:
  - apiGroups: [apiextensions.crossplane.io, kubernetes.crossplane.io, pkg.crossplane.io, fleet.axle.dev]
    resources: ["*"]
    verbs: {{ $write }}
  # Sources apply these, whoever unseals them.
  - apiGroups: [bitnami.com]
    resources: [sealedsecrets, sealedsecrets/status, sealedsecrets/finalizers]
    verbs: {{ $write }}
  # Its own kinds, and those of XRDs and packages.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: {{ $write }}
  # Credentials, connection secrets and unsealed Secrets are in any namespace. Sources apply the other two.
  - apiGroups: [""]
    resources: [secrets, configmaps, namespaces]
    verbs: {{ $write }}
  - apiGroups: ["", events.k8s.io]
    resources: [events]
    verbs: [create, patch]
  # Before it prunes a namespace, it looks for data there.
  - apiGroups: [""]
    resources: [persistentvolumeclaims]
    verbs: [list]
  # At start it looks for a running Crossplane.
  - apiGroups: [apps]
    resources: [deployments]
    verbs: [list]
  {{- if .Values.rbac.admissionPolicies }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies, validatingadmissionpolicybindings]
    verbs: [get, list, watch, create, update, delete]
  {{- end }}
  {{- if .Values.rbac.manageRoles }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles, clusterrolebindings]
    verbs: {{ $write }}
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [clusterroles]
    verbs: [escalate, bind]
  {{- end }}
  {{- if .Values.rbac.runPackages }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
    verbs: {{ $write }}
  {{- end }}
---
{{ include "axle-hub.binding" (dict "root" . "kind" "ClusterRole" "name" "axle:hub") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "axle-hub.metadata" (dict "root" . "name" "axle:leader") }}
rules:
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [axle-hub], verbs: [get, update]}
---
{{ include "axle-hub.binding" (dict "root" . "kind" "Role" "name" "axle:leader") }}
{{- if .Values.rbac.runPackages }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
{{ include "axle-hub.metadata" (dict "root" . "name" "axle:packages" "namespace" .Values.packages.namespace) }}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: {{ $write }}}
  - {apiGroups: [""], resources: [services, serviceaccounts], verbs: {{ $write }}}
---
{{ include "axle-hub.binding" (dict "root" . "kind" "Role" "name" "axle:packages" "namespace" .Values.packages.namespace) }}
{{- end }}
