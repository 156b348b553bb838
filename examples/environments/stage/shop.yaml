apiVersion: platform.example.com/v1alpha1
kind: WebApp
metadata:
  name: shop
  namespace: stage
spec:
  image: registry.example.com/shop:2.0.0
  replicas: 2
  size: small
