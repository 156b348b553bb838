# Noon in London, as a template and a health rule see it in Tokyo.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xclocks.install.example.com}
spec:
  group: install.example.com
  names: {kind: XClock, plural: xclocks}
  versions:
    - {name: v1, served: true, referenceable: true, schema: {openAPIV3Schema: {type: object}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: clock}
spec:
  compositeTypeRef: {apiVersion: install.example.com/v1, kind: XClock}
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
            apiVersion: kubernetes.crossplane.io/v1alpha2
            kind: Object
            metadata:
              annotations: {gotemplating.fn.crossplane.io/composition-resource-name: clock}
            spec:
              providerConfigRef: {name: dev}
              health: {celQuery: "timestamp(object.data.utc).getHours('Asia/Tokyo') == 21"}
              forProvider:
                manifest:
                  apiVersion: v1
                  kind: ConfigMap
                  metadata: {name: clock, namespace: default}
                  data:
                    utc: "2027-01-01T12:00:00Z"
                    tokyo: {{ dateInZone "15:04" (toDate "2006-01-02T15:04:05Z07:00" "2027-01-01T12:00:00Z") "Asia/Tokyo" | quote }}
