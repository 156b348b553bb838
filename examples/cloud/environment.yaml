# Apply this once provider-aws is installed.
apiVersion: aws.crossplane.io/v1beta1
kind: ProviderConfig
metadata:
  name: aws
spec:
  credentials: {source: InjectedIdentity}
---
apiVersion: v1
kind: Namespace
metadata:
  name: media
---
apiVersion: fleet.axle.dev/v1alpha1
kind: Environment
metadata:
  name: media
spec:
  spokes:
    matchLabels: {environment: media}
  placement: {count: 1}
  values:
    aws:
      account: "111122223333"
      oidcProvider: oidc.eks.eu-west-1.amazonaws.com/id/EXAMPLE
