---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: controllerconfigs.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    kind: ControllerConfig
    listKind: ControllerConfigList
    plural: controllerconfigs
    singular: controllerconfig
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A ControllerConfig shapes a package's Deployment. Its own labels and annotations go to the
          Deployment and the ServiceAccount. Prefer a DeploymentRuntimeConfig.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: |-
              Spec takes metadata (the pod's labels and annotations), replicas, image, imagePullPolicy,
              imagePullSecrets, serviceAccountName, nodeName, nodeSelector, affinity, tolerations,
              priorityClassName, runtimeClassName, podSecurityContext, securityContext, resources, args, env,
              envFrom, ports, volumes and volumeMounts. A package that uses it reports any other field.
            type: object
            x-kubernetes-preserve-unknown-fields: true
        type: object
    served: true
    storage: true
