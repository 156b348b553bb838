SOAK_SEED ?= 0
SOAK_FAULTS ?= 500
SOAK_EDITS ?= 110

.PHONY: soak
soak: tools ## Run the long fault suite, and a long sequence of edits
	AXLE_TEST_TIMEOUT=3m go test ./test/fault -count=1 -v -timeout=3h -every-write -faults=$(SOAK_FAULTS) -seed=$(SOAK_SEED)
	AXLE_TEST_TIMEOUT=3m go test ./test/deletion -count=1 -v -timeout=3h -run=NoSequenceOfEdits -edits=$(SOAK_EDITS) -seed=$(SOAK_SEED)
