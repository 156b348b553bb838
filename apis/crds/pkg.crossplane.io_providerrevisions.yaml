---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: providerrevisions.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    categories:
    - crossplane
    - pkgrev
    kind: ProviderRevision
    listKind: ProviderRevisionList
    plural: providerrevisions
    singular: providerrevision
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Healthy')].status
      name: Healthy
      type: string
    - jsonPath: .spec.revision
      name: Revision
      type: integer
    - jsonPath: .spec.image
      name: Image
      type: string
    - jsonPath: .spec.desiredState
      name: State
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A ProviderRevision is one image of a Provider. The hub makes
          it.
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
              RevisionSpec records one image of a package. Fields that Crossplane wrote and Axle does not read
              are kept, for the way back.
            properties:
              contents:
                description: Contents is what the image holds, so that a hub needs
                  no registry for what is installed.
                properties:
                  crossplane:
                    description: 'Crossplane is the range of Crossplane versions that
                      the package accepts. Omitted: any.'
                    type: string
                  dependsOn:
                    items:
                      description: Dependency is a package that another needs.
                      properties:
                        kind:
                          description: Kind is one of the three types of package.
                          enum:
                          - Configuration
                          - Provider
                          - Function
                          type: string
                        package:
                          description: Package is a repository, without tag or digest.
                          type: string
                        version:
                          description: Version is a range of semantic versions, or
                            a digest.
                          type: string
                      required:
                      - kind
                      - package
                      - version
                      type: object
                    maxItems: 256
                    type: array
                  family:
                    description: Family is the provider family whose kinds this Provider
                      may use.
                    type: string
                  name:
                    description: Name is the name in the package's crossplane.yaml.
                    type: string
                  objects:
                    items:
                      description: ObjectReference names a cluster-scoped object of
                        a package.
                      properties:
                        apiVersion:
                          type: string
                        kind:
                          type: string
                        name:
                          type: string
                      required:
                      - apiVersion
                      - kind
                      - name
                      type: object
                    maxItems: 4000
                    type: array
                  requestsPermissions:
                    description: RequestsPermissions is set if the package asks for
                      rights beyond its own kinds. The hub grants none.
                    type: boolean
                  runtimeImage:
                    description: 'RuntimeImage is the image to run. Omitted: the package''s
                      own.'
                    type: string
                required:
                - name
                type: object
              desiredState:
                description: DesiredState is Active or Inactive. Set it only under
                  the Manual activation policy.
                type: string
              digest:
                description: Digest is what Image pointed to when it was pulled. A
                  revision made by Crossplane has none.
                type: string
              image:
                description: Image is the package's spec.package.
                type: string
              revision:
                description: Revision orders a package's revisions, the latest last.
                format: int64
                type: integer
            required:
            - image
            - revision
            type: object
            x-kubernetes-preserve-unknown-fields: true
          status:
            description: RevisionStatus is the state of a revision.
            properties:
              conditions:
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
              fingerprint:
                description: |-
                  Fingerprint identifies those objects as they were installed. When it no longer matches, the
                  hub installs them again.
                type: string
              objectRefs:
                description: ObjectRefs lists the objects that the revision installed.
                items:
                  description: ObjectReference names a cluster-scoped object of a
                    package.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                  required:
                  - apiVersion
                  - kind
                  - name
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
