# The signer: its AVR firmware, its packages, its tests, and the lint of all C in the repository.
SIGNER_SOURCES := $(filter-out device/core/scheme%,$(wildcard device/core/*.c))
SIGNER_CORE_FILES := $(wildcard device/core/*.[ch] device/core/crypto/*.[ch])
SIGNER_AVR_FILES := $(SIGNER_CORE_FILES) $(wildcard device/ports/avr/*.[ch] device/ports/avr/kernels/*) device/signer.mk
SIGNER_WARNINGS := -std=c99 -Wall -Wextra -Werror

# Firmware. To build it another way: make -B avr-firmware LOGGER_FLAGS=-DLOGGER_PERIOD_MS=60000
LOGGERS := $(addprefix target/avr/,logger.elf logger-outbox.elf logger-pipe.elf logger-aes.elf)
SIGNER_FIRMWARE := $(LOGGERS) target/avr/conformance.elf

$(LOGGERS): device/firmware/avr-logger/main.c
target/avr/logger.elf: FIRMWARE_FLAGS := -DSEALTRAIL_SUITE=1 -DSEALTRAIL_MODE=2
target/avr/logger-aes.elf: FIRMWARE_FLAGS := -DSEALTRAIL_SUITE=2 -DSEALTRAIL_MODE=2
target/avr/logger-pipe.elf: FIRMWARE_FLAGS := -DSEALTRAIL_SUITE=1 -DSEALTRAIL_MODE=1
target/avr/logger-outbox.elf: FIRMWARE_FLAGS := -DSEALTRAIL_SUITE=1 -DSEALTRAIL_MODE=3 device/ports/avr/uart_receive.c
target/avr/conformance.elf: FIRMWARE_FLAGS := -DSEALTRAIL_SUITE=1 device/ports/conformance/conformance.c
target/avr/conformance.elf: device/firmware/avr-conformance/main.c device/ports/conformance/conformance.c

# Expanded late, since device/kernels.mk may be read after this file.
SIGNER_AVR_BUILD = avr-gcc -mmcu=atmega2560 -DF_CPU=16000000UL -Os -mcall-prologues -mrelax $(SIGNER_WARNINGS) \
	$(AVR_KERNEL_FLAGS) -DSEALTRAIL_SELF_TEST -Idevice/ports/avr $(LOGGER_FLAGS) $(SIGNER_SOURCES) $(CRYPTO_SOURCES) \
	$(AVR_KERNEL_SOURCES) $(addprefix device/ports/avr/,eeprom.c uart.c clock.c)

$(SIGNER_FIRMWARE): $(SIGNER_AVR_FILES) | setup-demo
	@mkdir -p $(@D)
	@echo "avr-gcc $@"
	@$(SIGNER_AVR_BUILD) $(FIRMWARE_FLAGS) $(filter %/main.c,$^) -o $@.new
	@mv $@.new $@

$(SIGNER_FIRMWARE:.elf=.hex): %.hex: %.elf
	@avr-objcopy -O ihex -j .text -j .data $< $@

.PHONY: avr-firmware
avr-firmware: $(SIGNER_FIRMWARE) $(SIGNER_FIRMWARE:.elf=.hex)

# The logger for any key, as OUT.elf and OUT.hex. The names are those that `sealtrail provision` takes:
#     make avr-logger OUT=pump-7-logger SCHEME=esem2 SUITE=aes-sha256 STORAGE_MODE=tally TABLE=pump-7-table.c
# With a table both files are secret.
logger_numbers := SCHEME.flrsha=1 SCHEME.lrsha=2 SCHEME.esem=3 SCHEME.esem2=4 SUITE.ascon=1 SUITE.aes-sha256=2 \
	STORAGE_MODE.pipe=1 STORAGE_MODE.tally=2 STORAGE_MODE.outbox=3
logger_number = $(or $(lastword $(subst =, ,$(filter $(1).$(or $($(1)),$(2))=%,$(logger_numbers)))), \
	$(error $(1) is one of: $(basename $(subst =,.,$(patsubst $(1).%,%,$(filter $(1).%,$(logger_numbers)))))))

.PHONY: avr-logger
avr-logger:
	$(if $(OUT),,$(error OUT must name the files to write, without .elf or .hex))
	$(if $(filter esem2,$(SCHEME)),$(if $(TABLE),,$(error esem2 needs TABLE, the file from provision --table-out)))
	@echo "avr-gcc $(OUT).elf"
	@rm -f "$(OUT).elf" "$(OUT).hex"
	@umask 077 && $(SIGNER_AVR_BUILD) -pipe device/firmware/avr-logger/main.c $(if $(TABLE),-x c "$(TABLE)" -x none) \
		-DSEALTRAIL_SCHEME=$(call logger_number,SCHEME,flrsha) -DSEALTRAIL_SUITE=$(call logger_number,SUITE,ascon) \
		-DSEALTRAIL_MODE=$(call logger_number,STORAGE_MODE,tally) \
		$(if $(filter outbox,$(STORAGE_MODE)),device/ports/avr/uart_receive.c) -o "$(OUT).elf"
	@umask 077 && avr-objcopy -O ihex -j .text -j .data "$(OUT).elf" "$(OUT).hex"

# One package serves Arduino and PlatformIO, which compile every file in it. So the providers stay out, and so do the
# port's UART and clock: the Arduino core owns their vectors.
ARDUINO_LIBRARY := target/arduino/libraries/Sealtrail

.PHONY: arduino-library
arduino-library: target/arduino/Sealtrail.zip

target/arduino/Sealtrail.zip: $(SIGNER_AVR_FILES) $(shell find device/ports/arduino -type f) | setup-demo
	@rm -rf $@ $(ARDUINO_LIBRARY)
	@mkdir -p $(ARDUINO_LIBRARY)/src/ports/avr
	@cp -r LICENSE device/ports/arduino/{library.*,examples} $(ARDUINO_LIBRARY)
	@cp -r device/core device/ports/arduino/SealtrailArduino.* $(ARDUINO_LIBRARY)/src
	@rm -rf $(ARDUINO_LIBRARY)/src/core/providers
	@cp -r device/ports/avr/{sealtrail_avr.h,eeprom.c,kernels} $(ARDUINO_LIBRARY)/src/ports/avr
	cd $(dir $(ARDUINO_LIBRARY)) && zip -qr ../$(@F) Sealtrail

ARDUINO_SKETCHES := $(addprefix target/avr/arduino-,example.elf radio.elf crowded.elf)
target/avr/arduino-example.elf: device/ports/arduino/examples/SignedLog/SignedLog.ino
target/avr/arduino-radio.elf: device/ports/arduino/examples/SmallPackets/SmallPackets.ino
target/avr/arduino-crowded.elf: tests/device/arduino/Crowded/Crowded.ino

# Debian's avr-gcc lacks DECIMAL_DIG in C++, which Debian's Arduino core needs.
$(ARDUINO_SKETCHES): target/avr/arduino-%.elf: target/arduino/Sealtrail.zip
	@rm -rf target/arduino/$* && mkdir -p target/arduino/$* $(@D)
	arduino-builder -compile -hardware /usr/share/arduino/hardware -hardware /usr/share/arduino-builder -tools /usr/bin \
		-fqbn arduino:avr:mega:cpu=atmega2560 -prefs compiler.cpp.extra_flags=-DDECIMAL_DIG=__DECIMAL_DIG__ \
		-libraries $(dir $(ARDUINO_LIBRARY)) -build-path $(abspath target/arduino/$*) $(filter %.ino,$^)
	@cp target/arduino/$*/*.ino.elf $@

# CMake, as users meet it: a subdirectory of an AVR project, and an installed package on the host.
CMAKE_QUIETLY := cmake --log-level=WARNING -DCMAKE_RULE_MESSAGES=OFF -DCMAKE_TARGET_MESSAGES=OFF
CMAKE_BUILD := MAKEFLAGS=--no-print-directory cmake --build

target/avr/cmake-logger.elf: $(SIGNER_AVR_FILES) device/CMakeLists.txt $(wildcard device/firmware/avr-logger/*)
	$(CMAKE_QUIETLY) -S device/firmware/avr-logger -B target/cmake/avr --toolchain $(abspath device/ports/avr/atmega2560.cmake)
	$(CMAKE_BUILD) target/cmake/avr
	@mkdir -p $(@D) && cp target/cmake/avr/logger.elf $@

target/cmake/sign_arguments: $(SIGNER_CORE_FILES) device/CMakeLists.txt \
		$(wildcard device/ports/posix/*.[ch] device/ports/posix/example/* device/ports/conformance/*)
	CFLAGS='$(SIGNER_WARNINGS) -pedantic' $(CMAKE_QUIETLY) -S device -B target/cmake/host
	$(CMAKE_BUILD) target/cmake/host --target sealtrail sealtrail_conformance_host
	cmake --install target/cmake/host --prefix target/cmake/prefix >/dev/null
	CFLAGS='$(SIGNER_WARNINGS)' $(CMAKE_QUIETLY) -S device/ports/posix/example -B target/cmake/example \
		-DCMAKE_PREFIX_PATH=$(abspath target/cmake/prefix)
	$(CMAKE_BUILD) target/cmake/example
	@cp target/cmake/example/sign_arguments $@

.PHONY: test-conformance
test-conformance: setup target/cmake/sign_arguments
	cd target/cmake/host && ./sealtrail_conformance_host

# The Rust tests of the signer run these, and build them if they are not there.
SIGNER_PROGRAMS := $(ARDUINO_SKETCHES) target/avr/cmake-logger.elf target/cmake/sign_arguments
$(SIGNER_PROGRAMS): | setup

.PHONY: signer-programs
signer-programs: avr-firmware $(SIGNER_PROGRAMS)

.PHONY: test-signer
PATIENT_TESTS += test-conformance
RUST_TEST_INPUTS += signer-programs
test-signer: debug-build setup signer-programs test-conformance
	$(CARGO_TEST) --test image --test key_file --test all

# Lint. The build settings make many conditions constant on purpose, so cppcheck is told not to mind that.
C_FILES = $(shell find device enclave server tests ! -path 'tests/fixtures/*' -type f \( -name '*.[ch]' -o -name '*.cpp' -o -name '*.ino' \) | sort)
CPPCHECK := cppcheck --quiet --error-exitcode=1 --enable=warning,style,performance,portability --inline-suppr --std=c99 \
	--std=c++11 -Idevice/core $(addprefix --suppress=,knownConditionTrueFalse badBitmaskCheck toomanyconfigs)

.PHONY: lint-c format-c
LINTS += lint-c

format-c:
	clang-format -i $(C_FILES)

# Every build here has warnings as errors. This one adds each mode and scheme alone, unoptimised, which must link too.
lint-c: setup
	@echo "clang-format, cppcheck"
	@clang-format --dry-run --Werror $(C_FILES)
	@$(CPPCHECK) $(filter %.c %.cpp,$(C_FILES))
	@mkdir -p target/lint
	for n in 1 2 3 4; do $(CC) $(SIGNER_WARNINGS) -pedantic -Wshadow -DSEALTRAIL_SCHEME=$$n -DSEALTRAIL_MODE=$$((n % 4)) \
		-shared -fPIC -Wl,-z,defs $(SIGNER_SOURCES) $(CRYPTO_SOURCES) -o target/lint/core.so; done
	$(CC) $(SIGNER_WARNINGS) -std=gnu99 -fsyntax-only -Idevice/core -Idevice/ports/posix server/signer/src/*.c tests/support/avr-sim/src/*.c
