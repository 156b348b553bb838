apiVersion: meta.pkg.crossplane.io/v1
kind: Configuration
metadata:
  name: bucket-app
spec:
  # The hub meets both of these itself. provider-aws is installed by ../provider.yaml.
  dependsOn:
    - provider: crossplane-contrib/provider-kubernetes
      version: ">=v0.11.0"
    - function: crossplane-contrib/function-patch-and-transform
      version: ">=v0.7.0"
