---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: carriers.fields.axle.dev
spec:
  group: fields.axle.dev
  names:
    kind: Carrier
    listKind: CarrierList
    plural: carriers
    singular: carrier
  scope: Namespaced
  versions:
  - name: v1
    schema:
      openAPIV3Schema:
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          fleet:
            description: Fleet is what the claim's Environment and placement add.
              The hub sets it.
            properties:
              change:
                description: |-
                  Change identifies what a rollout last gave the composite. It makes a change of labels or
                  annotations alone a new generation, so that health from before it is not mistaken for its own.
                type: string
              driftPolicy:
                description: DriftPolicy is the default spec.drift.policy of the composite's
                  Objects.
                enum:
                - Repair
                - Report
                type: string
              spoke:
                description: Spoke replaces a missing or `default` providerConfigRef
                  on the composite's Objects.
                type: string
              values:
                description: |-
                  Values are merged into the Composition's environment. They hold the Environment's values and,
                  for a placed copy, `spoke: {name, labels}`.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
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
          placement:
            description: |-
              Placement chooses the spokes that get a copy of the claim. Empty, it chooses every spoke of
              the claim's Environment.
            properties:
              count:
                description: Count is how many spokes get a copy. Omitted, every matching
                  spoke does.
                format: int32
                maximum: 1000
                minimum: 1
                type: integer
              failoverAfter:
                description: |-
                  FailoverAfter is how long a spoke may be unreachable before its copy moves to another, such
                  as "10m". Omitted, an unreachable spoke keeps its copy. It needs a count.
                maxLength: 32
                pattern: ^([0-9]{1,5}(\.[0-9]+)?(ms|s|m|h))+$
                type: string
              minFree:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: MinFree is the free capacity that a spoke needs to get
                  a new copy, by resource name.
                maxProperties: 16
                type: object
              minVersion:
                description: MinVersion is the oldest Kubernetes version that gets
                  a new copy, such as "1.31".
                pattern: ^v?(0|[1-9][0-9]{0,3})(\.[0-9]{1,4}){1,2}$
                type: string
              selector:
                description: Selector keeps the spokes whose ProviderConfig has these
                  labels.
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
              spreadBy:
                description: |-
                  SpreadBy is a label key. The copies are spread evenly over its values, and a spoke without
                  it gets none.
                maxLength: 317
                type: string
              statefulMoves:
                description: |-
                  StatefulMoves says whether a copy that holds cloud resources or a PersistentVolumeClaim may
                  leave its spoke, which deletes them. Omitted, it may not.
                enum:
                - Forbid
                - Allow
                type: string
              tolerations:
                description: Tolerations admit spokes with these taints.
                items:
                  description: A Toleration admits spokes with a matching taint, as
                    a Pod's does nodes.
                  properties:
                    effect:
                      description: Effect is the taint's effect. Omitted, every effect
                        matches.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Key is the taint's key. Omitted, every key matches.
                      maxLength: 317
                      type: string
                    operator:
                      description: Operator is Equal, the default, or Exists, which
                        matches every value.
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
                    rule: has(self.key) || (has(self.operator) && self.operator ==
                      'Exists')
                maxItems: 32
                type: array
                x-kubernetes-list-type: atomic
            type: object
          placementStatus:
            description: Placement counts the claim's copies by state.
            properties:
              copies:
                description: Copies is how many exist.
                format: int32
                type: integer
              desired:
                description: Desired is how many copies the placement asks for.
                format: int32
                type: integer
              drifted:
                description: Drifted counts the copies that have drifted.
                format: int32
                type: integer
              environment:
                description: Environment is the claim's Environment, if it has one.
                type: string
              failing:
                description: Failing lists the first 10 copies that are not Healthy,
                  are stranded or cannot leave.
                items:
                  description: FailingSpoke says what is wrong with the copy on one
                    spoke.
                  properties:
                    message:
                      description: Message is the cause.
                      type: string
                    spoke:
                      description: Spoke is the ProviderConfig's name.
                      type: string
                  required:
                  - message
                  - spoke
                  type: object
                maxItems: 10
                type: array
                x-kubernetes-list-type: atomic
              healthy:
                description: Healthy counts the copies that are Healthy.
                format: int32
                type: integer
              leaving:
                description: Leaving counts the copies that are to be removed, or
                  are being deleted.
                format: int32
                type: integer
              primary:
                description: Primary is the spoke whose copy fills the claim's resourceRef,
                  status and connection secret.
                type: string
              ready:
                description: Ready counts the copies that are Ready.
                format: int32
                type: integer
              spokes:
                description: Spokes names the first 20 spokes that have a copy.
                items:
                  type: string
                maxItems: 20
                type: array
                x-kubernetes-list-type: atomic
              stranded:
                description: |-
                  Stranded counts the copies on spokes that the claim may no longer reach. They are neither
                  changed nor removed.
                format: int32
                type: integer
              unreachable:
                description: Unreachable counts the copies on spokes that are not
                  Reachable.
                format: int32
                type: integer
            required:
            - copies
            - desired
            - healthy
            - ready
            type: object
          rolloutStatus:
            description: Rollout tells how far the latest change has come.
            properties:
              attempt:
                description: Attempt identifies the try that is undone, or being undone.
                  A retry makes another.
                type: string
              change:
                description: Change identifies the claim's spec, revision and Environment
                  values that are being rolled out.
                type: string
              message:
                description: Message says what the rollout waits for, or why it stopped.
                type: string
              phase:
                description: Phase is where the rollout stands.
                type: string
              revision:
                description: Revision is the CompositionRevision that is part of the
                  change.
                type: string
              total:
                description: Total counts the copies that are to get it.
                format: int32
                type: integer
              updated:
                description: Updated counts the copies that have the change.
                format: int32
                type: integer
            required:
            - change
            - phase
            - total
            - updated
            type: object
        required:
        - fleet
        - placement
        - placementStatus
        - rolloutStatus
        type: object
    served: true
    storage: true
