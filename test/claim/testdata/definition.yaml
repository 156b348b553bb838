apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xmemos.claim.test
spec:
  group: claim.test
  names: {kind: XMemo, plural: xmemos}
  claimNames: {kind: Memo, plural: memos}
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
                text: {type: string}
                namespace: {type: string}
                options:
                  type: object
                  additionalProperties: {type: string}
            status:
              type: object
              properties:
                delivered: {type: string}
