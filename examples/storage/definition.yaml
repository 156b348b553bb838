# An application with data. The demo adds it to the platform, to show what a typo does to its volume.
apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xwikis.platform.example.com
spec:
  group: platform.example.com
  names: {kind: XWiki, plural: xwikis}
  claimNames: {kind: Wiki, plural: wikis}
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
              properties:
                storage:
                  description: The size of its volume. Omitted, the pages last only as long as the pod.
                  type: string
