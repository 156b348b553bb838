apiVersion: apiextensions.crossplane.io/v1
kind: CompositeResourceDefinition
metadata: {name: xparcels.fault.test}
spec:
  group: fault.test
  names: {kind: XParcel, plural: xparcels}
  claimNames: {kind: Parcel, plural: parcels}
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
                release: {type: string}
                parts: {type: integer}
            status:
              type: object
              properties:
                # delivered is the release that the first part has on the spoke.
                delivered: {type: string}
---
{apiVersion: v1, kind: Namespace, metadata: {name: patient}}
---
# No fault lasts long enough for a rollout to be undone here.
apiVersion: fleet.axle.dev/v1alpha1
kind: Environment
metadata: {name: patient}
spec:
  spokes: {matchLabels: {fleet: fault}}
  rollout: {maxUnavailable: 1, deadline: 1h}
---
{apiVersion: v1, kind: Namespace, metadata: {name: hasty}}
---
apiVersion: fleet.axle.dev/v1alpha1
kind: Environment
metadata: {name: hasty}
spec:
  spokes: {matchLabels: {fleet: fault}}
  rollout: {maxUnavailable: 1, deadline: 3s}
