#!/usr/bin/env bash
# Makes the clusters of this folder, installs Axle on them and applies the examples.
# "make kind-up" builds what it needs. Run again, it keeps the clusters and installs the new images.
set -euo pipefail
cd "$(dirname "$0")/.."

: "${AXLE:?the path of axle}" "${IMAGES:?the folder of the image archives}" "${ARCH:?their architecture}"
: "${REGISTRY:?the registry in their names}" "${TAG:?their tag}"
spokes=(dev stage prod)
gateway_port=30443

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# server prints the URL of a cluster's API on the network that kind's nodes share. The one in your
# kubeconfig is on loopback, which no pod can reach.
server() {
  kind get kubeconfig --internal --name "axle-$1" | sed -n 's/^ *server: //p'
}

# install_chart CLUSTER CHART REPOSITORY [FLAG...]
install_chart() {
  local archive=$IMAGES/$3-$ARCH.tar
  kind load image-archive "$archive" --name "axle-$1"
  # The tag stays the same from build to build, so the checksum is what replaces the pods.
  helm upgrade --install "$2" "charts/$2" --kube-context "kind-axle-$1" --namespace axle-system --create-namespace \
    --set-string "image.registry=$REGISTRY,image.repository=$3,image.tag=$TAG,image.pullPolicy=Never" \
    --set-string "podAnnotations.image-checksum=$(cksum <"$archive" | cut -d' ' -f1)" \
    --wait --timeout 5m "${@:4}"
}

hub() { kubectl --context kind-axle-hub "$@"; }

existing=$(kind get clusters)
for cluster in hub "${spokes[@]}"; do
  if grep -qx "axle-$cluster" <<<"$existing"; then
    kind export kubeconfig --name "axle-$cluster"
  else
    kind create cluster --config "kind-configs/$cluster.yaml" --wait 5m
  fi
done

install_chart hub axle-hub axle --set "gateway.service.type=NodePort,gateway.service.nodePort=$gateway_port"
hub_node=$(server hub | sed 's|^https://||; s|:[0-9]*$||')

for spoke in "${spokes[@]}"; do
  address=$(server "$spoke")
  "$AXLE" spoke add "$spoke" --context kind-axle-hub --from-context "kind-axle-$spoke" \
    --server "$address" --label "environment=$spoke" --dir "$work/$spoke"
  hub apply --filename "$work/$spoke"
  "$AXLE" spoke token "$spoke" --context kind-axle-hub >"$work/token"
  install_chart "$spoke" axle-agent axle-agent --set-string "hub.address=$hub_node:$gateway_port" --set-file "hub.token=$work/token"
done
for condition in Reachable AgentConnected; do
  hub wait --for "condition=$condition" --timeout 2m providerconfigs.kubernetes.crossplane.io "${spokes[@]}"
done

# The examples' images do not exist. Kubernetes' pause image stands in for them.
cp -R examples/platform examples/environments "$work"
find "$work/platform" "$work/environments" -name '*.yaml' -exec \
  sed -i.orig -E 's|registry\.example\.com/[a-z/]+:[0-9.]+|registry.k8s.io/pause:3.10|' {} +
hub apply --recursive --filename "$work/platform"
hub wait --for condition=Offered --timeout 2m xrd/xwebapps.platform.example.com
hub apply --recursive --filename "$work/environments"
hub wait --for condition=Healthy --timeout 5m webapps --all --all-namespaces

kubectl config use-context kind-axle-hub
hub get webapps --all-namespaces
