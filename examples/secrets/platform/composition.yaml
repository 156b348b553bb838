# What a Worker becomes on each of its spokes: a namespace, a Secret with the password, and a
# Deployment that restarts when the password changes.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: worker
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1alpha1, kind: XWorker}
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
            {{- $claim := $spec.claimRef }}
            {{- $namespace := printf "%s-%s" $claim.namespace $claim.name | quote }}
            apiVersion: kubernetes.crossplane.io/v1alpha2
            kind: Object
            metadata:
              annotations: {gotemplating.fn.crossplane.io/composition-resource-name: namespace}
            spec:
              forProvider:
                manifest:
                  apiVersion: v1
                  kind: Namespace
                  metadata: {name: {{ $namespace }}}
            ---
            apiVersion: kubernetes.crossplane.io/v1alpha2
            kind: Object
            metadata:
              annotations: {gotemplating.fn.crossplane.io/composition-resource-name: secret}
            spec:
              # The hub copies the value as it delivers, so it is in no spec and no template sees it.
              references:
                - patchesFrom:
                    apiVersion: v1
                    kind: Secret
                    namespace: {{ quote $claim.namespace }}
                    name: {{ quote $spec.passwordSecretName }}
                    fieldPath: data.password
                  toFieldPath: data.password
              forProvider:
                manifest:
                  apiVersion: v1
                  kind: Secret
                  metadata: {name: database, namespace: {{ $namespace }}}
            ---
            apiVersion: kubernetes.crossplane.io/v1alpha2
            kind: Object
            metadata:
              annotations: {gotemplating.fn.crossplane.io/composition-resource-name: deployment}
            spec:
              forProvider:
                manifest:
                  apiVersion: apps/v1
                  kind: Deployment
                  metadata:
                    name: {{ quote $claim.name }}
                    namespace: {{ $namespace }}
                    annotations: {fleet.axle.dev/restart-on-change: "true"}
                  spec:
                    selector:
                      matchLabels: {app.kubernetes.io/component: worker}
                    template:
                      metadata:
                        labels: {app.kubernetes.io/component: worker}
                      spec:
                        containers:
                          - name: app
                            image: {{ quote $spec.image }}
                            env:
                              - name: DATABASE_PASSWORD
                                valueFrom:
                                  secretKeyRef: {name: database, key: password}
    - step: ready
      functionRef: {name: function-auto-ready}
