apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xapps.example.org
spec:
  group: example.org
  names: {kind: XApp, plural: xapps}
  claimNames: {kind: App, plural: apps}
  versions:
  - name: v1
    served: true
    referenceable: true
    schema:
      openAPIV3Schema:
        properties:
          spec:
            type: object
            properties:
              parameters:
                type: object
                x-kubernetes-validations:
                - rule: "!has(self.size) || self.size != 'small' || self.replicas <= 3"
                  message: a small app has at most 3 replicas
                properties:
                  size: {type: string, enum: [small, large]}
                  replicas: {type: integer, default: 2}
