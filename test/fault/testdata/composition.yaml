# A ConfigMap for each part. It takes its Object's name, so a second Object would show on the spoke.
# The test fills in the Composition's name and its edition.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %[1]s}
spec:
  compositeTypeRef: {apiVersion: fault.test/v1, kind: XParcel}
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
            {{- $spoke := dig "context" "apiextensions.crossplane.io/environment" "spoke" "name" "none" . }}
            apiVersion: fault.test/v1
            kind: XParcel
            status:
              delivered: {{ dig "observed" "resources" "part-0" "resource" "status" "atProvider" "manifest" "data" "release" "none" . }}
            {{- range $part := until (int $spec.parts) }}
            ---
            apiVersion: kubernetes.crossplane.io/v1alpha2
            kind: Object
            metadata:
              annotations: {gotemplating.fn.crossplane.io/composition-resource-name: part-{{ $part }}}
            spec:
              health: {celQuery: "object.data.release != 'broken' && object.data.edition != '0'"}
              forProvider:
                manifest:
                  apiVersion: v1
                  kind: ConfigMap
                  metadata:
                    namespace: default
                    labels: {parcel: {{ $spec.claimRef.name }}, spoke: {{ $spoke }}, part: "{{ $part }}"}
                  data: {release: {{ $spec.release }}, edition: "%[2]d"}
            {{- end }}
    - step: ready
      functionRef: {name: function-auto-ready}
