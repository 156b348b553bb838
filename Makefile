# `make help` lists the targets. More are in tools/make/*.mk.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
# The tags drop Kustomize's plugin loader and gRPC's debug pages. Axle uses neither, and each keeps the
# linker from removing unused code. The tag "integration" adds the tests that need a server or a program.
TAGS := kustomize_disable_go_plugin_support,grpcnotrace
# Everything is compiled as a release is. So tests run what users get, and all builds share Go's cache.
export CGO_ENABLED := 0
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -tags=$(TAGS),integration

# A suite keeps about one core busy. Raise -p on a machine with more than two cores.
TEST_FLAGS ?= -p 2 -parallel 8
GO_TEST := go test -ldflags '-s -w' -timeout 20m
UNIT_PACKAGES = $(shell go list -tags $(TAGS) -f '{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}' ./... | grep -v /axle/test/)
RACE_SUITE := ./test/claim
SUITES = $(filter-out $(RACE_SUITE),$(wildcard ./test/*))
INTEGRATION_PACKAGES = $(sort $(dir $(addprefix ./,$(shell git grep --untracked -l '^//go:build.*integration' -- '*_test.go' ':!test'))))

.PHONY: build demo unit test vet lint generate check-generated tools help

# Recent Linux kernels map far more of a file that the linker wrote than of a copy, so both are copied.
build: ## Write bin/axle and bin/axle-agent
	go build -ldflags '-s -w -X github.com/axle-hub/axle/internal/cli.version=$(VERSION)' -o bin/.linked/ ./cmd/axle
	go build -ldflags '-s -w' -o bin/.linked/ ./cmd/axle-agent
	install bin/.linked/axle bin/.linked/axle-agent bin/

demo: build ## Run a hub and its spokes on this machine, and tell their story
	bin/axle demo

unit: ## Run the tests that need no server
	@$(GO_TEST) -tags $(TAGS) -vet=off $(UNIT_PACKAGES)

test: tools build ## Run every test, or those in PACKAGES
ifdef PACKAGES
	$(if $(filter -race,$(TEST_FLAGS)),CGO_ENABLED=1) AXLE_TEST_BIN=$(CURDIR)/bin $(GO_TEST) $(TEST_FLAGS) $(PACKAGES)
else
	@CGO_ENABLED=1 $(GO_TEST) -race -tags $(TAGS) -vet=off $(TEST_FLAGS) $(RACE_SUITE) $(UNIT_PACKAGES)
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
