# What a WebApp becomes on each of its spokes: a namespace, a Deployment with the platform's proxy
# beside the application, a Service and an Ingress. No Object names a ProviderConfig, because the
# claim's Environment chooses the spokes.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata:
  name: webapp
spec:
  compositeTypeRef: {apiVersion: platform.example.com/v1alpha1, kind: XWebApp}
  mode: Pipeline
  pipeline:
    - step: render
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        patchSets:
          - name: in-namespace
            patches:
              - fromFieldPath: spec.claimRef.name
                toFieldPath: spec.forProvider.manifest.metadata.name
              - type: CombineFromComposite
                combine: &namespace
                  variables: [{fromFieldPath: spec.claimRef.namespace}, {fromFieldPath: spec.claimRef.name}]
                  strategy: string
                  string: {fmt: "%s-%s"}
                toFieldPath: spec.forProvider.manifest.metadata.namespace
        resources:
          - name: namespace
            base:
              apiVersion: kubernetes.crossplane.io/v1alpha2
              kind: Object
              spec:
                forProvider:
                  manifest: {apiVersion: v1, kind: Namespace}
            patches:
              - type: CombineFromComposite
                combine: *namespace
                toFieldPath: spec.forProvider.manifest.metadata.name

          - name: deployment
            base:
              apiVersion: kubernetes.crossplane.io/v1alpha2
              kind: Object
              spec:
                readiness:
                  policy: DeriveFromCelQuery
                  celQuery: has(object.status.availableReplicas) && object.status.availableReplicas > 0
                forProvider:
                  manifest:
                    apiVersion: apps/v1
                    kind: Deployment
                    spec:
                      selector:
                        matchLabels: {app.kubernetes.io/component: web}
                      template:
                        metadata:
                          labels: {app.kubernetes.io/component: web}
                        spec:
                          containers:
                            - name: app
                              env:
                                - name: LOG_LEVEL
                            - name: proxy
                              image: registry.example.com/platform/proxy:1.4.0
                              ports:
                                - {name: http, containerPort: 8000}
            patches:
              - {type: PatchSet, patchSetName: in-namespace}
              - fromFieldPath: spec.replicas
                toFieldPath: spec.forProvider.manifest.spec.replicas
              - fromFieldPath: spec.image
                toFieldPath: spec.forProvider.manifest.spec.template.spec.containers[0].image
              - fromFieldPath: spec.size
                toFieldPath: spec.forProvider.manifest.spec.template.spec.containers[0].resources.limits.memory
                transforms:
                  - type: map
                    map: {small: 256Mi, medium: 1Gi, large: 4Gi}
              - type: FromEnvironmentFieldPath
                fromFieldPath: logLevel
                toFieldPath: spec.forProvider.manifest.spec.template.spec.containers[0].env[0].value

          - name: service
            base:
              apiVersion: kubernetes.crossplane.io/v1alpha2
              kind: Object
              spec:
                forProvider:
                  manifest:
                    apiVersion: v1
                    kind: Service
                    spec:
                      selector: {app.kubernetes.io/component: web}
                      ports:
                        - {name: http, port: 80, targetPort: http}
            patches:
              - {type: PatchSet, patchSetName: in-namespace}

          - name: ingress
            base:
              apiVersion: kubernetes.crossplane.io/v1alpha2
              kind: Object
              spec:
                forProvider:
                  manifest:
                    apiVersion: networking.k8s.io/v1
                    kind: Ingress
                    spec:
                      rules:
                        - http:
                            paths:
                              - path: /
                                pathType: Prefix
                                backend:
                                  service:
                                    port: {name: http}
            patches:
              - {type: PatchSet, patchSetName: in-namespace}
              - fromFieldPath: spec.claimRef.name
                toFieldPath: spec.forProvider.manifest.spec.rules[0].http.paths[0].backend.service.name
              - fromFieldPath: spec.claimRef.name
                toFieldPath: spec.forProvider.manifest.spec.rules[0].http.paths[0].path
                transforms:
                  - type: string
                    string: {type: Format, fmt: "/%s"}
              - type: FromEnvironmentFieldPath
                fromFieldPath: domain
                toFieldPath: spec.forProvider.manifest.spec.rules[0].host
              - type: CombineToComposite
                combine:
                  variables:
                    - fromFieldPath: spec.forProvider.manifest.spec.rules[0].host
                    - fromFieldPath: spec.forProvider.manifest.spec.rules[0].http.paths[0].path
                  strategy: string
                  string: {fmt: "https://%s%s"}
                toFieldPath: status.url
