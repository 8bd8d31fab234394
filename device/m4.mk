# The Cortex-M4: the checks of its kernels on QEMU's mps2-an386, and the benchmark against ECDSA. m0.mk is read first.
M4_OUT := target/m4
M4_RIG := $(M0_BOARD)/startup.c tests/support/cortex-m/boards/mps2.c tests/support/cortex-m/meter/meter.c
M4_CC := arm-none-eabi-gcc -mcpu=cortex-m4 $(CORTEX_M_FLAGS) -Itests/support/cortex-m/meter $(M4_RIG)
M4_INPUTS := device/m4.mk $(M0_INPUTS)

M4_SIGNER := $(wildcard device/core/*.c device/core/crypto/*.c device/ports/cortex-m/kernels-thumb2/*.[cS])
M4_SIGNER_FLAGS := $(CORTEX_M_SIGNER_FLAGS) -DSEALTRAIL_EXTERNAL_AES_KERNEL -DSEALTRAIL_EXTERNAL_SHA256_KERNEL

# The `small` ones are optimised for size, as Zephyr builds them.
M4_SIGNING := $(addprefix $(M4_OUT)/signing,.elf -aes.elf -small.elf -aes-small.elf)
M4_BENCHES := $(addprefix $(M4_OUT)/bench-,ascon.elf aes.elf)
M4_FIRMWARE := $(M4_SIGNING) $(M4_BENCHES) $(M4_OUT)/kernels.elf

$(M4_SIGNING): $(SIGNING_CHECK)
$(M4_SIGNING): M4_BUILD = $(SIGNING_CHECK_FLAGS) $(if $(findstring -aes,$@),-DSEALTRAIL_SUITE=2) $(if $(findstring -small,$@),-Os)
$(M4_OUT)/kernels.elf: $(KERNELS_CHECK)
$(M4_BENCHES): tests/bench/cortex-m/firmware.c
$(M4_OUT)/bench-ascon.elf: M4_BUILD = -DSEALTRAIL_SUITE=1 -DSEALTRAIL_MODE=2
$(M4_OUT)/bench-aes.elf: M4_BUILD = -DSEALTRAIL_SUITE=2 -DSEALTRAIL_MODE=2

$(M4_FIRMWARE): $(M4_SIGNER) $(M4_INPUTS) $(wildcard device/core/*.h device/core/crypto/*.h device/ports/cortex-m/*/*.h) \
		device/ports/cortex-m/kernels/ascon_modes.c | setup
	@mkdir -p $(@D)
	@echo "arm-none-eabi-gcc $@"
	@$(M4_CC) $(M4_SIGNER_FLAGS) $(M4_BUILD) $(M4_SIGNER) $(filter-out $(M4_INPUTS),$(filter tests/%.c,$^)) -o $@

target/libraries/p256-cortex-m4: | setup-build
	tests/tools/unpack-crate p256-cortex-m4-sys 0.1.0 \
		54a73da4b90c4bb139ff5cca5526f796451cfeea58f5915bc739df36803977de P256-Cortex-M4 $@

M4_ECDSA := $(patsubst %,$(M4_OUT)/ecdsa-%.elf,p256-cortex-m4 wolfssl)
M4_ECDSA_p256-cortex-m4 = -mfpu=fpv4-sp-d16 -mfloat-abi=softfp -I$(1) $(1)/p256-cortex-m4{.c,-asm-gcc.S}
M4_ECDSA_wolfssl = $(subst sp_armthumb,sp_cortexm,$(M0_ECDSA_wolfssl))

$(M4_ECDSA): $(M4_OUT)/ecdsa-%.elf: $(M4_INPUTS) $(wildcard tests/bench/cortex-m/ecdsa/*) | target/libraries/% setup
	@mkdir -p $(@D)
	@echo "arm-none-eabi-gcc $@"
	@$(M4_CC) -Itests/bench/cortex-m/ecdsa tests/bench/cortex-m/ecdsa/{main,$*}.c \
		$(call M4_ECDSA_$*,target/libraries/$*) -o $@

.PHONY: m4-firmware test-m4 bench-m4
RUST_TEST_INPUTS += m4-firmware

m4-firmware: $(M4_FIRMWARE)

test-m4: debug-build m4-firmware
	$(CARGO_TEST) --test cortex_m -- m4::

BENCHES += bench-m4
bench-device: bench-m4

bench-m4: bench-build $(M4_BENCHES) $(M4_ECDSA)
	$(BENCH) $(BENCH_OUT)/device.json m4
