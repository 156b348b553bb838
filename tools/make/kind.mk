# A fleet in kind. It needs Docker and kind.
.PHONY: kind-up kind-down

kind-up: ARCHES = $(shell go env GOHOSTARCH)
kind-up: tools build images ## Make hub, dev, stage and prod in kind, with Axle and the examples
	AXLE=bin/axle IMAGES=dist/images ARCH=$(ARCHES) REGISTRY=$(REGISTRY) TAG=$(TAG) kind-configs/up.sh

kind-down: ## Remove those clusters
	kind delete clusters axle-hub axle-dev axle-stage axle-prod
