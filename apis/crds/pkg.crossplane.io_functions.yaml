---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    axle.dev/also-served: v1beta1
    controller-gen.kubebuilder.io/version: v0.23.0
  name: functions.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    categories:
    - crossplane
    - pkg
    kind: Function
    listKind: FunctionList
    plural: functions
    singular: function
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=='Installed')].status
      name: Installed
      type: string
    - jsonPath: .status.conditions[?(@.type=='Healthy')].status
      name: Healthy
      type: string
    - jsonPath: .spec.package
      name: Package
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: A Function runs a package that Composition pipelines call.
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
            description: RuntimePackageSpec is the spec of a package that runs.
            properties:
              commonLabels:
                additionalProperties:
                  type: string
                description: CommonLabels are added to every object that the package
                  holds.
                type: object
              controllerConfigRef:
                description: ControllerConfigRef names a ControllerConfig, which is
                  applied last.
                properties:
                  name:
                    type: string
                required:
                - name
                type: object
              ignoreCrossplaneConstraints:
                default: false
                description: IgnoreCrossplaneConstraints installs a package that asks
                  for another version of Crossplane.
                type: boolean
              package:
                description: |-
                  Package is an OCI reference with a tag or a digest. A Function with the annotation
                  axle.dev/endpoint needs none.
                maxLength: 1024
                type: string
              packagePullPolicy:
                default: IfNotPresent
                description: PackagePullPolicy, when Always, looks a tag up again
                  whenever the hub starts or this object changes.
                enum:
                - Always
                - IfNotPresent
                - Never
                type: string
              packagePullSecrets:
                description: PackagePullSecrets name Docker config Secrets in the
                  namespace where packages run.
                items:
                  description: |-
                    LocalObjectReference contains enough information to let you locate the
                    referenced object inside the same namespace.
                  properties:
                    name:
                      default: ""
                      description: |-
                        Name of the referent.
                        This field is effectively required, but due to backwards compatibility is
                        allowed to be empty. Instances of this type with an empty value here are
                        almost certainly wrong.
                        More info: https://kubernetes.io/docs/concepts/overview/working-with-objects/names/#names
                      type: string
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 64
                type: array
              revisionActivationPolicy:
                default: Automatic
                description: |-
                  RevisionActivationPolicy, when Manual, leaves a new revision inactive until its
                  spec.desiredState is set to Active.
                enum:
                - Automatic
                - Manual
                type: string
              revisionHistoryLimit:
                default: 1
                description: RevisionHistoryLimit is the number of inactive revisions
                  to keep. Zero keeps all.
                format: int64
                minimum: 0
                type: integer
              runtimeConfigRef:
                default:
                  name: default
                description: RuntimeConfigRef names a DeploymentRuntimeConfig. The
                  one named default need not exist.
                properties:
                  apiVersion:
                    default: pkg.crossplane.io/v1beta1
                    type: string
                  kind:
                    default: DeploymentRuntimeConfig
                    enum:
                    - DeploymentRuntimeConfig
                    type: string
                  name:
                    type: string
                required:
                - name
                type: object
              skipDependencyResolution:
                default: false
                description: SkipDependencyResolution installs the package without
                  its dependencies.
                type: boolean
            type: object
          status:
            description: PackageStatus is the state of a package.
            properties:
              builtIn:
                description: BuiltIn names the part of the hub that stands in for
                  this package, such as function-auto-ready.
                type: string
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
              currentIdentifier:
                description: CurrentIdentifier is the spec.package that CurrentRevision
                  came from.
                type: string
              currentRevision:
                description: CurrentRevision names the revision that is in place.
                  After a failed upgrade it is the old one.
                type: string
              endpoint:
                description: Endpoint is the gRPC target of a Function that the hub
                  runs.
                type: string
              resolvedPackage:
                description: ResolvedPackage is CurrentIdentifier after the default
                  registry and ImageConfigs are applied.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
