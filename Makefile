# Each part keeps its own rules beside its code, and adds its targets to LINTS, TESTS and BENCHES.
SHELL := bash
.SHELLFLAGS := -eu -o pipefail -c
.DEFAULT_GOAL := build
.DELETE_ON_ERROR:

# Where `setup` puts the compilers that this machine lacks.
export PATH := $(abspath target/toolchain/bin):$(HOME)/.cargo/bin:$(PATH)

LINTS := lint-rust lint-shell
TESTS := test-rust
BENCHES :=
# What the Rust tests run: firmware, the enclave, and C programs.
RUST_TEST_INPUTS :=

include $(sort $(wildcard device/*.mk enclave/*.mk web/*.mk tests/*.mk tests/*/*.mk deploy/*.mk))

.PHONY: setup build debug-build demo test lint bench openapi test-rust lint-rust lint-shell
setup:
	@.ci/setup

# Cargo builds its dependencies again for each selection of packages, so each profile has one.
build: setup console
	cargo build --locked --release --package sealtrail --package sealtrail-demo --package sealtrail-bench

# The backend looks for web/dist when it is compiled.
debug-build: setup console
	cargo build --locked --workspace --all-targets

DEMO_PORT ?= 0
demo: build avr-firmware
	rm -rf target/demo
	@target/release/sealtrail-demo --dir target/demo --port $(DEMO_PORT) --fleet

test: lint $(TESTS)

lint: setup $(LINTS)

# A missed bar fails the run, and does not keep the other figures from being measured.
bench: build
	$(MAKE) --no-print-directory --keep-going $(BENCHES)

openapi: debug-build
	target/debug/sealtrail openapi >web/openapi.json

test-rust: debug-build $(RUST_TEST_INPUTS)
	cargo test --locked --workspace --no-fail-fast
	cargo test --locked --workspace --test replicas -- --ignored

lint-rust: setup
	cargo fmt --all --check
	cargo clippy --locked --workspace --all-targets -- -D warnings

lint-shell: setup
	shellcheck .ci/run .ci/setup enclave/build-elf
