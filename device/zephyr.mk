# The Zephyr module, built for the host on the stand-in in tests/device/zephyr.
ZEPHYR_BUILDS := $(patsubst tests/device/zephyr/configs/%.conf,target/zephyr/%/scenarios,$(wildcard tests/device/zephyr/configs/*))
ZEPHYR_INPUTS := $(shell find device/core device/zephyr tests/device/zephyr -type f ! -name '*.rs') device/zephyr.mk

$(ZEPHYR_BUILDS): target/zephyr/%/scenarios: $(ZEPHYR_INPUTS) | target/libraries/tinycrypt setup
	@echo "cmake $@"
	@cmake --no-warn-unused-cli -S tests/device/zephyr -B $(@D) -DCONF_FILE=$(abspath tests/device/zephyr/configs/$*.conf) \
		-DTINYCRYPT=$(abspath target/libraries/tinycrypt) >/dev/null
	@MAKEFLAGS= cmake --build $(@D) --parallel 2 >/dev/null
	@touch $@

.PHONY: test-zephyr
RUST_TEST_INPUTS += $(ZEPHYR_BUILDS)

test-zephyr: debug-build $(ZEPHYR_BUILDS)
	$(CARGO_TEST) --test module
	$(CARGO_TEST) --test gateway -- devices::zephyr
