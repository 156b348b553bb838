# Crossplane 1.20 with provider-kubernetes and one other provider, in outline. A uid stands for the
# one that the API server gives, and REGISTRY for the test's registry.
apiVersion: v1
kind: Namespace
metadata: {name: crossplane-system}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: crossplane, namespace: crossplane-system, labels: {app: crossplane}}
spec:
  replicas: 2
  selector: {matchLabels: {app: crossplane}}
  template:
    metadata: {labels: {app: crossplane}}
    spec: {containers: [{name: crossplane, image: "registry.example.com/crossplane/crossplane:v1.20.0", args: [core, start]}]}
---
apiVersion: pkg.crossplane.io/v1
kind: Provider
metadata: {name: kubernetes, uid: uid-of-kubernetes}
spec: {package: "REGISTRY/provider-kubernetes:v0.18.0"}
---
apiVersion: pkg.crossplane.io/v1
kind: ProviderRevision
metadata:
  name: kubernetes-0123456789ab
  uid: uid-of-revision-kubernetes
  labels: {pkg.crossplane.io/package: kubernetes}
  finalizers: [revision.pkg.crossplane.io]
  ownerReferences: [{apiVersion: pkg.crossplane.io/v1, kind: Provider, name: kubernetes, uid: uid-of-kubernetes, controller: true}]
spec: {desiredState: Active, image: "REGISTRY/provider-kubernetes:v0.18.0", revision: 1}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: kubernetes-0123456789ab
  namespace: crossplane-system
  ownerReferences:
    - {apiVersion: pkg.crossplane.io/v1, kind: ProviderRevision, name: kubernetes-0123456789ab, uid: uid-of-revision-kubernetes, controller: true}
spec:
  selector: {matchLabels: &kubernetes {pkg.crossplane.io/provider: provider-kubernetes, pkg.crossplane.io/revision: kubernetes-0123456789ab}}
  template:
    metadata: {labels: *kubernetes}
    spec: {containers: [{name: package-runtime, image: "REGISTRY/provider-kubernetes:v0.18.0"}]}
---
apiVersion: pkg.crossplane.io/v1beta1
kind: DeploymentRuntimeConfig
metadata: {name: disk}
spec:
  deploymentTemplate: {spec: {template: {spec: {containers: [{name: package-runtime, args: [--debug]}]}}}}
---
apiVersion: pkg.crossplane.io/v1
kind: Provider
metadata: {name: disk, uid: uid-of-disk}
spec: {package: "REGISTRY/provider-disk:v1.0.0", runtimeConfigRef: {name: disk}}
---
apiVersion: pkg.crossplane.io/v1
kind: ProviderRevision
metadata:
  name: disk-0123456789ab
  uid: uid-of-revision-disk
  labels: {pkg.crossplane.io/package: disk}
  finalizers: [revision.pkg.crossplane.io]
  ownerReferences: [{apiVersion: pkg.crossplane.io/v1, kind: Provider, name: disk, uid: uid-of-disk, controller: true}]
spec: {desiredState: Active, image: "REGISTRY/provider-disk:v1.0.0", revision: 1, tlsServerSecretName: disk-tls-server}
status:
  objectRefs: [{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, name: disks.disk.example.com}]
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: disks.disk.example.com
  ownerReferences:
    - {apiVersion: pkg.crossplane.io/v1, kind: ProviderRevision, name: disk-0123456789ab, uid: uid-of-revision-disk, controller: true}
spec:
  group: disk.example.com
  scope: Cluster
  names: {kind: Disk, plural: disks}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: disk-0123456789ab
  namespace: crossplane-system
  ownerReferences:
    - {apiVersion: pkg.crossplane.io/v1, kind: ProviderRevision, name: disk-0123456789ab, uid: uid-of-revision-disk, controller: true}
---
apiVersion: v1
kind: Service
metadata:
  name: disk
  namespace: crossplane-system
  ownerReferences:
    - {apiVersion: pkg.crossplane.io/v1, kind: ProviderRevision, name: disk-0123456789ab, uid: uid-of-revision-disk, controller: true}
spec:
  selector: {pkg.crossplane.io/provider: provider-disk, pkg.crossplane.io/revision: disk-0123456789ab}
  ports: [{name: webhook, port: 9443, targetPort: webhook}]
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: disk-0123456789ab
  namespace: crossplane-system
  ownerReferences:
    - {apiVersion: pkg.crossplane.io/v1, kind: ProviderRevision, name: disk-0123456789ab, uid: uid-of-revision-disk, controller: true}
spec:
  selector: {matchLabels: &disk {pkg.crossplane.io/provider: provider-disk, pkg.crossplane.io/revision: disk-0123456789ab}}
  template:
    metadata: {labels: *disk}
    spec:
      serviceAccountName: disk-0123456789ab
      containers: [{name: package-runtime, image: "REGISTRY/provider-disk:v1.0.0", args: [--debug]}]
