apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: xquotas
  labels: {rbac.axle.dev/aggregate-to-hub: "true"}
rules:
  - apiGroups: [install.example.com]
    resources: [xquotas, xquotas/status, xquotas/finalizers]
    verbs: ["*"]
---
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xquotas.install.example.com}
spec:
  group: install.example.com
  names: {kind: XQuota, plural: xquotas}
  versions:
    - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: quota}
spec:
  compositeTypeRef: {apiVersion: install.example.com/v1, kind: XQuota}
  resources:
    - name: quota
      readinessChecks: [{type: None}]
      base: {apiVersion: v1, kind: ResourceQuota, spec: {hard: {services: "9"}}}
      patches:
        - fromFieldPath: metadata.name
        - fromFieldPath: metadata.name
          toFieldPath: metadata.namespace
          transforms: [{type: map, map: {first: default}}]
