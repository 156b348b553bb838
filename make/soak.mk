SOAK_SEED ?= 0
SOAK_FAULTS ?= 500

.PHONY: soak
soak: tools ## Run the long fault suite
	AXLE_TEST_TIMEOUT=3m go test ./test/fault -count=1 -v -timeout=3h -every-write -faults=$(SOAK_FAULTS) -seed=$(SOAK_SEED)
