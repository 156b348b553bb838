---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: deploymentruntimeconfigs.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    categories:
    - crossplane
    kind: DeploymentRuntimeConfig
    listKind: DeploymentRuntimeConfigList
    plural: deploymentruntimeconfigs
    singular: deploymentruntimeconfig
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: A DeploymentRuntimeConfig shapes the Deployment, Service and
          ServiceAccount of Providers and Functions.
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
            description: DeploymentRuntimeConfigSpec holds the templates. The hub
              fills in what they omit.
            properties:
              deploymentTemplate:
                description: DeploymentTemplate is the starting point of a Deployment.
                properties:
                  metadata:
                    description: TemplateMetadata is the part of an object's metadata
                      that a template may set.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      name:
                        description: Name replaces the derived name.
                        type: string
                    type: object
                  spec:
                    description: Spec is a Deployment's spec. The container named
                      package-runtime runs the package.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                type: object
              serviceAccountTemplate:
                description: Template gives an object's metadata.
                properties:
                  metadata:
                    description: TemplateMetadata is the part of an object's metadata
                      that a template may set.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      name:
                        description: Name replaces the derived name.
                        type: string
                    type: object
                type: object
              serviceTemplate:
                description: Template gives an object's metadata.
                properties:
                  metadata:
                    description: TemplateMetadata is the part of an object's metadata
                      that a template may set.
                    properties:
                      annotations:
                        additionalProperties:
                          type: string
                        type: object
                      labels:
                        additionalProperties:
                          type: string
                        type: object
                      name:
                        description: Name replaces the derived name.
                        type: string
                    type: object
                type: object
            type: object
        type: object
    served: true
    storage: true
