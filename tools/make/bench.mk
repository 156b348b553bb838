# docs/performance.md explains the figures. The machine must be otherwise idle.
BENCH ?= Fleet
BENCH_FLAGS ?=

.PHONY: bench

bench: tools build ## Measure a burst of claims in both Composition modes and all three delivery modes
	AXLE_TEST_TIMEOUT=5m AXLE_TEST_BIN=$(CURDIR)/bin go test ./test/bench -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 2h $(BENCH_FLAGS)
