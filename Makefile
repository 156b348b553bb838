# `make help` lists the targets. More are in tools/make/*.mk.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
# Axle runs no Kustomize plugin. The first tag drops their loader, which needs the C linker and
# keeps all unused code in the program. The second adds the tests that need a server or a program.
TAGS := kustomize_disable_go_plugin_support
export GOFLAGS := $(shell go env GOFLAGS) -tags=$(TAGS),integration

# A suite keeps about one core busy. Raise -p on a machine with more than two cores.
TEST_FLAGS ?= -p 2 -parallel 8
GO_TEST := go test -ldflags '-s -w' -timeout 20m
UNIT_PACKAGES = $(shell go list -tags $(TAGS) -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v /axle/test/)
RACE_SUITE := ./test/claim
SUITES = $(filter-out $(RACE_SUITE),$(wildcard ./test/*))
INTEGRATION_PACKAGES = $(sort $(dir $(addprefix ./,$(shell git grep --untracked -l '^//go:build.*integration' -- '*_test.go' ':!test'))))

.PHONY: build demo unit test vet lint generate check-generated tools help

# The agent's tag drops gRPC's debug pages, whose templates keep the linker from removing unused methods.
# Recent Linux kernels map far more of a file that the linker wrote than of a copy, so both are copied.
build: ## Write bin/axle and bin/axle-agent
	go build -ldflags '-s -w -X github.com/axle-hub/axle/internal/cli.version=$(VERSION)' -o bin/.linked/ ./cmd/axle
	go build -ldflags '-s -w' -tags grpcnotrace -o bin/.linked/ ./cmd/axle-agent
	install bin/.linked/axle bin/.linked/axle-agent bin/

demo: build ## Run a hub and its spokes on this machine, and tell their story
	bin/axle demo

unit: ## Run the tests that need no server
	@$(GO_TEST) -tags $(TAGS) -vet=off $(UNIT_PACKAGES)

test: tools build ## Run every test, or those in PACKAGES
ifdef PACKAGES
	AXLE_TEST_BIN=$(CURDIR)/bin $(GO_TEST) $(TEST_FLAGS) $(PACKAGES)
else
	@$(GO_TEST) -race -tags $(TAGS) -vet=off $(TEST_FLAGS) $(RACE_SUITE) $(UNIT_PACKAGES)
	@AXLE_TEST_BIN=$(CURDIR)/bin $(GO_TEST) -vet=off $(TEST_FLAGS) $(SUITES) $(INTEGRATION_PACKAGES)
endif

vet: ## Run go build and go vet
	go build -ldflags '-s -w' ./...
	go vet ./...

# The linter's cache holds absolute paths. Shared with another checkout, it would report that one's files.
lint: tools ## Run golangci-lint
	GOLANGCI_LINT_CACHE=$(TOOLS)/lint-cache golangci-lint run ./...

generate: tools ## Write the generated code, CRDs, dashboards and reference
	go generate ./...

check-generated: ## Fail if `make generate` or `go mod tidy` changes a file
	@state() { git status --porcelain; git diff; }; before=$$(state) && $(MAKE) generate && \
		if [ "$$before" != "$$(state)" ]; then git status --short; echo "Generated files were out of date."; exit 1; fi
	go mod tidy -diff

tools: ## Install the programs that tests and checks need into .tools
	@tools/make/tools.sh $(TOOLS)

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "%-16s %s\n", $$1, $$2}' $(MAKEFILE_LIST)

include tools/make/*.mk
