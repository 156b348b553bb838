apiVersion: platform.example.com/v1alpha1
kind: BucketApp
metadata:
  name: thumbnails
  namespace: media
spec:
  image: registry.example.com/thumbnails:1.0.0
