# `make fuzz` runs each target for FUZZ_SECONDS. The corpus grows in target/fuzz/corpus, and an input that fails is
# saved in target/fuzz/found; `target/fuzz/*/debug/TARGET FILE` replays it.
FUZZ_SECONDS ?= 30
FUZZ_TARGETS ?= frame comc_message trust_file checkpoint bundle bundle_signed key_file

FUZZ := target/fuzz
FUZZ_HOST = $(shell rustc --print host-tuple)
FUZZ_PROGRAMS = $(FUZZ)/$(FUZZ_HOST)/debug
FUZZ_MANIFEST := --manifest-path tests/fuzz/Cargo.toml
FUZZ_COVERAGE := -Cpasses=sancov-module $(addprefix -Cllvm-args=-sanitizer-coverage-,level=3 inline-8bit-counters pc-table trace-compares)

# Naming the target keeps the coverage flags away from build scripts.
FUZZ_CARGO = RUSTFLAGS="$(FUZZ_COVERAGE)" CARGO_BUILD_TARGET=$(FUZZ_HOST) CARGO_TARGET_DIR=$(FUZZ) cargo

# The targets are built with the product's own versions.
tests/fuzz/Cargo.lock: Cargo.lock
	cp $< $@

.PHONY: fuzz-build lint-fuzz
fuzz-build: tests/fuzz/Cargo.lock
	$(FUZZ_CARGO) build $(FUZZ_MANIFEST)

lint-fuzz: tests/fuzz/Cargo.lock
	cargo fmt $(FUZZ_MANIFEST) --check
	$(FUZZ_CARGO) clippy $(FUZZ_MANIFEST) -- -D warnings
LINTS += lint-fuzz

.PHONY: fuzz
fuzz: fuzz-build
	$(FUZZ_PROGRAMS)/seeds $(FUZZ)/corpus
	mkdir -p $(FUZZ)/found
	@failed=0; for name in $(FUZZ_TARGETS); do \
		$(FUZZ_PROGRAMS)/$$name $(FUZZ)/corpus/$$name -max_total_time=$(FUZZ_SECONDS) -timeout=20 -malloc_limit_mb=512 \
			-artifact_prefix=$(FUZZ)/found/$$name- >$(FUZZ)/$$name.log 2>&1 || { failed=1; tail -n 30 $(FUZZ)/$$name.log; }; \
		echo "$$name: $$(grep '^#[0-9]' $(FUZZ)/$$name.log | tail -n 1)"; \
	done; exit $$failed
