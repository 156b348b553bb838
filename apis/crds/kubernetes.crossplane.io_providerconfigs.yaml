---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: providerconfigs.kubernetes.crossplane.io
spec:
  group: kubernetes.crossplane.io
  names:
    categories:
    - crossplane
    - provider
    - kubernetes
    kind: ProviderConfig
    listKind: ProviderConfigList
    plural: providerconfigs
    singular: providerconfig
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.credentials.source
      name: SOURCE
      type: string
    - jsonPath: .status.conditions[?(@.type=='Reachable')].status
      name: REACHABLE
      type: string
    - jsonPath: .status.conditions[?(@.type=='AgentConnected')].status
      name: AGENT
      type: string
    - jsonPath: .status.version
      name: VERSION
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: ProviderConfig is the one record of a spoke. Its labels drive
          placement.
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
            description: ProviderConfigSpec says how to reach a spoke, and what may
              be placed on it.
            properties:
              credentials:
                description: Credentials is where the spoke's kubeconfig comes from.
                properties:
                  env:
                    description: Env goes with the source Environment.
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  fs:
                    description: Fs goes with the source Filesystem.
                    properties:
                      path:
                        type: string
                    required:
                    - path
                    type: object
                  secretRef:
                    description: SecretRef goes with the source Secret.
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - key
                    - name
                    - namespace
                    type: object
                  source:
                    description: |-
                      Source is Secret, InjectedIdentity for the hub's own cluster, or Agent for pull mode.
                      Environment and Filesystem need the hub's flag --allow-local-credentials.
                    enum:
                    - None
                    - Secret
                    - InjectedIdentity
                    - Environment
                    - Filesystem
                    - Agent
                    type: string
                required:
                - source
                type: object
              identity:
                description: Identity logs in to a cloud's cluster, in place of the
                  kubeconfig's user.
                properties:
                  env:
                    description: Env goes with the source Environment.
                    properties:
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  fs:
                    description: Fs goes with the source Filesystem.
                    properties:
                      path:
                        type: string
                    required:
                    - path
                    type: object
                  secretRef:
                    description: SecretRef goes with the source Secret.
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                      namespace:
                        type: string
                    required:
                    - key
                    - name
                    - namespace
                    type: object
                  source:
                    description: |-
                      Source is Secret, InjectedIdentity for the hub's own cluster, or Agent for pull mode.
                      Environment and Filesystem need the hub's flag --allow-local-credentials.
                    enum:
                    - None
                    - Secret
                    - InjectedIdentity
                    - Environment
                    - Filesystem
                    - Agent
                    type: string
                  type:
                    description: |-
                      Type is AWSWebIdentityCredentials, GoogleApplicationCredentials,
                      AzureServicePrincipalCredentials or AzureWorkloadIdentityCredentials. The condition Reachable
                      refuses any other.
                    type: string
                required:
                - source
                - type
                type: object
              taints:
                description: Taints repel the claims that do not tolerate them.
                items:
                  description: |-
                    The node this Taint is attached to has the "effect" on
                    any pod that does not tolerate the Taint.
                  properties:
                    effect:
                      description: |-
                        Required. The effect of the taint on pods
                        that do not tolerate the taint.
                        Valid effects are NoSchedule, PreferNoSchedule and NoExecute.
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint
                        was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 64
                type: array
                x-kubernetes-list-type: atomic
              unschedulable:
                description: Unschedulable keeps new copies of claims away. Those
                  that are there stay.
                type: boolean
            required:
            - credentials
            type: object
          status:
            description: ProviderConfigStatus is what the hub and the agent know of
              a spoke.
            properties:
              capacity:
                additionalProperties:
                  anyOf:
                  - type: integer
                  - type: string
                  pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                  x-kubernetes-int-or-string: true
                description: |-
                  Capacity is what the spoke's schedulable nodes have free: allocatable, less the pods' requests.
                  It is absent if nodes or pods may not be listed.
                type: object
              cluster:
                description: |-
                  Cluster is the UID of the namespace kube-system in the cluster that last answered. It is absent
                  if that may not be read.
                type: string
              conditions:
                description: |-
                  Conditions are Reachable, AgentConnected, Identified, which says whether the cluster is the one
                  that the ProviderConfig remembers, and Synced, which says whether the credentials in the spec are
                  the ones in use.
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
              version:
                description: Version is the spoke's Kubernetes version.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
