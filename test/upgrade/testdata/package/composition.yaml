# A Site is a ConfigMap on each spoke. Any version but the first is Healthy only once a test has passed it.
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: site}
spec:
  compositeTypeRef: {apiVersion: upgrade.example.com/v1, kind: XSite}
  mode: Pipeline
  pipeline:
    - step: render
      functionRef: {name: function-patch-and-transform}
      input:
        apiVersion: pt.fn.crossplane.io/v1beta1
        kind: Resources
        resources:
          - name: page
            base:
              apiVersion: kubernetes.crossplane.io/v1alpha2
              kind: Object
              spec:
                health: {celQuery: "object.data.version == 'one' || 'passed' in object.metadata.labels"}
                forProvider:
                  manifest: {apiVersion: v1, kind: ConfigMap}
            patches:
              - {fromFieldPath: spec.version, toFieldPath: spec.forProvider.manifest.data.version}
              - {fromFieldPath: spec.claimRef.name, toFieldPath: spec.forProvider.manifest.metadata.name}
              - {fromFieldPath: spec.fleet.spoke, toFieldPath: spec.forProvider.manifest.metadata.namespace}
