---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: environments.fleet.axle.dev
spec:
  group: fleet.axle.dev
  names:
    categories:
    - axle
    kind: Environment
    listKind: EnvironmentList
    plural: environments
    shortNames:
    - env
    singular: environment
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.spokes
      name: Spokes
      type: integer
    - jsonPath: .status.reachableSpokes
      name: Reachable
      type: integer
    - jsonPath: .spec.rollout.after
      name: After
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          An Environment ties the claims of some namespaces to the spokes that they may reach, and says how
          those claims are placed and how changes to them roll out.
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
            description: EnvironmentSpec is what an administrator asks of an Environment.
            properties:
              dataPolicy:
                description: |-
                  DataPolicy says what becomes of a resource that holds data, and that nobody deleted by name.
                  Omitted, it is retained until a person confirms.
                enum:
                - Retain
                - Delete
                type: string
              drift:
                description: Drift is the default for the Objects of the Environment's
                  claims.
                properties:
                  policy:
                    description: Policy applies to Objects that state none. Omitted,
                      drift is repaired.
                    enum:
                    - Repair
                    - Report
                    type: string
                type: object
              namespaces:
                description: Namespaces hold the Environment's claims. Omitted, it
                  is the namespace with the Environment's name.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                type: array
                x-kubernetes-list-type: set
              placement:
                description: |-
                  Placement gives every claim a copy on each chosen spoke. Omitted, only claims with a
                  spec.placement of their own are placed.
                properties:
                  count:
                    description: Count is how many spokes get a copy. Omitted, every
                      matching spoke does.
                    format: int32
                    maximum: 1000
                    minimum: 1
                    type: integer
                  minFree:
                    additionalProperties:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    description: MinFree is the free capacity that a spoke needs to
                      get a new copy, by resource name.
                    maxProperties: 16
                    type: object
                  minVersion:
                    description: MinVersion is the oldest Kubernetes version that
                      gets a new copy, such as "1.31".
                    pattern: ^v?(0|[1-9][0-9]{0,3})(\.[0-9]{1,4}){1,2}$
                    type: string
                  selector:
                    description: Selector keeps the spokes whose ProviderConfig has
                      these labels.
                    properties:
                      matchExpressions:
                        description: matchExpressions is a list of label selector
                          requirements. The requirements are ANDed.
                        items:
                          description: |-
                            A label selector requirement is a selector that contains values, a key, and an operator that
                            relates the key and values.
                          properties:
                            key:
                              description: key is the label key that the selector
                                applies to.
                              type: string
                            operator:
                              description: |-
                                operator represents a key's relationship to a set of values.
                                Valid operators are In, NotIn, Exists and DoesNotExist.
                              type: string
                            values:
                              description: |-
                                values is an array of string values. If the operator is In or NotIn,
                                the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                the values array must be empty. This array is replaced during a strategic
                                merge patch.
                              items:
                                type: string
                              type: array
                              x-kubernetes-list-type: atomic
                          required:
                          - key
                          - operator
                          type: object
                        type: array
                        x-kubernetes-list-type: atomic
                      matchLabels:
                        additionalProperties:
                          type: string
                        description: |-
                          matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                          map is equivalent to an element of matchExpressions, whose key field is "key", the
                          operator is "In", and the values array contains only "value". The requirements are ANDed.
                        type: object
                    type: object
                    x-kubernetes-map-type: atomic
                  spreadBy:
                    description: |-
                      SpreadBy is a label key. The copies are spread evenly over its values, and a spoke without
                      it gets none.
                    maxLength: 317
                    type: string
                  tolerations:
                    description: Tolerations admit spokes with these taints.
                    items:
                      description: A Toleration admits spokes with a matching taint,
                        as a Pod's does nodes.
                      properties:
                        effect:
                          description: Effect is the taint's effect. Omitted, every
                            effect matches.
                          enum:
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: Key is the taint's key. Omitted, every key
                            matches.
                          maxLength: 317
                          type: string
                        operator:
                          description: Operator is Equal, the default, or Exists,
                            which matches every value.
                          enum:
                          - Equal
                          - Exists
                          type: string
                        value:
                          description: Value is the taint's value.
                          maxLength: 63
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: a toleration without a key needs the operator Exists
                        rule: has(self.key) || (has(self.operator) && self.operator
                          == 'Exists')
                    maxItems: 32
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              rollout:
                description: |-
                  Rollout makes changes move in waves, and new Composition revisions wait at its gates.
                  Omitted, every change reaches every spoke at once.
                properties:
                  after:
                    description: |-
                      After names the Environment in which a Composition revision must be Healthy before it enters
                      this one. Omitted, the latest revision is the candidate.
                    maxLength: 63
                    type: string
                  approval:
                    description: Approval is Manual if a revision also waits for `axle
                      promote`. Omitted, it is Automatic.
                    enum:
                    - Automatic
                    - Manual
                    type: string
                  deadline:
                    description: Deadline is how long a wave has to become Healthy
                      before the change is undone. Omitted, it is 10m.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                    x-kubernetes-validations:
                    - message: must be at least 1s
                      rule: duration(self) >= duration('1s')
                  maxUnavailable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      MaxUnavailable is how many copies of one claim change in one wave: a number, or a percentage
                      that is rounded down to at least 1. Omitted, it is 1.
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 1 to 100000, or a percentage
                        from 1% to 100%
                      rule: 'type(self) == int ? self >= 1 && self <= 100000 : self.matches(''^([1-9][0-9]?|100)%$'')'
                  soak:
                    description: Soak is how long it must have been Healthy there,
                      such as "10m". Omitted, it is zero.
                    maxLength: 32
                    pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                    type: string
                type: object
                x-kubernetes-validations:
                - message: 'soak needs after: it is the time spent in that Environment'
                  rule: '!has(self.soak) || has(self.after)'
              sharedNamespaces:
                description: |-
                  SharedNamespaces are those on the hub in which the descendants of every claim may read and compose,
                  beside the claim's own. Omitted, there are none.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 100
                type: array
                x-kubernetes-list-type: set
              spokes:
                description: |-
                  Spokes selects the only ProviderConfigs that the claims may reach, of those that belong to no other
                  Environment. Omitted, it selects none. An empty selector selects none too, and is reported as invalid.
                properties:
                  matchExpressions:
                    description: matchExpressions is a list of label selector requirements.
                      The requirements are ANDed.
                    items:
                      description: |-
                        A label selector requirement is a selector that contains values, a key, and an operator that
                        relates the key and values.
                      properties:
                        key:
                          description: key is the label key that the selector applies
                            to.
                          type: string
                        operator:
                          description: |-
                            operator represents a key's relationship to a set of values.
                            Valid operators are In, NotIn, Exists and DoesNotExist.
                          type: string
                        values:
                          description: |-
                            values is an array of string values. If the operator is In or NotIn,
                            the values array must be non-empty. If the operator is Exists or DoesNotExist,
                            the values array must be empty. This array is replaced during a strategic
                            merge patch.
                          items:
                            type: string
                          type: array
                          x-kubernetes-list-type: atomic
                      required:
                      - key
                      - operator
                      type: object
                    type: array
                    x-kubernetes-list-type: atomic
                  matchLabels:
                    additionalProperties:
                      type: string
                    description: |-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                      map is equivalent to an element of matchExpressions, whose key field is "key", the
                      operator is "In", and the values array contains only "value". The requirements are ANDed.
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              values:
                description: Values are merged into each Composition's environment.
                  The key `spoke` is Axle's.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
          status:
            default:
              observedGeneration: -1
            description: EnvironmentStatus is what the hub observes of an Environment.
            properties:
              conditions:
                description: Conditions holds Ready and, while the spec is refused,
                  Stalled.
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
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              reachableSpokes:
                description: ReachableSpokes counts those of them that are Reachable.
                format: int32
                type: integer
              revisions:
                description: |-
                  Revisions tells, for each Composition, which revision the Environment runs and what the next
                  one waits for. It is kept only where there is a rollout policy, or another Environment follows.
                items:
                  description: RevisionStatus is where one Composition stands in one
                    Environment.
                  properties:
                    candidate:
                      description: Candidate is the revision that waits to enter.
                      type: string
                    composition:
                      description: Composition is the Composition's name.
                      type: string
                    current:
                      description: Current is the revision that the Environment's
                        claims run, or are moving to.
                      type: string
                    healthySince:
                      description: HealthySince is when every claim of the Composition
                        became Healthy on the current revision.
                      format: date-time
                      type: string
                    message:
                      description: Message explains the gate or, without a candidate,
                        the state.
                      type: string
                    state:
                      description: State is how the current revision fares.
                      type: string
                    waitingFor:
                      description: WaitingFor is the gate at which the candidate waits.
                      type: string
                  required:
                  - composition
                  - current
                  - state
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - composition
                x-kubernetes-list-type: map
              spokes:
                description: Spokes counts the ProviderConfigs that the claims may
                  reach.
                format: int32
                type: integer
            type: object
        type: object
        x-kubernetes-validations:
        - message: an Environment's name has at most 63 characters
          rule: size(self.metadata.name) <= 63
    served: true
    storage: true
    subresources:
      status: {}
