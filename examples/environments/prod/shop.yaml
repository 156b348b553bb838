apiVersion: platform.example.com/v1alpha1
kind: WebApp
metadata:
  name: shop
  namespace: prod
spec:
  image: registry.example.com/shop:2.0.0
  replicas: 3
  size: medium
