apiVersion: example.org/v1
kind: App
metadata:
  name: shop
  namespace: dev
spec:
  parameters:
    size: small
