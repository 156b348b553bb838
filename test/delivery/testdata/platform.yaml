apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xapps.delivery.test}
spec:
  group: delivery.test
  names: {kind: XApp, plural: xapps}
  claimNames: {kind: App, plural: apps}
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
              spoke: {type: string}
              image: {type: string}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: app}
spec:
  compositeTypeRef: {apiVersion: delivery.test/v1, kind: XApp}
  resources:
  - name: web
    base:
      apiVersion: kubernetes.crossplane.io/v1alpha2
      kind: Object
      spec:
        forProvider:
          manifest:
            apiVersion: apps/v1
            kind: Deployment
            metadata: {name: web}
            spec:
              selector: {matchLabels: {app: web}}
              template:
                metadata: {labels: {app: web}}
                spec:
                  containers: [{name: web}]
    patches:
    - {fromFieldPath: spec.spoke, toFieldPath: spec.providerConfigRef.name}
    - {fromFieldPath: spec.claimRef.namespace, toFieldPath: spec.forProvider.manifest.metadata.namespace}
    - {fromFieldPath: spec.image, toFieldPath: "spec.forProvider.manifest.spec.template.spec.containers[0].image"}
