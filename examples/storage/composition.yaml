# What a Wiki becomes on each of its spokes: a Deployment and, if the claim asks for storage, a volume.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: wiki
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1alpha1, kind: XWiki}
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
            {{- $name := printf "%s-%s" $spec.claimRef.namespace $spec.claimRef.name }}
            {{- $storage := $spec.storage }}
            apiVersion: kubernetes.crossplane.io/v1alpha2
            kind: Object
            metadata:
              annotations: {gotemplating.fn.crossplane.io/composition-resource-name: deployment}
            spec:
              forProvider:
                manifest:
                  apiVersion: apps/v1
                  kind: Deployment
                  metadata: {name: {{ $name }}, namespace: default}
                  spec:
                    strategy: {type: Recreate}
                    selector:
                      matchLabels: {app.kubernetes.io/instance: {{ $name }}}
                    template:
                      metadata:
                        labels: {app.kubernetes.io/instance: {{ $name }}}
                      spec:
                        containers:
                          - name: wiki
                            image: registry.example.com/wiki:1.0.0
                            {{- if $storage }}
                            volumeMounts: [{name: pages, mountPath: /pages}]
                        volumes:
                          - name: pages
                            persistentVolumeClaim: {claimName: {{ $name }}}
                            {{- end }}
            {{- if $storage }}
            ---
            apiVersion: kubernetes.crossplane.io/v1alpha2
            kind: Object
            metadata:
              annotations: {gotemplating.fn.crossplane.io/composition-resource-name: volume}
            spec:
              forProvider:
                manifest:
                  apiVersion: v1
                  kind: PersistentVolumeClaim
                  metadata: {name: {{ $name }}, namespace: default}
                  spec:
                    accessModes: [ReadWriteOnce]
                    resources:
                      requests: {storage: {{ quote $storage }}}
            {{- end }}
    - step: ready
      functionRef: {name: function-auto-ready}
