---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: retainedresources.fleet.axle.dev
spec:
  group: fleet.axle.dev
  names:
    categories:
    - axle
    kind: RetainedResource
    listKind: RetainedResourceList
    plural: retainedresources
    shortNames:
    - retained
    singular: retainedresource
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.spoke
      name: Spoke
      type: string
    - jsonPath: .spec.resource.kind
      name: Kind
      type: string
    - jsonPath: .spec.resource.namespace
      name: Namespace
      type: string
    - jsonPath: .spec.resource.name
      name: Resource
      type: string
    - jsonPath: .spec.cause
      name: Cause
      type: string
    - jsonPath: .spec.since
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          A RetainedResource records a resource that holds data and that nothing wants any more. Nobody
          deleted it by name, so it stays until a person decides. The hub makes the record, and deletes it when
          the resource is wanted again. Deleting the record deletes nothing else.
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
            description: RetainedResourceSpec says what is retained and why. People
              set only the action.
            properties:
              action:
                description: Action is a person's decision. The record goes once it
                  is carried out. Omitted, the resource stays retained.
                enum:
                - Delete
                - Release
                type: string
              cause:
                description: |-
                  Cause is why the holder let it go, such as LeftRender, LeftFolder, TargetChanged,
                  NamespaceDeleted or Moved.
                type: string
              claim:
                description: Claim is the claim that the holder was composed for,
                  if any.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              data:
                description: Data says what deleting it would lose.
                type: string
              environment:
                description: Environment is that of the claim or the Source, if any.
                type: string
              holder:
                description: Holder is the Object, composite or Source that let it
                  go.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              resource:
                description: Resource is what is retained.
                properties:
                  apiVersion:
                    type: string
                  kind:
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              since:
                description: Since is when it was retained.
                format: date-time
                type: string
              spoke:
                description: Spoke is the ProviderConfig of the resource's cluster.
                  Omitted, the resource is on the hub.
                type: string
            required:
            - cause
            - data
            - holder
            - resource
            - since
            type: object
          status:
            description: RetainedResourceStatus says why an action has not been carried
              out.
            properties:
              conditions:
                description: Conditions holds Synced, which is False while an action
                  waits or is refused.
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
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
