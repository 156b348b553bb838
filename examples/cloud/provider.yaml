# provider-aws, with the IAM role that its ServiceAccount takes. Put in your registry and account.
apiVersion: pkg.crossplane.io/v1beta1
kind: DeploymentRuntimeConfig
metadata:
  name: provider-aws
spec:
  serviceAccountTemplate:
    metadata:
      name: provider-aws
      annotations:
        eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/hub-provider
  deploymentTemplate:
    spec:
      template:
        spec:
          containers:
            - name: package-runtime
              args: [--leader-election]
---
apiVersion: pkg.crossplane.io/v1
kind: Provider
metadata:
  name: provider-aws
spec:
  package: registry.example.com/crossplane-contrib/provider-aws:v0.58.0
  runtimeConfigRef: {name: provider-aws}
