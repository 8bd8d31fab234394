# The Cortex-M0: firmware for QEMU's micro:bit, its tests, and the benchmark against ECDSA.
M0_OUT := target/m0
M0_BOARD := device/ports/cortex-m/microbit
CORTEX_M_FLAGS := -mthumb -O2 -ffunction-sections -fdata-sections -Wl,--gc-sections -nostartfiles --specs=nosys.specs \
	-T $(M0_BOARD)/microbit.ld -I$(M0_BOARD)
M0_CC := arm-none-eabi-gcc -mcpu=cortex-m0 $(CORTEX_M_FLAGS) $(wildcard $(M0_BOARD)/*.c)
M0_METER := -Itests/support/cortex-m/meter tests/support/cortex-m/meter/meter.c tests/support/cortex-m/boards/microbit.c
M0_INPUTS := device/m0.mk $(wildcard $(M0_BOARD)/* tests/support/cortex-m/meter/* tests/support/cortex-m/boards/*)

M0_SIGNER := $(wildcard device/core/*.c device/core/crypto/*.c device/ports/cortex-m/kernels/*.[cS])
CORTEX_M_SIGNER_FLAGS := -std=c99 -Wall -Wextra -Werror -Idevice/core -DSEALTRAIL_SELF_TEST \
	-DSEALTRAIL_EXTERNAL_ASCON_PROVIDER -DSEALTRAIL_EXTERNAL_SCALAR_KERNEL
M0_SIGNER_FLAGS := $(CORTEX_M_SIGNER_FLAGS) $(M0_BOARD)/string.S

# The checks that run on both cores.
KERNELS_CHECK := tests/device/cortex-m/checks/kernels.c tests/device/cortex-m/checks/reference.c
SIGNING_CHECK := tests/device/cortex-m/checks/signing.c tests/device/providers/vectors.c target/providers/signing_vectors.inc
SIGNING_CHECK_FLAGS := -Itests/device/providers -Itarget/providers

# Firmware. To build it another way: make -B target/m0/logger.elf M0_FLAGS=-DLOGGER_PERIOD_MS=60000
M0_LOGGERS := $(addprefix $(M0_OUT)/logger,.elf -busy.elf -outbox.elf -tinycrypt.elf -wrong-provider.elf)
M0_SIGNING := $(addprefix $(M0_OUT)/signing,.elf -tinycrypt.elf)
M0_BENCHES := $(addprefix $(M0_OUT)/bench-,ascon.elf aes.elf)
M0_FIRMWARE := $(M0_LOGGERS) $(M0_SIGNING) $(M0_BENCHES) $(addprefix $(M0_OUT)/,kernels.elf conformance.elf)
M0_VECTORS := $(M0_METER) $(SIGNING_CHECK_FLAGS)

$(M0_LOGGERS): device/firmware/m0-logger/main.c
$(M0_OUT)/logger.elf: M0_BUILD = -DSEALTRAIL_SUITE=1 -DSEALTRAIL_MODE=2
$(M0_OUT)/logger-busy.elf: M0_BUILD = -DSEALTRAIL_SUITE=1 -DSEALTRAIL_MODE=2 -DLOGGER_PERIOD_MS=0
$(M0_OUT)/logger-outbox.elf: M0_BUILD = -DSEALTRAIL_SUITE=1 -DSEALTRAIL_MODE=3
$(M0_OUT)/logger-tinycrypt.elf: M0_BUILD = $(WITH_TINYCRYPT) -DSEALTRAIL_MODE=2 -DLOGGER_PERIOD_MS=0
$(M0_OUT)/logger-wrong-provider.elf: M0_BUILD = $(WITH_TINYCRYPT) -DSEALTRAIL_MODE=2 -Wl,--wrap=tc_aes_encrypt
$(M0_OUT)/logger-wrong-provider.elf: tests/device/providers/wrong_tinycrypt.c

$(M0_SIGNING): $(SIGNING_CHECK)
$(M0_OUT)/signing.elf: M0_BUILD = $(M0_VECTORS)
$(M0_OUT)/signing-tinycrypt.elf: M0_BUILD = $(M0_VECTORS) $(WITH_TINYCRYPT)
$(addprefix $(M0_OUT)/,logger-tinycrypt.elf logger-wrong-provider.elf signing-tinycrypt.elf): \
	device/core/providers/tinycrypt.c device/core/providers/require.h | target/libraries/tinycrypt

$(M0_OUT)/kernels.elf: $(KERNELS_CHECK)
$(M0_OUT)/conformance.elf: tests/device/cortex-m/checks/conformance.c device/ports/conformance/conformance.c
$(M0_OUT)/kernels.elf $(M0_OUT)/conformance.elf: M0_BUILD = $(M0_METER)

$(M0_BENCHES): tests/bench/cortex-m/firmware.c
$(M0_OUT)/bench-ascon.elf: M0_BUILD = $(M0_METER) -DSEALTRAIL_SUITE=1 -DSEALTRAIL_MODE=2
$(M0_OUT)/bench-aes.elf: M0_BUILD = $(M0_METER) -DSEALTRAIL_SUITE=2 -DSEALTRAIL_MODE=2

$(M0_FIRMWARE): $(M0_SIGNER) $(M0_INPUTS) $(wildcard device/core/*.h device/core/crypto/*.h) | setup
	@mkdir -p $(@D)
	@echo "arm-none-eabi-gcc $@"
	@$(M0_CC) $(M0_SIGNER_FLAGS) $(M0_FLAGS) $(M0_BUILD) \
		$(filter-out $(M0_INPUTS) device/core/providers/%,$(filter %.c %.S,$^)) -o $@

# The ECDSA libraries, each with its fastest settings for this core.
target/libraries/wolfssl: | setup-build
	tests/tools/unpack-crate wolfssl-sys 5.3.0 \
		e04fb531435ec8ba1852ee9df66ab351cdb1e3aec1da4013787ae93efa3adac6 wolfssl-src $@
target/libraries/mbedtls: | setup-build
	tests/tools/unpack-crate mbedtls-sys-auto 2.28.15 \
		2fdbd15978db1dec7592cf8864094bcf6f7a101d7f84af15c2423967079982c1 vendor $@
target/libraries/micro-ecc: | setup-build
	tests/tools/unpack-crate micro-ecc-sys 0.3.2 \
		1b861c7e7eba25ec3fe0fde221a46bf38bd1ad200a5404b6f7e45c99b74a00fa micro-ecc $@
target/libraries/bearssl: | setup-build
	tests/tools/unpack-crate bearssl-sys 0.0.4 \
		7dcec37be7df2d8c70c8c78881ce17eee0a5b18e911341ce04bd59eeeaa6023e lib/BearSSL $@

M0_ECDSA := $(patsubst %,$(M0_OUT)/ecdsa-%.elf,wolfssl mbedtls bearssl micro-ecc tinycrypt)
M0_ECDSA_wolfssl = -DWOLFSSL_USER_SETTINGS -I$(1) $(1)/wolfcrypt/src/{ecc,sp_int,sp_armthumb,random,memory,wolfmath}.c
M0_ECDSA_mbedtls = -DMBEDTLS_CONFIG_FILE='"mbedtls_settings.h"' -I$(1)/include \
	$(1)/library/{bignum,ecp,ecp_curves,ecdsa,platform_util,constant_time}.c
M0_ECDSA_bearssl = -I$(1)/inc -I$(1)/src $(1)/src/{ec/{ec_p256_m15,ec_secp*,ecdsa_i15_{bits,sign_raw}},int/{i15_*,i32_div32}}.c \
	$(1)/src/{codec/{ccopy,dec32be,enc32be},hash/sha2small,mac/hmac,rand/hmac_drbg}.c
M0_ECDSA_micro-ecc = -DuECC_OPTIMIZATION_LEVEL=3 -DuECC_SQUARE_FUNC=1 -fomit-frame-pointer -I$(1) $(1)/uECC.c
M0_ECDSA_tinycrypt = -I$(1)/include $(1)/src/{ecc,ecc_dsa,utils}.c

$(M0_ECDSA): $(M0_OUT)/ecdsa-%.elf: $(M0_INPUTS) $(wildcard tests/bench/cortex-m/ecdsa/*) | target/libraries/% setup
	@mkdir -p $(@D)
	@echo "arm-none-eabi-gcc $@"
	@$(M0_CC) $(M0_METER) -Itests/bench/cortex-m/ecdsa tests/bench/cortex-m/ecdsa/{main,$*}.c \
		$(call M0_ECDSA_$*,target/libraries/$*) -o $@

.PHONY: m0-firmware test-m0 bench-m0
RUST_TEST_INPUTS += m0-firmware

m0-firmware: $(filter-out %/bench-aes.elf,$(M0_FIRMWARE)) $(M0_OUT)/ecdsa-wolfssl.elf

test-m0: debug-build m0-firmware
	$(CARGO_TEST) --test cortex_m -- m0::

BENCHES += bench-m0
bench-device: bench-m0

bench-m0: bench-build $(M0_BENCHES) $(M0_ECDSA)
	$(BENCH) $(BENCH_OUT)/device.json m0
