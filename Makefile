# Each part keeps its own rules beside its code, and adds its targets to the lists below.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := build
.DELETE_ON_ERROR:
MAKEFLAGS += --no-print-directory

# Where `setup` puts the compilers that this machine lacks.
export PATH := $(abspath target/toolchain/bin):$(HOME)/.cargo/bin:$(PATH)

LINTS := lint-rust lint-shell
TESTS :=
# Tests that only compute and have no deadline. They run, like the lints, while the other tests wait for something.
PATIENT_TESTS :=
BENCHES :=
SOAKS :=
# What the Rust tests run: firmware, the enclave, C programs and outside checkers.
RUST_TEST_INPUTS :=

# The other parts use what the first two define.
include tests/tools/tools.mk tests/bench/bench.mk
include $(filter-out $(MAKEFILE_LIST),$(sort $(wildcard device/*.mk enclave/*.mk web/*.mk tests/*/*.mk deploy/*.mk)))

# `test`, `check` and `bench` start make again with RUN_LOGS set, and each recipe's output and time are kept there.
ifdef RUN_LOGS
SHELL = $(if $(filter $@,$(LINTS) $(PATIENT_TESTS)),nice -n 19) tests/tools/record $(RUN_LOGS) $(or $@,-)
endif
SIDE_BY_SIDE = --jobs=$(1) --output-sync=target

.PHONY: setup-build setup-demo setup
# Each step installs more, so that compiling can start before the largest packages are there.
setup-build:
	@.ci/setup build
setup-demo: setup-build
	@.ci/setup demo
setup: setup-demo
	@.ci/setup

.PHONY: crates build release-build debug-build demo openapi queries
crates: setup-build
	cargo fetch --locked --quiet --target $$(rustc --print host-tuple)

build:
	@$(MAKE) --jobs=3 release-build setup-demo

# The backend embeds web/dist when it is compiled.
release-build: console crates
	MAKEFLAGS= cargo build --locked --release --package sealtrail --package sealtrail-demo

# Clippy compiles our own crates, so that the lints cost no second pass over the dependencies.
DEBUG_CARGO := RUSTC_WORKSPACE_WRAPPER=clippy-driver cargo

# Not --all-targets, which compiles each crate once more as a benchmark.
debug-build: console crates
	$(DEBUG_CARGO) build --locked --workspace --bins --tests

DEMO_PORT ?= 0
demo:
	@$(MAKE) --jobs=3 release-build target/avr/logger.elf
	rm -rf target/demo
	@target/release/sealtrail-demo --dir target/demo --port $(DEMO_PORT) --fleet

openapi: debug-build
	target/debug/sealtrail openapi >web/openapi.json

# After a change to a query of the store, or a new migration.
queries: console crates setup
	pg_virtualenv tests/tools/describe-queries

.PHONY: test check lint soak test-inputs all-tests quick-tests test-rust check-rust lint-rust lint-shell
# Everything is built before anything runs, so that no test with a deadline competes with a compiler. The second stage
# is told so, and does not look again.
ALREADY_BUILT := $(addprefix --old-file=,setup-build setup-demo setup crates debug-build enclave checker-page-test)
test:
	@tests/tools/run-parts target/runs/test "$(call SIDE_BY_SIDE,4) test-inputs" \
		"$(call SIDE_BY_SIDE,3) $(ALREADY_BUILT) all-tests"

check:
	@tests/tools/run-parts target/runs/check "$(call SIDE_BY_SIDE,3) quick-tests"

lint: $(LINTS)

soak: $(SOAKS)

# Make starts them in this order, so the longest come first.
test-inputs: debug-build setup checker-page-test $(RUST_TEST_INPUTS)
all-tests: test-rust test-console $(TESTS) $(LINTS) $(PATIENT_TESTS)
quick-tests: check-rust lint-rust lint-console test-providers test-second-verifier

# Most tests spend part of their time waiting for a server, so more of them run at once than there are cores.
RUST_TEST_THREADS ?= $(shell echo $$(($$(nproc) + 2)))
CARGO_TEST = RUST_TEST_THREADS=$(RUST_TEST_THREADS) $(DEBUG_CARGO) test --locked --workspace --no-fail-fast

test-rust: debug-build setup $(RUST_TEST_INPUTS)
	$(CARGO_TEST)
	$(CARGO_TEST) --test replicas -- --ignored

# The formats, the verdicts, bundles, and one way through the whole stack.
check-rust: debug-build setup target/avr/logger.elf $(PYTHON_READY)
	$(CARGO_TEST) --lib --test signing_vectors --test verdicts --test bundles
	$(CARGO_TEST) --test system -- main_job:: api:: --skip schemathesis

# Cargo repeats the warnings of what it has built, and any of them fails this.
lint-rust: debug-build setup
	cargo fmt --all --check
	@! grep -rn sqlx server/backend/src --exclude-dir=store || ! echo 'SQL belongs in the store.'
	$(DEBUG_CARGO) build --locked --workspace --bins --tests --features sealtrail-fuzz/libfuzzer --message-format json | \
		jq --slurp --join-output 'map(.message.rendered // empty) | select(any) | add | halt_error'

lint-shell: setup
	shellcheck .ci/run .ci/setup enclave/build-elf server/checker-wasm/build \
		tests/tools/{check-layers,describe-queries,record,run-parts,unpack-crate}
