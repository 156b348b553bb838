name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      # The upgrade test builds an earlier commit.
      - uses: actions/checkout@v5
        with: {persist-credentials: false, fetch-depth: 0}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      # Ubuntu forbids the user namespaces that bubblewrap needs.
      - run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  kind:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with: {persist-credentials: false}
      - uses: actions/setup-go@v6
        with: {go-version-file: go.mod}
      - uses: mamba-org/setup-micromamba@v2
        with: {init-shell: none}
      - run: go install "sigs.k8s.io/kind@$(go list -m -f '{{.Version}}' sigs.k8s.io/kind)"
      # Four clusters need more than the default.
      - run: sudo sysctl fs.inotify.max_user_instances=512 fs.inotify.max_user_watches=524288
      - run: make kind-up
      - run: make kind-down
