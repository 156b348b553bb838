# The API that application teams see.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xwebapps.platform.example.com
spec:
  group: platform.example.com
  names: {kind: XWebApp, plural: xwebapps}
  claimNames: {kind: WebApp, plural: webapps}
  versions:
    - name: v1alpha1
      served: true
      referenceable: true
      additionalPrinterColumns:
        - {name: URL, type: string, jsonPath: .status.url}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [image]
              properties:
                image:
                  description: The application's container image. It listens on port 8080.
                  type: string
                replicas:
                  description: How many pods run on each spoke.
                  type: integer
                  minimum: 1
                  maximum: 50
                  default: 1
                size:
                  description: How much memory each pod gets.
                  type: string
                  enum: [small, medium, large]
                  default: small
            status:
              type: object
              properties:
                url:
                  description: Where the application answers.
                  type: string
