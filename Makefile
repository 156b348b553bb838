# `make help` lists the targets. More are in tools/make/*.mk.
TOOLS := $(CURDIR)/.tools
export PATH := $(TOOLS)/bin:$(PATH)

VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
# Each suite runs its own API servers, so more than two at once only slow each other down.
TEST_FLAGS ?= -p 2 -parallel 8
PACKAGES ?= ./...

.PHONY: build demo test lint generate check-generated tools help

# The tag drops gRPC's debug pages, whose templates keep the linker from removing unused methods.
# Recent Linux kernels map far more of a file that the linker wrote than of a copy, so both are copied.
build: ## Write bin/axle and bin/axle-agent
	go build -ldflags '-s -w -X github.com/axle-hub/axle/internal/cli.version=$(VERSION)' -o bin/.linked/ ./cmd/axle
	go build -ldflags '-s -w' -tags grpcnotrace -o bin/.linked/ ./cmd/axle-agent
	install bin/.linked/axle bin/.linked/axle-agent bin/

demo: build ## Run a hub and its spokes on this machine, and tell their story
	bin/axle demo

test: tools build ## Run every test, or those in PACKAGES
	AXLE_TEST_BIN=$(CURDIR)/bin go test -ldflags '-s -w' -timeout 20m $(TEST_FLAGS) $(PACKAGES)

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
