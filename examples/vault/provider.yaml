# Apply this after ../cloud. provider-aws then takes its keys from Vault, and no Secret on the hub holds them.
# Put in your Vault's address and your registry.
apiVersion: v1
kind: ConfigMap
metadata: {name: provider-aws-vault, namespace: axle-system}
data:
  agent.hcl: |
    vault { address = "https://vault.example.com:8200" }
    auto_auth {
      method "kubernetes" {
        mount_path = "auth/hub"
        config     = { role = "provider-aws" }
      }
    }
    template {
      destination = "/vault/secrets/credentials"
      contents    = <<TEMPLATE
    {{ with secret "secret/data/provider-aws" }}[default]
    aws_access_key_id = {{ .Data.data.access_key }}
    aws_secret_access_key = {{ .Data.data.secret_key }}
    {{ end }}
    TEMPLATE
    }
---
# Vault checks a login with the token that the pod presents.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: provider-aws-vault}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: "system:auth-delegator"}
subjects: [{kind: ServiceAccount, name: provider-aws, namespace: axle-system}]
---
apiVersion: pkg.crossplane.io/v1beta1
kind: DeploymentRuntimeConfig
metadata:
  name: provider-aws
spec:
  serviceAccountTemplate:
    metadata: {name: provider-aws}
  deploymentTemplate:
    spec:
      template:
        spec:
          volumes:
            - {name: vault-config, configMap: {name: provider-aws-vault}}
            - {name: vault-secrets, emptyDir: {medium: Memory}}
          # The first agent writes the file before the provider starts, and the second keeps it up to date.
          initContainers:
            - name: vault-init
              image: &image registry.example.com/hashicorp/vault:2.0.1
              command: [vault, agent, -config=/vault/config/agent.hcl, -exit-after-auth]
              env: &home [{name: HOME, value: /vault}]
              securityContext: &restricted
                allowPrivilegeEscalation: false
                capabilities: {drop: [ALL]}
                readOnlyRootFilesystem: true
              volumeMounts: &mounts
                - {name: vault-config, mountPath: /vault/config}
                - {name: vault-secrets, mountPath: /vault/secrets}
          containers:
            - name: package-runtime
              args: [--leader-election]
              volumeMounts: [{name: vault-secrets, mountPath: /vault/secrets, readOnly: true}]
            - name: vault
              image: *image
              command: [vault, agent, -config=/vault/config/agent.hcl]
              env: *home
              securityContext: *restricted
              volumeMounts: *mounts
---
apiVersion: aws.crossplane.io/v1beta1
kind: ProviderConfig
metadata:
  name: aws
spec:
  credentials: {source: Filesystem, fs: {path: /vault/secrets/credentials}}
