# The seeded tests, run for long and on new seeds. Each adds its target to SOAKS.
ifndef SOAK_SEED
SOAK_SEED := $(shell date +%s)
endif
SOAK_TEST = $(DEBUG_CARGO) test --locked --workspace --test

# Each round injects every fault once, in about 15 seconds.
SOAK_ROUNDS ?= 40
.PHONY: soak-faults
soak-faults: debug-build setup
	SOAK_ROUNDS=$(SOAK_ROUNDS) SOAK_SEED=$(SOAK_SEED) $(SOAK_TEST) system faults:: -- --nocapture
SOAKS += soak-faults

# A history's trials run in turn, so each core gets histories of its own.
PROPERTY_HISTORIES ?= 10
PROPERTY_TRIALS ?= 1000
.PHONY: soak-property
soak-property: debug-build setup
	seq $(SOAK_SEED) $(PROPERTY_HISTORIES) $$(($(SOAK_SEED) + $(PROPERTY_HISTORIES) * $$(nproc) - 1)) | xargs -P 0 -I {} \
		env PROPERTY_SEED={} PROPERTY_HISTORIES=$(PROPERTY_HISTORIES) PROPERTY_TRIALS=$(PROPERTY_TRIALS) \
		$(SOAK_TEST) property -- --nocapture
SOAKS += soak-property
