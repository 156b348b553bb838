apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xapps.test.axle.dev}
spec:
  group: test.axle.dev
  names: {kind: XApp, plural: xapps}
  claimNames: {kind: App, plural: apps}
  defaultCompositionRef: {name: anything}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
          status: {type: object, x-kubernetes-preserve-unknown-fields: true}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: anything}
spec:
  compositeTypeRef: {apiVersion: test.axle.dev/v1, kind: XApp}
  mode: Pipeline
  pipeline:
  - step: render
    functionRef: {name: function-go-templating}
    input:
      apiVersion: gotemplating.fn.crossplane.io/v1beta1
      kind: GoTemplate
      source: Inline
      inline:
        template: |
          {{ $name := dict "gotemplating.fn.crossplane.io/composition-resource-name" "it" }}
          {{ merge (deepCopy .observed.composite.resource.spec.make) (dict "metadata" (dict "annotations" $name)) | toYaml }}
  - {step: ready, functionRef: {name: function-auto-ready}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: nested}
spec:
  compositeTypeRef: {apiVersion: test.axle.dev/v1, kind: XApp}
  resources:
  - name: it
    base: {apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object}
    patches:
    - {fromFieldPath: spec.make.metadata.name, toFieldPath: metadata.name}
    - {fromFieldPath: spec.make.spec, toFieldPath: spec}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: looks}
spec:
  compositeTypeRef: {apiVersion: test.axle.dev/v1, kind: XApp}
  mode: Pipeline
  pipeline:
  - step: render
    functionRef: {name: function-go-templating}
    input:
      apiVersion: gotemplating.fn.crossplane.io/v1beta1
      kind: GoTemplate
      source: Inline
      inline:
        template: |
          apiVersion: meta.gotemplating.fn.crossplane.io/v1alpha1
          kind: ExtraResources
          requirements:
            found: {{ toJson .observed.composite.resource.spec.find }}
          ---
          apiVersion: test.axle.dev/v1
          kind: XApp
          status:
            found: "{{ range dig "extraResources" "found" "items" list . }}{{ .resource.metadata.namespace }};{{ end }}"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: providerconfigs.cloud.axle.dev}
spec:
  group: cloud.axle.dev
  scope: Cluster
  names: {kind: ProviderConfig, plural: providerconfigs}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: buckets.s3.cloud.axle.dev}
spec:
  group: s3.cloud.axle.dev
  scope: Cluster
  names: {kind: Bucket, plural: buckets}
  versions:
  - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}
