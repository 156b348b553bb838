# An application that needs a password. The claim names a Secret, and never holds the value.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xworkers.platform.example.com
spec:
  group: platform.example.com
  names: {kind: XWorker, plural: xworkers}
  claimNames: {kind: Worker, plural: workers}
  versions:
    - name: v1alpha1
      served: true
      referenceable: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [image, passwordSecretName]
              properties:
                image:
                  description: The application's container image. It reads DATABASE_PASSWORD.
                  type: string
                passwordSecretName:
                  description: A Secret in the claim's namespace, with the key "password".
                  type: string
