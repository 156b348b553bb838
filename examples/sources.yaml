# Apply this file once, with your repository's URL. The platform folder may hold anything; each of
# the others is confined to its Environment.
apiVersion: fleet.axle.dev/v1alpha1
kind: Source
metadata:
  name: platform
spec:
  git: {url: "https://git.example.com/platform.git", ref: main}
  path: platform
  prune: true
---
apiVersion: fleet.axle.dev/v1alpha1
kind: Source
metadata:
  name: dev
spec:
  git: {url: "https://git.example.com/platform.git", ref: main}
  path: environments/dev
  environment: dev
  prune: true
---
apiVersion: fleet.axle.dev/v1alpha1
kind: Source
metadata:
  name: stage
spec:
  git: {url: "https://git.example.com/platform.git", ref: main}
  path: environments/stage
  environment: stage
  prune: true
---
apiVersion: fleet.axle.dev/v1alpha1
kind: Source
metadata:
  name: prod
spec:
  git: {url: "https://git.example.com/platform.git", ref: main}
  path: environments/prod
  environment: prod
  prune: true
