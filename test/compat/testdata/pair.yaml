apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xpairs.example.com}
spec:
  group: example.com
  names: {kind: XPair, plural: xpairs}
  claimNames: {kind: Pair, plural: pairs}
  versions:
    - name: v1
      served: true
      referenceable: true
      schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}
---
# The ConfigMaps take their Objects' names, so a second Object would show on the spoke.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: pair}
spec:
  compositeTypeRef: {apiVersion: example.com/v1, kind: XPair}
  resources:
    - name: left
      base: &base
        apiVersion: kubernetes.crossplane.io/v1alpha2
        kind: Object
        spec:
          providerConfigRef: {name: pairs}
          forProvider:
            manifest: {apiVersion: v1, kind: ConfigMap, metadata: {labels: {pair: "true"}}, data: {greeting: hello}}
      patches: &patches
        - {fromFieldPath: spec.claimRef.namespace, toFieldPath: spec.forProvider.manifest.metadata.namespace}
    - {name: right, base: *base, patches: *patches}
