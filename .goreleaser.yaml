# The archives of a release. Its images and charts come from tools/make/images.mk.
version: 2
project_name: axle
dist: dist/release

builds:
  - &build
    id: axle
    binary: axle
    main: ./cmd/axle
    env: [CGO_ENABLED=0]
    goos: [linux, darwin]
    goarch: [amd64, arm64]
    flags: [-trimpath]
    tags: [grpcnotrace, kustomize_disable_go_plugin_support]
    ldflags: ["-s -w -X github.com/axle-hub/axle/internal/cli.version=v{{ .Version }}"]
    mod_timestamp: "{{ .CommitTimestamp }}"
  - <<: *build
    id: axle-agent
    binary: axle-agent
    main: ./cmd/axle-agent

archives:
  # No version in the name, so that a link to the latest release stays the same.
  - name_template: "axle_{{ .Os }}_{{ .Arch }}"
    formats: [tar.gz]

checksum:
  name_template: checksums.txt

release:
  prerelease: auto
