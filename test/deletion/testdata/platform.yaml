# A Box composes whatever its spec.items lists. $SPOKE in an item stands for the copy's spoke.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xboxes.$GROUP}
spec:
  group: $GROUP
  names: {kind: XBox, plural: xboxes}
  claimNames: {kind: Box, plural: boxes}
  defaultCompositionRef: {name: outer.$GROUP}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              items: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: outer.$GROUP}
spec:
  compositeTypeRef: {apiVersion: $GROUP/v1, kind: XBox}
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
          {{- $spec := .observed.composite.resource.spec }}
          {{- range $spec.items }}
          ---
          {{ toJson . | replace "$SPOKE" $spec.fleet.spoke }}
          {{- end }}
  - step: ready
    functionRef: {name: function-auto-ready}
