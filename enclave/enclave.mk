# The ComCs: `make enclave` leaves comc.sgxs, comc.sig and their runner in target/enclave/.
ENCLAVE := target/enclave
ENCLAVE_ELF := $(ENCLAVE)/build/x86_64-fortanix-unknown-sgx/release/sealtrail-sgx
ELF2SGXS := $(ENCLAVE)/tools/debug/ftxsgx-elf2sgxs

# State is sealed to MRENCLAVE and attestation checks MRENCLAVE, so any key will do unless your machines restrict it.
ENCLAVE_SIGNING_KEY ?= $(ENCLAVE)/signing-key.pem
# These are measured: a change gives a new MRENCLAVE. The threads are SOCKETS in enclave/comc/src/boundary.rs.
ENCLAVE_HEAP ?= 0xf000000
ENCLAVE_LAYOUT := --heap-size $(ENCLAVE_HEAP) --stack-size 0x40000 --threads 8

target/libraries/fortanix-sgx-tools: | setup-build
	tests/tools/unpack-crate fortanix-sgx-tools 0.6.4 \
		1dab9bdab411ebc7645ddc284afbf9d789d9e1ef366915507f59db4e73a7c100 src/bin $@

$(ELF2SGXS): $(wildcard enclave/elf2sgxs/Cargo.*) | target/libraries/fortanix-sgx-tools
	cargo build --quiet --locked --manifest-path enclave/elf2sgxs/Cargo.toml --target-dir $(ENCLAVE)/tools
	@touch $@

$(ENCLAVE)/signing-key.pem: | setup-build
	mkdir -p $(@D)
	umask 077 && openssl genrsa -3 -out $@ 3072

# The tests build the runner with the workspace, and another selection would build it again.
.PHONY: enclave-runner enclave-elf enclave
ifneq ($(filter test-inputs all-tests test-rust test-dist test-enclave,$(MAKECMDGOALS)),)
enclave-runner: debug-build
else
enclave-runner: setup-build
	cargo build --locked --package sealtrail-enclave
endif

enclave-elf: setup-build
	enclave/build-elf

enclave: enclave-elf $(ELF2SGXS) $(ENCLAVE_SIGNING_KEY) enclave-runner
	install target/debug/sealtrail-enclave $(ENCLAVE)/
	$(ELF2SGXS) $(ENCLAVE_ELF) $(ENCLAVE_LAYOUT) --output $(ENCLAVE)/comc.sgxs
	@$(ENCLAVE)/sealtrail-enclave sign $(ENCLAVE)/comc.sgxs $(ENCLAVE_SIGNING_KEY)

# The workspace's lint sees enclave/sgx only as the host would build it, which is without its code.
.PHONY: lint-enclave
lint-enclave: | setup-build
	enclave/build-elf clippy -- -D warnings

.PHONY: test-enclave
test-enclave: debug-build enclave
	$(CARGO_TEST) --test machine --test replicas -- --include-ignored

LINTS += lint-enclave
RUST_TEST_INPUTS += enclave
