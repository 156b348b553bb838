apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xvaults.secret.example.com}
spec:
  group: secret.example.com
  names: {kind: XVault, plural: xvaults}
  claimNames: {kind: Vault, plural: vaults}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              id: {type: string}
              spoke: {type: string}
              fault: {type: string}
              note: {type: string}
              password: {type: string}
          status:
            type: object
            properties:
              address: {type: string}
              copies: {type: object, additionalProperties: {type: string}}
