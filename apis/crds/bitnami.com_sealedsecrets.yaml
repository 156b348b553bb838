---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: sealedsecrets.bitnami.com
spec:
  group: bitnami.com
  names:
    kind: SealedSecret
    listKind: SealedSecretList
    plural: sealedsecrets
    singular: sealedsecret
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Synced')].message
      name: Status
      type: string
    - jsonPath: .status.conditions[?(@.type=='Synced')].status
      name: Synced
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A SealedSecret is a Secret encrypted for the hub, safe to keep in git. The hub unseals it into a
          Secret of the same name.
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
            description: SealedSecretSpec holds the encrypted values and the rest
              of the Secret.
            properties:
              data:
                description: Data is an obsolete format that holds the whole Secret.
                  Axle does not unseal it.
                type: string
              encryptedData:
                additionalProperties:
                  type: string
                description: EncryptedData holds each of the Secret's values, encrypted
                  and in base64.
                type: object
              template:
                description: Template gives the parts of the Secret that are not secret.
                properties:
                  data:
                    additionalProperties:
                      type: string
                    description: Data holds more values. Each is a Go template that
                      can use the decrypted values by their keys.
                    nullable: true
                    type: object
                  immutable:
                    description: Immutable makes the Secret refuse changes to its
                      data.
                    type: boolean
                  metadata:
                    description: SecretMetadata is the metadata of the Secret. Other
                      fields are kept and have no effect.
                    nullable: true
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
                        description: Name records what the Secret was called when
                          it was sealed.
                        type: string
                      namespace:
                        description: Namespace records where the Secret was when it
                          was sealed.
                        type: string
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  type:
                    description: Type is the Secret's type. Omitted, it is Opaque.
                    type: string
                type: object
            required:
            - encryptedData
            type: object
          status:
            description: SealedSecretStatus says whether the Secret is in place.
            properties:
              conditions:
                description: Conditions holds Synced.
                items:
                  description: Condition admits both a standard condition and the
                    Sealed Secrets controller's, which has no reason.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    lastUpdateTime:
                      description: LastUpdateTime is written only by the Sealed Secrets
                        controller.
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      type: string
                    type:
                      type: string
                  required:
                  - status
                  - type
                  type: object
                type: array
              observedGeneration:
                format: int64
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
