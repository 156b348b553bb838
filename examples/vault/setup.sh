#!/usr/bin/env bash
# Lets provider-aws, and nothing else, read its AWS keys from Vault. It needs an administrator's login to
# Vault, the hub as kubectl's current context, and the keys in AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY.
set -euo pipefail

hub() { kubectl config view --minify --flatten --output "jsonpath={.clusters[0].cluster.$1}"; }

# A value of "-" is read from standard input, which keeps it out of the list of processes.
printf %s "$AWS_SECRET_ACCESS_KEY" | vault kv put -mount=secret provider-aws access_key="$AWS_ACCESS_KEY_ID" secret_key=-

vault policy write provider-aws - <<POLICY
path "secret/data/provider-aws" { capabilities = ["read"] }
POLICY

vault auth enable -path=hub kubernetes
hub certificate-authority-data | base64 --decode |
  vault write auth/hub/config kubernetes_host="$(hub server)" kubernetes_ca_cert=- disable_local_ca_jwt=true
vault write auth/hub/role/provider-aws token_policies=provider-aws token_ttl=1h \
  bound_service_account_names=provider-aws bound_service_account_namespaces=axle-system
