# Images and chart archives. By default they have the names that the charts in this checkout expect.
REGISTRY ?= ghcr.io/axle-hub
TAG ?= $(shell sed -n 's/^appVersion: //p' charts/axle-hub/Chart.yaml)
ARCHES ?= amd64 arm64

.PHONY: images push-images charts push-charts

images: ## Build the images into dist/images, with no Docker daemon
	for arch in $(ARCHES); do \
		GOOS=linux GOARCH=$$arch go build -tags $(TAGS) -o dist/linux-$$arch/ \
			-ldflags '-s -w -X github.com/axle-hub/axle/internal/cli.version=v$(TAG)' ./cmd/axle ./cmd/axle-agent || exit; \
	done
	go run ./tools/images -registry $(REGISTRY) -tag $(TAG) -out dist/images $(push) $(ARCHES:%=dist/linux-%/*)

push-images: push := -push
push-images: images ## Build the images and push them to REGISTRY

charts: ## Pack the charts into dist/charts
	helm package charts/axle-hub charts/axle-agent --version $(TAG) --app-version $(TAG) --destination dist/charts

push-charts: charts ## Pack the charts and push them to REGISTRY/charts
	helm push dist/charts/axle-hub-$(TAG).tgz oci://$(REGISTRY)/charts
	helm push dist/charts/axle-agent-$(TAG).tgz oci://$(REGISTRY)/charts
