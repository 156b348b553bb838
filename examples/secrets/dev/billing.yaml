# The SealedSecret billing-db goes beside this file. It opens on one hub only, so seal it yourself:
# docs/secrets.md has the command.
apiVersion: platform.example.com/v1alpha1
kind: Worker
metadata:
  name: billing
  namespace: dev
spec:
  image: registry.example.com/billing:1.0.0
  passwordSecretName: billing-db
