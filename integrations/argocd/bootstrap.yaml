# Installs the hub, and then your repository's Sources. Set your repository's URL, and pin the
# chart to a release. Deleting either Application deletes nothing.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: axle-hub
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
    namespace: axle-system
  sources:
    - repoURL: https://github.com/axle-hub/axle.git
      targetRevision: main
      path: charts/axle-hub
      helm: {releaseName: axle-hub}
  syncPolicy:
    automated: {selfHeal: true}
    syncOptions: [CreateNamespace=true, ServerSideApply=true]
---
# The hub installs its own CRDs as it starts, so this Application retries until Source is served.
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata:
  name: axle-sources
  namespace: argocd
spec:
  project: default
  destination:
    server: https://kubernetes.default.svc
  sources:
    - repoURL: https://git.example.com/platform.git
      targetRevision: main
      path: .
      directory: {include: sources.yaml}
  syncPolicy:
    automated: {selfHeal: true}
    syncOptions: [ServerSideApply=true]
    retry:
      limit: 20
      backoff: {duration: 5s, factor: 2, maxDuration: 1m}
