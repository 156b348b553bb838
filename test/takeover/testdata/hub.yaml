# One claim in legacy mode, with an unnamed template, written as Crossplane 1.20 writes without
# server-side apply. The test adds the XRD's two CRDs.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xmemos.office.example.com
  finalizers: [defined.apiextensions.crossplane.io, offered.apiextensions.crossplane.io]
spec:
  group: office.example.com
  names: {kind: XMemo, plural: xmemos}
  claimNames: {kind: Memo, plural: memos}
  versions:
    - name: v1
      served: true
      referenceable: true
      schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {text: {type: string}}}}}}
---
apiVersion: apiextensions.crossplane.io/v1
kind: Composition
metadata: {name: memos}
spec:
  compositeTypeRef: {apiVersion: office.example.com/v1, kind: XMemo}
  resources:
    - base:
        apiVersion: kubernetes.crossplane.io/v1alpha2
        kind: Object
        spec:
          providerConfigRef: {name: office}
          # No Object has this field, and the API server has always dropped it.
          reclaimPolicy: Delete
          forProvider: {manifest: {apiVersion: v1, kind: ConfigMap, metadata: {namespace: default}, data: {from: office}}}
      patches:
        - {fromFieldPath: spec.text, toFieldPath: spec.forProvider.manifest.data.text}
        - {fromFieldPath: spec.claimRef.name, toFieldPath: spec.forProvider.manifest.metadata.name}
---
apiVersion: kubernetes.crossplane.io/v1alpha1
kind: ProviderConfig
metadata: {name: office, finalizers: [in-use.crossplane.io]}
spec:
  credentials: {source: Secret, secretRef: {namespace: default, name: dev-kubeconfig, key: kubeconfig}}
---
apiVersion: office.example.com/v1
kind: Memo
metadata: {name: lunch, namespace: dev, finalizers: [finalizer.apiextensions.crossplane.io]}
spec:
  text: at noon
  compositionRef: {name: memos}
  resourceRef: {apiVersion: office.example.com/v1, kind: XMemo, name: lunch-x7k2p}
---
apiVersion: office.example.com/v1
kind: XMemo
metadata:
  name: lunch-x7k2p
  uid: uid-of-composite
  finalizers: [composite.apiextensions.crossplane.io]
  labels: {crossplane.io/claim-name: lunch, crossplane.io/claim-namespace: dev, crossplane.io/composite: lunch-x7k2p}
spec:
  text: at noon
  claimRef: {apiVersion: office.example.com/v1, kind: Memo, name: lunch, namespace: dev}
  compositionRef: {name: memos}
  resourceRefs: [{apiVersion: kubernetes.crossplane.io/v1alpha2, kind: Object, name: lunch-x7k2p-9qz4m}]
---
apiVersion: kubernetes.crossplane.io/v1alpha2
kind: Object
metadata:
  name: lunch-x7k2p-9qz4m
  generateName: lunch-x7k2p-
  finalizers: [finalizer.managedresource.crossplane.io]
  labels: {crossplane.io/claim-name: lunch, crossplane.io/claim-namespace: dev, crossplane.io/composite: lunch-x7k2p}
  ownerReferences:
    - {apiVersion: office.example.com/v1, kind: XMemo, name: lunch-x7k2p, uid: uid-of-composite, controller: true, blockOwnerDeletion: true}
spec:
  providerConfigRef: {name: office}
  forProvider:
    manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: lunch, namespace: default}, data: {from: office, text: at noon}}
