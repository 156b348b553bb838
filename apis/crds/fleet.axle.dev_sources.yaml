---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: sources.fleet.axle.dev
spec:
  group: fleet.axle.dev
  names:
    categories:
    - axle
    kind: Source
    listKind: SourceList
    plural: sources
    singular: source
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.environment
      name: Environment
      type: string
    - jsonPath: .status.conditions[?(@.type=='Synced')].status
      name: Synced
      type: string
    - jsonPath: .status.conditions[?(@.type=='Ready')].status
      name: Ready
      type: string
    - jsonPath: .status.resources.total
      name: Resources
      type: integer
    - jsonPath: .status.conditions[?(@.type=='Synced')].message
      name: Status
      type: string
    - jsonPath: .status.commit
      name: Commit
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Source keeps the hub in step with one folder of a git repository.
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
            description: SourceSpec says which folder to apply, and what it may do.
            properties:
              deletionPolicy:
                description: DeletionPolicy says what deleting the Source does to
                  its resources. Omitted, it is Orphan.
                enum:
                - Orphan
                - Delete
                type: string
              environment:
                description: |-
                  Environment confines the Source to claims, SealedSecrets and ConfigMaps in that Environment's
                  namespaces. Omitted, the Source may apply whatever the hub may.
                maxLength: 253
                type: string
              git:
                description: Git is the repository.
                properties:
                  ref:
                    description: |-
                      Ref is a branch, a tag, a full name such as refs/tags/v1, or a commit's 40 digits. Omitted, it
                      is the repository's default branch.
                    maxLength: 255
                    type: string
                  secretRef:
                    description: |-
                      SecretRef names the credentials. HTTPS reads username and password, or bearerToken, or githubAppID,
                      githubAppInstallationID, githubAppPrivateKey and githubAppBaseURL; and ca.crt. SSH reads identity, known_hosts and, for a locked key, password.
                    properties:
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: Namespace is the Secret's namespace. Omitted,
                          it is the hub's own.
                        maxLength: 63
                        type: string
                    required:
                    - name
                    type: object
                  url:
                    description: URL is https://HOST/PATH, http://HOST/PATH, ssh://USER@HOST/PATH
                      or USER@HOST:PATH.
                    maxLength: 2048
                    type: string
                    x-kubernetes-validations:
                    - message: must be https://, http://, ssh:// or USER@HOST:PATH
                      rule: self.matches('^((https?|ssh)://[^/]|[A-Za-z0-9_.-]+@[^/:]+:)')
                    - message: 'must not hold a password: use secretRef'
                      rule: '!self.matches(''^[a-z]+://[^/]*:[^/]*@'')'
                required:
                - url
                type: object
                x-kubernetes-validations:
                - message: credentials are never sent over plain HTTP
                  rule: '!(self.url.startsWith(''http://'') && has(self.secretRef))'
              helm:
                description: Helm applies where the folder is a chart.
                properties:
                  releaseName:
                    description: ReleaseName is .Release.Name. Omitted, it is the
                      Source's name.
                    maxLength: 53
                    type: string
                  values:
                    description: Values are merged last.
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  valuesFiles:
                    description: ValuesFiles are merged over the chart's values.yaml,
                      in order. Paths start at the chart.
                    items:
                      maxLength: 1024
                      type: string
                    maxItems: 16
                    type: array
                    x-kubernetes-list-type: atomic
                type: object
              interval:
                default: 1m
                description: Interval is the time between two looks at the repository.
                maxLength: 32
                type: string
                x-kubernetes-validations:
                - message: must be a duration of at least 1s
                  rule: duration(self) >= duration('1s')
              namespace:
                description: |-
                  Namespace is for resources that name none, and is a chart's .Release.Namespace. Omitted, it is the
                  first of namespaces, or else the Environment's first, or "default" for a Source without an Environment.
                maxLength: 63
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
              namespaces:
                description: |-
                  Namespaces narrows a Source with an Environment to some of that Environment's namespaces. Omitted,
                  it may write in all of them.
                items:
                  maxLength: 63
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                  type: string
                maxItems: 1000
                minItems: 1
                type: array
                x-kubernetes-list-type: set
              path:
                description: |-
                  Path is the folder, from the top of the repository. It holds plain YAML or JSON, a
                  kustomization or a Helm chart. Omitted, it is the top.
                maxLength: 1024
                type: string
                x-kubernetes-validations:
                - message: must be a path inside the repository, without '..' or a
                    leading '/'
                  rule: '!self.startsWith(''/'') && !self.matches(''(^|/)[.][.](/|$)'')'
              prune:
                description: |-
                  Prune deletes a resource from the hub once it has left the folder, and the claims, composites and
                  Objects that the commit changed are Healthy. One that was there before a Source applied it is left,
                  and one that holds data is retained. Omitted, it stays.
                type: boolean
              suspend:
                description: Suspend stops polling, applying and pruning.
                type: boolean
              webhook:
                description: Webhook lets a git server's push notifications wake the
                  Source. Omitted, they are refused.
                properties:
                  secretRef:
                    description: SecretRef names a Secret whose key "token" is the
                      webhook's secret on the git server.
                    properties:
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        type: string
                      namespace:
                        description: Namespace is the Secret's namespace. Omitted,
                          it is the hub's own.
                        maxLength: 63
                        type: string
                    required:
                    - name
                    type: object
                required:
                - secretRef
                type: object
            required:
            - git
            type: object
            x-kubernetes-validations:
            - message: namespaces narrows a Source that has an environment
              rule: '!has(self.namespaces) || (has(self.environment) && size(self.environment)
                > 0)'
          status:
            default:
              observedGeneration: -1
            description: SourceStatus is what a Source last did.
            properties:
              commit:
                description: Commit is the last commit that was applied and pruned
                  in full.
                type: string
              conditions:
                description: |-
                  Conditions are Synced (the hub holds what the folder says) and Ready (Synced, and every
                  resource is ready).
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
              fetchedCommit:
                description: FetchedCommit is the commit that the ref last pointed
                  to.
                type: string
              observedGeneration:
                description: ObservedGeneration is the generation that this status
                  describes.
                format: int64
                type: integer
              observedSyncRequest:
                description: ObservedSyncRequest is the last value of the sync-requested
                  annotation that was acted on.
                type: string
              pendingPrune:
                description: PendingPrune is set while deletions wait for `axle source
                  confirm`.
                properties:
                  count:
                    description: Count is how many resources would be deleted.
                    format: int32
                    type: integer
                  id:
                    description: ID stands for the commit and the folder, so that
                      a confirmation covers nothing else.
                    type: string
                  resources:
                    description: Resources names the first 50 of them.
                    items:
                      type: string
                    type: array
                    x-kubernetes-list-type: atomic
                required:
                - count
                - id
                type: object
              resources:
                description: Resources counts the folder's resources.
                properties:
                  applied:
                    description: Applied is how many of them are on the hub as the
                      folder has them.
                    format: int32
                    type: integer
                  ready:
                    description: Ready is how many of those are ready.
                    format: int32
                    type: integer
                  total:
                    description: Total is how many the folder holds.
                    format: int32
                    type: integer
                required:
                - applied
                - ready
                - total
                type: object
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
