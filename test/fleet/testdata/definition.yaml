apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata:
  name: xsites.fleet.test
spec:
  group: fleet.test
  names: {kind: XSite, plural: xsites}
  claimNames: {kind: Site, plural: sites}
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
                tag: {type: string, default: v1}
                # spoke is the ProviderConfig of a claim without placement.
                spoke: {type: string}
                # brokenOn is a spoke whose copy gets the image that does not start.
                brokenOn: {type: string}
                volume: {type: boolean}
