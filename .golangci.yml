version: "2"
run:
  timeout: 30m
  build-tags: [grpcnotrace, integration, kustomize_disable_go_plugin_support]
linters:
  default: standard
  enable: [bodyclose, copyloopvar, depguard, errorlint, misspell, nolintlint, unconvert, usestdlibvars, wastedassign]
  settings:
    # Each layer lists the packages of this module that it may import. Tests may import any.
    depguard:
      rules:
        commands:
          list-mode: lax
          files: ["${base-path}/cmd/**", "${base-path}/internal/cli/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/internal/cli
            - github.com/axle-hub/axle/internal/sandbox
            - github.com/axle-hub/axle/hub
            - github.com/axle-hub/axle/agent
            - github.com/axle-hub/axle/internal/composition
            - github.com/axle-hub/axle/internal/converge
            - github.com/axle-hub/axle/internal/content
            - github.com/axle-hub/axle/internal/trust
            - github.com/axle-hub/axle/placement
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: &up "imports point down the table in docs/architecture.md"}]
        sandbox:
          list-mode: lax
          files: ["${base-path}/internal/sandbox/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/internal/sandbox
            - github.com/axle-hub/axle/examples
            - github.com/axle-hub/axle/internal/composition
            - github.com/axle-hub/axle/internal/converge
            - github.com/axle-hub/axle/internal/content
            - github.com/axle-hub/axle/internal/trust
            - github.com/axle-hub/axle/placement
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: *up}]
        hub:
          list-mode: lax
          files: ["${base-path}/hub/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/hub/internal
            - github.com/axle-hub/axle/internal/composition
            - github.com/axle-hub/axle/internal/converge
            - github.com/axle-hub/axle/internal/content
            - github.com/axle-hub/axle/internal/trust
            - github.com/axle-hub/axle/placement
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: *up}]
        hub-shared:
          files: ["${base-path}/hub/internal/**", "!${base-path}/hub/internal/controller/**", "!$test"]
          deny: [{pkg: github.com/axle-hub/axle/hub/internal/controller, desc: *up}]
        agent:
          list-mode: lax
          files: ["${base-path}/agent/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/agent
            - github.com/axle-hub/axle/internal/composition
            - github.com/axle-hub/axle/internal/converge
            - github.com/axle-hub/axle/internal/content
            - github.com/axle-hub/axle/internal/trust
            - github.com/axle-hub/axle/placement
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: *up}]
        composition:
          list-mode: lax
          files: ["${base-path}/internal/composition/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/internal/composition
            - github.com/axle-hub/axle/internal/converge
            - github.com/axle-hub/axle/internal/content
            - github.com/axle-hub/axle/internal/trust
            - github.com/axle-hub/axle/placement
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: *up}]
        converge:
          list-mode: lax
          files: ["${base-path}/internal/converge/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/internal/converge
            - github.com/axle-hub/axle/internal/content
            - github.com/axle-hub/axle/internal/trust
            - github.com/axle-hub/axle/placement
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: *up}]
        content:
          list-mode: lax
          files: ["${base-path}/internal/content/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/internal/content
            - github.com/axle-hub/axle/internal/trust
            - github.com/axle-hub/axle/placement
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: *up}]
        trust:
          list-mode: lax
          files: ["${base-path}/internal/trust/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/internal/trust
            - github.com/axle-hub/axle/placement
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: *up}]
        placement:
          list-mode: lax
          files: ["${base-path}/placement/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/placement
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: *up}]
        apis:
          list-mode: lax
          files: ["${base-path}/apis/**", "!$test"]
          allow:
            - github.com/axle-hub/axle/apis
          deny: [{pkg: github.com/axle-hub/axle/, desc: *up}]
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets: [std-error-handling]
formatters:
  enable: [gofmt]
issues:
  max-issues-per-linter: 0
  max-same-issues: 0
