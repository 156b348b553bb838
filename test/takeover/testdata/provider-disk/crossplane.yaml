apiVersion: meta.pkg.crossplane.io/v1
kind: Provider
metadata: {name: provider-disk}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: disks.disk.example.com}
spec:
  group: disk.example.com
  scope: Cluster
  names: {kind: Disk, plural: disks}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]
