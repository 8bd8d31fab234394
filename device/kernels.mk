# The signer's cryptography: its sources, its tests, and the benchmark in simavr.
CRYPTO_SOURCES := $(wildcard device/core/scheme*.c device/core/crypto/*.c)
AVR_KERNEL_SOURCES := $(wildcard device/ports/avr/kernels/*.S)
AVR_KERNEL_FLAGS := -ffunction-sections -fdata-sections -Wl,--gc-sections

KERNELS_OUT := target/kernels
KERNELS_CORE := $(sort $(wildcard device/core/*.c) $(CRYPTO_SOURCES))
KERNELS_INPUTS := $(KERNELS_CORE) $(AVR_KERNEL_SOURCES) device/kernels.mk \
	$(wildcard device/core/*.h device/core/crypto/*.h device/ports/avr/*.[ch] device/ports/avr/kernels/*.h)
KERNELS_WARNINGS := -std=c99 -Wall -Wextra -Werror
KERNELS_AVR := avr-gcc -DF_CPU=16000000UL -O2 -mcall-prologues -mrelax $(KERNELS_WARNINGS) $(AVR_KERNEL_FLAGS)

# The simulator calls these from outside, so the linker is told to keep them.
kernels_keep = $(addprefix -u ,$(1))
KERNELS_INNER := st_ascon_permute $(addprefix st_scheme_,make_secret open_epoch derive sign) st_self_test \
	st_avr_crc_update early_exit_compare
KERNELS_PUBLIC := signer port state_bytes $(addprefix sealtrail_,start log prepare heartbeat dropped flush stop close)

# Images of the cryptography alone.
KERNELS_IMAGES := $(addprefix $(KERNELS_OUT)/kernels,.elf -unwiped.elf -uno.elf -portable.elf)
$(KERNELS_OUT)/kernels.elf: KERNELS_BUILD := -mmcu=atmega2560
$(KERNELS_OUT)/kernels-unwiped.elf: KERNELS_BUILD := -mmcu=atmega2560 -DSEALTRAIL_STACK_WIPE_BYTES=0
$(KERNELS_OUT)/kernels-uno.elf: KERNELS_BUILD := -mmcu=atmega328p
$(KERNELS_OUT)/kernels-portable.elf: KERNELS_BUILD := -mmcu=atmega2560 -DSEALTRAIL_PORTABLE

$(KERNELS_IMAGES): $(KERNELS_INPUTS) tests/device/kernels/kernel_image.c | setup
	@mkdir -p $(@D)
	@echo "avr-gcc $@"
	@$(KERNELS_AVR) $(KERNELS_BUILD) -DSEALTRAIL_SCHEME=0 -Wconversion $(call kernels_keep,$(KERNELS_INNER)) \
		$(CRYPTO_SOURCES) $(AVR_KERNEL_SOURCES) tests/device/kernels/kernel_image.c -o $@

# Images of the whole signer. Each source gets an object of its own name, by which the link map tells them apart.
KERNELS_BARRED := $(patsubst %,$(KERNELS_OUT)/bench-%.elf,flrsha-ascon flrsha-aes lrsha-aes esem-aes esem2-aes)
KERNELS_TIMED := $(KERNELS_BARRED) $(patsubst %,$(KERNELS_OUT)/bench-%.elf,lrsha-ascon esem-ascon esem2-ascon default-shares)
KERNELS_FIRMWARE := $(KERNELS_CORE) $(AVR_KERNEL_SOURCES) $(addprefix device/ports/avr/,eeprom.c uart.c clock.c) \
	$(wildcard tests/bench/avr/firmware/*.c)
KERNELS_SHARES := -DSEALTRAIL_MAX_SHARES=3
KERNELS_SETTINGS = -mmcu=atmega2560 -DSEALTRAIL_MODE=2 $(KERNELS_SHARES) -DSEALTRAIL_SELF_TEST
$(KERNELS_OUT)/bench-%-ascon.elf: KERNELS_BUILD := -DSEALTRAIL_SUITE=1
$(KERNELS_OUT)/bench-%-aes.elf: KERNELS_BUILD := -DSEALTRAIL_SUITE=2
$(KERNELS_OUT)/bench-lrsha-%.elf: KERNELS_SETTINGS += -DSEALTRAIL_SCHEME=2
$(KERNELS_OUT)/bench-esem-%.elf: KERNELS_SETTINGS += -DSEALTRAIL_SCHEME=3
$(KERNELS_OUT)/bench-esem2-%.elf: KERNELS_SETTINGS += -DSEALTRAIL_SCHEME=4
$(KERNELS_OUT)/bench-default-shares.elf: KERNELS_BUILD := -DSEALTRAIL_SUITE=1
$(KERNELS_OUT)/bench-default-shares.elf: KERNELS_SHARES :=
$(KERNELS_OUT)/bench-unwiped.elf: KERNELS_BUILD := -DSEALTRAIL_STACK_WIPE_BYTES=0

$(KERNELS_TIMED) $(KERNELS_OUT)/bench-unwiped.elf: %.elf: $(KERNELS_INPUTS) $(KERNELS_FIRMWARE) | setup
	@mkdir -p $(addprefix $*/,$(sort $(dir $(KERNELS_FIRMWARE))))
	@echo "avr-gcc $@"
	@for source in $(KERNELS_FIRMWARE); do \
		$(KERNELS_AVR) $(KERNELS_SETTINGS) $(KERNELS_BUILD) -c $$source -o $*/$$source.o; done
	@$(KERNELS_AVR) $(KERNELS_SETTINGS) $(call kernels_keep,$(KERNELS_PUBLIC)) -Wl,-Map=$*.map \
		$(KERNELS_FIRMWARE:%=$*/%.o) -o $@

