apiVersion: platform.example.com/v1alpha1
kind: WebApp
metadata:
  name: shop
  namespace: dev
spec:
  image: registry.example.com/shop:2.1.0
