apiVersion: platform.example.com/v1alpha1
kind: Wiki
metadata:
  name: wiki
  namespace: dev
spec:
  storage: 1Gi
