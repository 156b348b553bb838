#!/usr/bin/env bash
# Installs the last commit as users do, outside the checkout, and runs the demo with it.
#   release.sh archive      from GoReleaser's archive for this machine
#   release.sh go-install   with "go install", through a git URL that leads to a local clone
set -euo pipefail

module=github.com/axle-hub/axle
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
git clone --quiet --no-tags "$(git -C "$(dirname "$0")" rev-parse --show-toplevel)" "$work/clone"
mkdir "$work/bin" "$work/elsewhere"
cd "$work/clone"
commit=$(git rev-parse HEAD)

case "${1-}" in
  archive)
    git remote set-url origin "https://$module"
    # Only this machine's platform is compiled.
    sed -E "s/(goos:).*/\1 [$(go env GOOS)]/; s/(goarch:).*/\1 [$(go env GOARCH)]/" .goreleaser.yaml >"$work/goreleaser.yaml"
    goreleaser release --snapshot --timeout 2h --config "$work/goreleaser.yaml"
    tar -xzf dist/release/axle_*.tar.gz -C "$work/bin"
    ;;
  go-install)
    cd "$work/elsewhere"
    GOBIN=$work/bin GOPRIVATE=$module GIT_CONFIG_COUNT=1 \
      GIT_CONFIG_KEY_0="url.file://$work/clone.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
      go install "$module/cmd/axle@$commit"
    ;;
  *)
    echo "usage: release.sh archive|go-install" >&2
    exit 2
    ;;
esac

cd "$work/elsewhere"
rm -rf "$work/clone"
"$work/bin/axle" version
"$work/bin/axle" demo
