# Each Environment ties the claims in its namespace to the spokes with its label. A new revision of
# a Composition goes from dev to stage to prod.
apiVersion: v1
kind: Namespace
metadata:
  name: dev
---
apiVersion: fleet.axle.dev/v1alpha1
kind: Environment
metadata:
  name: dev
spec:
  spokes:
    matchLabels: {environment: dev}
  placement: {}
  values: {domain: dev.example.com, logLevel: debug}
  rollout: {deadline: 2m}
---
apiVersion: v1
kind: Namespace
metadata:
  name: stage
---
apiVersion: fleet.axle.dev/v1alpha1
kind: Environment
metadata:
  name: stage
spec:
  spokes:
    matchLabels: {environment: stage}
  placement: {}
  values: {domain: stage.example.com, logLevel: info}
  rollout: {after: dev, soak: 10m, deadline: 5m}
---
apiVersion: v1
kind: Namespace
metadata:
  name: prod
---
apiVersion: fleet.axle.dev/v1alpha1
kind: Environment
metadata:
  name: prod
spec:
  spokes:
    matchLabels: {environment: prod}
  placement: {}
  values: {domain: www.example.com, logLevel: warn}
  rollout: {after: stage, soak: 10m, approval: Manual, maxUnavailable: 1, deadline: 5m}
