---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    axle.dev/also-served: v1alpha1
    controller-gen.kubebuilder.io/version: v0.23.0
  name: objects.kubernetes.crossplane.io
spec:
  group: kubernetes.crossplane.io
  names:
    categories:
    - crossplane
    - managed
    - kubernetes
    kind: Object
    listKind: ObjectList
    plural: objects
    singular: object
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.forProvider.manifest.kind
      name: KIND
      type: string
    - jsonPath: .spec.forProvider.manifest.apiVersion
      name: APIVERSION
      priority: 1
      type: string
    - jsonPath: .spec.forProvider.manifest.metadata.name
      name: METANAME
      priority: 1
      type: string
    - jsonPath: .spec.forProvider.manifest.metadata.namespace
      name: METANAMESPACE
      priority: 1
      type: string
    - jsonPath: .spec.providerConfigRef.name
      name: PROVIDERCONFIG
      type: string
    - jsonPath: .status.conditions[?(@.type=='Synced')].status
      name: SYNCED
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: READY
      type: string
    - jsonPath: .status.conditions[?(@.type=='Healthy')].status
      name: HEALTHY
      type: string
    - jsonPath: .status.conditions[?(@.type=='Drifted')].status
      name: DRIFTED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: Object delivers one Kubernetes resource to one spoke.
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
            description: ObjectSpec is the superset of what v1alpha1 and v1alpha2
              accept.
            properties:
              connectionDetails:
                description: ConnectionDetails are fields of resources on the spoke,
                  for the connection secret.
                items:
                  description: ConnectionDetail is one field of a resource on the
                    spoke.
                  properties:
                    apiVersion:
                      type: string
                    fieldPath:
                      description: FieldPath is the field. A Secret's data is decoded.
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    resourceVersion:
                      description: ResourceVersion is accepted and has no effect.
                      type: string
                    toConnectionSecretKey:
                      description: ToConnectionSecretKey is the value's key in the
                        connection secret.
                      type: string
                    uid:
                      description: UID is accepted and has no effect.
                      type: string
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              deletionPolicy:
                default: Delete
                description: DeletionPolicy Orphan leaves the resource when the Object
                  is deleted or names another.
                enum:
                - Orphan
                - Delete
                type: string
              drift:
                description: Drift says what happens when the resource is changed
                  on the spoke. Omitted, it is repaired.
                properties:
                  ignore:
                    description: Ignore lists field paths of the manifest that others
                      may change.
                    items:
                      type: string
                    maxItems: 256
                    type: array
                    x-kubernetes-list-type: atomic
                  policy:
                    description: Policy Report shows drift and leaves it. Omitted,
                      it is repaired.
                    enum:
                    - Repair
                    - Report
                    type: string
                type: object
              forProvider:
                description: ForProvider holds the resource.
                properties:
                  deletionPropagationPolicy:
                    description: |-
                      DeletionPropagationPolicy says what deleting the resource does to those that it owns on the spoke, such
                      as a Job's pods. Omitted, it is Background.
                    enum:
                    - Orphan
                    - Background
                    - Foreground
                    type: string
                  manifest:
                    description: Manifest is the resource. Without a name it takes
                      the Object's.
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - manifest
                type: object
              health:
                description: Health decides the condition Healthy. Omitted, the resource's
                  status does.
                properties:
                  celQuery:
                    description: CelQuery is a CEL expression over `object`, the resource
                      on the spoke. True means healthy.
                    maxLength: 8192
                    type: string
                required:
                - celQuery
                type: object
              managementPolicies:
                description: |-
                  ManagementPolicies lists what may be done to the resource. Omitted, it allows everything;
                  empty, it pauses the Object. Of this, managementPolicy and the annotation
                  kubernetes.crossplane.io/managementType, the most restrictive wins.
                items:
                  description: ManagementAction is one thing that may be done to a
                    resource.
                  enum:
                  - Observe
                  - Create
                  - Update
                  - Delete
                  - LateInitialize
                  - '*'
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              managementPolicy:
                description: ManagementPolicy is how v1alpha1 spells managementPolicies.
                enum:
                - Default
                - ObserveCreateUpdate
                - ObserveDelete
                - Observe
                type: string
              providerConfigRef:
                default:
                  name: default
                description: ProviderConfigRef names the spoke.
                properties:
                  name:
                    type: string
                  policy:
                    description: Policy is accepted and has no effect.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - name
                type: object
              providerRef:
                description: ProviderRef is accepted and has no effect, as in provider-kubernetes.
                properties:
                  name:
                    type: string
                  policy:
                    description: Policy is accepted and has no effect.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - name
                type: object
              publishConnectionDetailsTo:
                description: 'PublishConnectionDetailsTo is accepted and has no effect:
                  there are no external secret stores.'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              readiness:
                description: Readiness decides the condition Ready.
                properties:
                  celQuery:
                    description: CelQuery is a CEL expression over `object`, the resource
                      on the spoke.
                    maxLength: 8192
                    type: string
                  policy:
                    default: SuccessfulCreate
                    description: |-
                      Policy is SuccessfulCreate (the resource exists and is up to date), DeriveFromObject (its Ready
                      condition is true), AllTrue (it has conditions, all true) or DeriveFromCelQuery.
                    enum:
                    - SuccessfulCreate
                    - DeriveFromObject
                    - AllTrue
                    - DeriveFromCelQuery
                    type: string
                type: object
                x-kubernetes-validations:
                - message: celQuery must be set if policy is DeriveFromCelQuery
                  rule: '!has(self.policy) || self.policy != ''DeriveFromCelQuery''
                    || (has(self.celQuery) && size(self.celQuery) > 0)'
              references:
                description: References are resources on the hub that must exist first,
                  and that values are copied from.
                items:
                  description: |-
                    Reference makes an Object wait for a resource on the hub, and may copy a value from it. The
                    resource is not deleted before the Object.
                  properties:
                    dependsOn:
                      description: DependsOn waits for the resource to exist.
                      properties:
                        apiVersion:
                          description: APIVersion defaults to that of Object.
                          type: string
                        kind:
                          description: Kind defaults to Object.
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Namespace is omitted for a cluster-scoped resource.
                          type: string
                      required:
                      - name
                      type: object
                    fromObject:
                      description: FromObject copies a field if toFieldPath is set,
                        and otherwise only waits for the resource.
                      properties:
                        apiVersion:
                          description: APIVersion defaults to that of Object.
                          type: string
                        fieldPath:
                          description: FieldPath is the field to read.
                          type: string
                        kind:
                          description: Kind defaults to Object.
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Namespace is omitted for a cluster-scoped resource.
                          type: string
                      required:
                      - name
                      type: object
                    patchesFrom:
                      description: PatchesFrom copies a field into the manifest.
                      properties:
                        apiVersion:
                          description: APIVersion defaults to that of Object.
                          type: string
                        fieldPath:
                          description: FieldPath is the field to read.
                          type: string
                        kind:
                          description: Kind defaults to Object.
                          type: string
                        name:
                          type: string
                        namespace:
                          description: Namespace is omitted for a cluster-scoped resource.
                          type: string
                      required:
                      - name
                      type: object
                    toFieldPath:
                      description: |-
                        ToFieldPath is where the value goes. With patchesFrom it starts at the manifest and defaults to
                        fieldPath. With fromObject it starts at the Object, and must lead into the manifest.
                      type: string
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-type: atomic
              secretValues:
                description: |-
                  SecretValues Mirror shows a Secret's values in status.atProvider, for a Composition that
                  patches from them. Omitted, they are redacted.
                enum:
                - Redact
                - Mirror
                type: string
              updatePolicy:
                description: |-
                  UpdatePolicy Recreate deletes the resource and makes it anew when an immutable field changes.
                  Omitted, such a change stalls.
                enum:
                - InPlace
                - Recreate
                type: string
              watch:
                description: 'Watch is accepted and has no effect: every resource
                  is watched.'
                type: boolean
              writeConnectionSecretToRef:
                description: WriteConnectionSecretToRef names the Secret on the hub
                  that receives the connection details.
                properties:
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - name
                - namespace
                type: object
            required:
            - forProvider
            type: object
          status:
            description: ObjectStatus is what is known of the resource on the spoke.
            properties:
              atProvider:
                description: AtProvider mirrors the resource.
                properties:
                  manifest:
                    description: Manifest is the resource as it is on the spoke, without
                      managed fields and secret values.
                    type: object
                    x-kubernetes-map-type: atomic
                    x-kubernetes-preserve-unknown-fields: true
                  omitted:
                    description: |-
                      Omitted names the largest fields of the resource that Manifest lacks, because they would make the
                      Object too large to store. Of `metadata` the name, namespace, UID and version always stay.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              conditions:
                description: Conditions are Synced, Ready, Healthy and Drifted.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              drift:
                description: Drift is the last drift that was seen. It stays after
                  the repair.
                items:
                  description: Drift is one field that differed from the manifest.
                  properties:
                    found:
                      description: Found is the spoke's value.
                      type: string
                    manager:
                      description: Manager is the field manager that made the change,
                        if it is known.
                      type: string
                    path:
                      description: Path is the field, or "." for a deleted resource.
                      type: string
                    time:
                      description: Time is when it happened.
                      format: date-time
                      type: string
                    wanted:
                      description: Wanted is the manifest's value.
                      type: string
                  required:
                  - path
                  - time
                  type: object
                type: array
                x-kubernetes-list-type: atomic
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  is about.
                format: int64
                type: integer
              unknownFields:
                description: UnknownFields are the manifest's fields that were left
                  out, because the spoke's schema lacks them.
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
