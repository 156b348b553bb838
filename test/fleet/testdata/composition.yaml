# One Deployment, named after the claim and its spoke so that many spokes can be one cluster. The
# test fills in the name and the proxy's tag.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: %[1]s}
spec:
  compositeTypeRef: {apiVersion: fleet.test/v1, kind: XSite}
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
            {{- $env := dig "context" "apiextensions.crossplane.io/environment" dict . }}
            {{- $spoke := dig "spoke" "name" (dig "spoke" "none" $spec) $env }}
            {{- $name := list $spec.claimRef.name $spoke | join "-" }}
            apiVersion: kubernetes.crossplane.io/v1alpha2
            kind: Object
            metadata:
              annotations: {gotemplating.fn.crossplane.io/composition-resource-name: deployment}
            spec:
              providerConfigRef: {name: {{ dig "spoke" "default" $spec }}}
              forProvider:
                manifest:
                  apiVersion: apps/v1
                  kind: Deployment
                  metadata:
                    name: {{ $name }}
                    namespace: default
                    annotations:
                      domain: {{ dig "domain" "none" $env }}
                      region: {{ dig "spoke" "labels" "region" "none" $env }}
                  spec:
                    selector: {matchLabels: {site: {{ $name }}}}
                    template:
                      metadata: {labels: {site: {{ $name }}}}
                      spec:
                        containers:
                          - {name: app, image: "app:{{ if eq $spoke (dig "brokenOn" "" $spec) }}broken{{ else }}{{ $spec.tag }}{{ end }}"}
                          - {name: proxy, image: "proxy:%[2]s"}
            {{- if $spec.volume }}
            ---
            apiVersion: kubernetes.crossplane.io/v1alpha2
            kind: Object
            metadata:
              annotations: {gotemplating.fn.crossplane.io/composition-resource-name: volume}
            spec:
              health: {celQuery: "true"}
              forProvider:
                manifest:
                  apiVersion: v1
                  kind: PersistentVolumeClaim
                  metadata: {name: {{ $name }}, namespace: default}
                  spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
            {{- end }}
    - step: ready
      functionRef: {name: function-auto-ready}