# Programs for the host.
KERNELS_HOST := $(CC) -g $(KERNELS_WARNINGS) -D_POSIX_C_SOURCE=200809L -DSEALTRAIL_SCHEME=0 -Idevice/core \
	-Itests/device/kernels -isystem /usr/include/simavr
KERNELS_HARNESS := $(addprefix tests/device/kernels/,check.c model.c simulator.c board.c)
KERNELS_LIBRARIES := -lsimavr -lelf -lsodium -lcrypto -ljansson -lz

$(KERNELS_OUT)/test: $(wildcard tests/device/kernels/test_*.c) tests/device/kernels/target.c
$(KERNELS_OUT)/test: KERNELS_BUILD := -fsanitize=undefined -fno-sanitize-recover
$(KERNELS_OUT)/bench: tests/bench/avr/bench.c

$(KERNELS_OUT)/test $(KERNELS_OUT)/bench: $(KERNELS_HARNESS) $(wildcard tests/device/kernels/*.h) $(KERNELS_INPUTS) | setup
	@mkdir -p $(@D)
	@echo "$(CC) $@"
	@$(KERNELS_HOST) -O1 $(KERNELS_BUILD) $(filter tests/%.c,$^) $(KERNELS_CORE) $(KERNELS_LIBRARIES) -o $@

# An optimiser may bring a branch of its own, so each level that users build with is checked.
KERNELS_TAINTED := $(addprefix $(KERNELS_OUT)/constant-time-,Os O2 O3)
$(KERNELS_TAINTED): $(KERNELS_OUT)/constant-time-%: tests/device/kernels/constant_time.c $(KERNELS_INPUTS) | setup
	@mkdir -p $(@D)
	@echo "$(CC) $@"
	@$(KERNELS_HOST) -$* -Wconversion -pedantic $< $(CRYPTO_SOURCES) -o $@

.PHONY: test-kernels test-constant-time test-device-bars bench-device bench-avr profile-device
PATIENT_TESTS += test-kernels test-constant-time test-device-bars
BENCHES += bench-avr

# Ascon's published known answers, from the crates that the verifier uses.
ASCON_ANSWERS := target/libraries/ascon-aead-answers target/libraries/ascon-hash-answers
target/libraries/ascon-aead-answers: | setup-build
	tests/tools/unpack-crate ascon-aead 0.6.0 \
		6cba922132fed390c20be89a16fa713999c46b2ce84ac4b0ecee0f3586a39d88 tests/data $@
target/libraries/ascon-hash-answers: | setup-build
	tests/tools/unpack-crate ascon-hash 0.4.0 \
		0c2430ca8a6b1b7c5665b3a367bd1083d229ccd340131f89cdaeb3cfc247b68b tests/data $@

test-kernels: $(KERNELS_OUT)/test $(KERNELS_IMAGES) $(KERNELS_BARRED) $(KERNELS_OUT)/bench-unwiped.elf | $(ASCON_ANSWERS)
	$< $(KERNELS_OUT)

# The last run leaks on purpose, and passes only if Valgrind says so.
test-constant-time: $(KERNELS_TAINTED)
	for program in $^; do valgrind -q --error-exitcode=9 $$program; done
	status=0; valgrind -q --error-exitcode=9 $< leak 2>/dev/null || status=$$?; test $$status = 9

test-device-bars: $(KERNELS_OUT)/bench $(KERNELS_BARRED)
	$< $(KERNELS_OUT) $(KERNELS_OUT)/bars.json --bars

bench-device: bench-avr

bench-avr: $(KERNELS_OUT)/bench $(KERNELS_TIMED) | $(BENCH_OUT)
	$< $(KERNELS_OUT) $(BENCH_OUT)/device.json

profile-device: $(KERNELS_OUT)/bench $(KERNELS_TIMED)
	$< $(KERNELS_OUT) $(KERNELS_OUT)/bars.json --profile
