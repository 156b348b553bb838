---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: imageconfigs.pkg.crossplane.io
spec:
  group: pkg.crossplane.io
  names:
    categories:
    - crossplane
    kind: ImageConfig
    listKind: ImageConfigList
    plural: imageconfigs
    singular: imageconfig
  scope: Cluster
  versions:
  - name: v1beta1
    schema:
      openAPIV3Schema:
        description: |-
          An ImageConfig sends packages to another registry, gives them a pull secret, or says who must have signed them.
          Of several that match, the one with the longest prefix wins.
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
            description: ImageConfigSpec says which images are meant, and what to
              do about them.
            properties:
              matchImages:
                items:
                  description: ImageMatch matches the images that start with Prefix.
                  properties:
                    prefix:
                      type: string
                    type:
                      default: Prefix
                      enum:
                      - Prefix
                      type: string
                  required:
                  - prefix
                  type: object
                maxItems: 256
                minItems: 1
                type: array
              registry:
                description: Registry applies to the image as it is after any rewrite.
                properties:
                  authentication:
                    description: RegistryAuthentication names a Docker config Secret
                      in the namespace where packages run.
                    properties:
                      pullSecretRef:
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
                    required:
                    - pullSecretRef
                    type: object
                type: object
              rewriteImage:
                description: RewriteImage replaces the matched prefix.
                properties:
                  prefix:
                    type: string
                required:
                - prefix
                type: object
              verification:
                description: Verification has the image's signature checked before
                  it is pulled.
                properties:
                  cosign:
                    description: Cosign checks the signatures that cosign makes.
                    properties:
                      authorities:
                        description: 'Authorities are alternatives: one that vouches
                          for the image is enough.'
                        items:
                          description: A CosignAuthority is a signer. It has one of
                            key and keyless.
                          properties:
                            attestations:
                              description: Attestations ask for a signed statement
                                of one of these types, in place of a plain signature.
                              items:
                                description: An Attestation is a type of signed statement
                                  about an image.
                                properties:
                                  name:
                                    type: string
                                  predicateType:
                                    description: PredicateType is a URI, or a name
                                      that `cosign attest --type` takes, such as spdxjson.
                                    type: string
                                required:
                                - name
                                - predicateType
                                type: object
                              type: array
                            key:
                              description: KeyReference names a public key.
                              properties:
                                hashAlgorithm:
                                  default: sha256
                                  description: HashAlgorithm is sha224, sha256, sha384
                                    or sha512.
                                  type: string
                                secretRef:
                                  description: SecretKeyReference names a key of a
                                    Secret in the namespace where packages run.
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - key
                                  - name
                                  type: object
                              required:
                              - secretRef
                              type: object
                            keyless:
                              description: Keyless trusts the certificates that Sigstore
                                has issued to some identities.
                              properties:
                                identities:
                                  description: Identities are alternatives.
                                  items:
                                    description: An Identity needs an issuer and a
                                      subject. A regular expression wins over the
                                      exact value.
                                    properties:
                                      issuer:
                                        type: string
                                      issuerRegExp:
                                        type: string
                                      subject:
                                        type: string
                                      subjectRegExp:
                                        type: string
                                    type: object
                                  type: array
                                insecureIgnoreSCT:
                                  description: InsecureIgnoreSCT accepts a certificate
                                    that has no proof of being in a certificate transparency
                                    log.
                                  type: boolean
                              required:
                              - identities
                              type: object
                            name:
                              type: string
                          required:
                          - name
                          type: object
                        maxItems: 64
                        type: array
                    required:
                    - authorities
                    type: object
                  provider:
                    enum:
                    - Cosign
                    type: string
                required:
                - provider
                type: object
            required:
            - matchImages
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
