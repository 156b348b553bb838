#!/usr/bin/env bash
# Installs the work tree as users do, outside the checkout, and runs the demo with it.
#   release.sh archive      from GoReleaser's archive for this machine
#   release.sh go-install   with "go install", through a git URL that leads to a local repository
set -euo pipefail

module=github.com/axle-hub/axle
top=$(git -C "$(dirname "$0")" rev-parse --show-toplevel)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
mkdir "$work/bin" "$work/elsewhere" "$work/clone"
cd "$work/clone"

# The commit depends on the files alone, so that Go's caches serve a second run.
export GIT_{AUTHOR,COMMITTER}_{NAME=Axle,EMAIL=axle@example.com,DATE=2026-01-01T00:00:00Z}
git init --quiet --initial-branch=main
git --work-tree="$top" add --all
git -c commit.gpgSign=false commit --quiet --no-verify --message "The work tree"
git reset --quiet --hard
commit=$(git rev-parse HEAD)

case "${1-}" in
  archive)
    git remote add origin "https://$module"
    # Only this machine's platform is compiled.
    sed -E "s/(goos:).*/\1 [$(go env GOOS)]/; s/(goarch:).*/\1 [$(go env GOARCH)]/" .goreleaser.yaml >"$work/goreleaser.yaml"
    goreleaser release --snapshot --timeout 2h --config "$work/goreleaser.yaml"
    tar -xzf dist/release/axle_*.tar.gz -C "$work/bin"
    ;;
  go-install)
    cd "$work/elsewhere"
    # Users give no build tags.
    GOBIN=$work/bin GOPRIVATE=$module GIT_CONFIG_COUNT=1 \
      GIT_CONFIG_KEY_0="url.file://$work/clone.insteadOf" GIT_CONFIG_VALUE_0="https://$module" \
      go install -tags= -ldflags='-s -w' "$module/cmd/axle@$commit"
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
