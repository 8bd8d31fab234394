# `make fuzz` runs each target for FUZZ_SECONDS. The corpus grows in target/fuzz/corpus, and an input that fails is
# saved in target/fuzz/found; `target/fuzz/*/debug/TARGET FILE` replays it.
FUZZ_SECONDS ?= 30
FUZZ_TARGETS ?= frame comc_message trust_file checkpoint bundle bundle_signed key_file

FUZZ := target/fuzz
FUZZ_HOST = $(shell rustc --print host-tuple)
FUZZ_PROGRAMS = $(FUZZ)/$(FUZZ_HOST)/debug
FUZZ_COVERAGE := -Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,level=3 inline-8bit-counters pc-table trace-compares)

# Naming the target keeps the coverage flags away from build scripts. The dev profile keeps overflow checks and debug
# assertions, which are half of what a fuzzer finds.
.PHONY: fuzz-build
fuzz-build: setup-build
	RUSTFLAGS="$(FUZZ_COVERAGE)" CARGO_PROFILE_DEV_OPT_LEVEL=1 CARGO_INCREMENTAL=0 \
		cargo build --locked --package sealtrail-fuzz --features libfuzzer --target $(FUZZ_HOST) --target-dir $(FUZZ)

.PHONY: fuzz
fuzz: fuzz-build
	$(FUZZ_PROGRAMS)/seeds $(FUZZ)/corpus
	mkdir -p $(FUZZ)/found
	@failed=0; for name in $(FUZZ_TARGETS); do \
		$(FUZZ_PROGRAMS)/$$name $(FUZZ)/corpus/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=20 -malloc_limit_mb=512 \
			-artifact_prefix=$(FUZZ)/found/$$name- >$(FUZZ)/$$name.log 2>&1 || { failed=1; tail -n 30 $(FUZZ)/$$name.log; }; \
		echo "$$name: $$(grep '^#[0-9]' $(FUZZ)/$$name.log | tail -n 1)"; \
	done; exit $$failed
