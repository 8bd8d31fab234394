# The comparison with the papers: docs/performance.md and its plots, from the figures in target/bench/.
PAPERS_OUT := target/papers
PAPERS_TOOLS := $(PAPERS_OUT)/venv/bin
PAPERS_PYTHON := MPLCONFIGDIR=$(PAPERS_OUT)/matplotlib $(PAPERS_TOOLS)/python -B

$(PAPERS_OUT)/venv/ready: tests/bench/papers/requirements.txt | setup
	rm -rf $(@D)
	/usr/bin/python3 -m venv $(@D)
	$(PAPERS_TOOLS)/pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

# A conventional signature on the same simulator: micro-ecc's ECDSA, with its AVR assembly and its fastest settings.
# That assembly does not compile for one size of curve alone, so P-224 stays switched on.
PAPERS_ECC := target/libraries/micro-ecc
PAPERS_ECC_SETTINGS := -DuECC_OPTIMIZATION_LEVEL=3 -DuECC_SQUARE_FUNC=1 -DuECC_SUPPORT_COMPRESSED_POINT=0 \
	$(patsubst %,-DuECC_SUPPORTS_secp%=0,160r1 192r1 256k1)

$(PAPERS_OUT)/ecdsa.elf: tests/bench/avr/ecdsa_firmware.c tests/bench/papers.mk | $(PAPERS_ECC) setup
	@mkdir -p $(@D)
	@echo "avr-gcc $@"
	@avr-gcc -mmcu=atmega2560 -std=gnu99 -O2 -fomit-frame-pointer -mrelax $(AVR_KERNEL_FLAGS) $(PAPERS_ECC_SETTINGS) \
		-isystem $(PAPERS_ECC) -u sign $< $(PAPERS_ECC)/uECC.c -o $@

$(PAPERS_OUT)/ecdsa-bench: tests/bench/avr/ecdsa_bench.c $(wildcard tests/device/kernels/check.* tests/device/kernels/simulator.*) | setup
	@mkdir -p $(@D)
	@echo "$(CC) $@"
	@$(KERNELS_HOST) -O1 $(filter %.c,$^) $(KERNELS_LIBRARIES) -o $@

.PHONY: bench-ecdsa-avr bench-papers performance-page test-papers lint-papers
BENCHES += bench-ecdsa-avr bench-papers
TESTS += test-papers
LINTS += lint-papers

bench-ecdsa-avr: $(PAPERS_OUT)/ecdsa-bench $(PAPERS_OUT)/ecdsa.elf
	@mkdir -p target/bench
	$^ target/bench/ecdsa-avr.json

# From the figures that are there, with no new measurement.
performance-page: $(PAPERS_OUT)/venv/ready
	$(PAPERS_PYTHON) tests/bench/papers/compare.py target/bench docs

test-papers: $(PAPERS_OUT)/venv/ready
	$(PAPERS_PYTHON) -m unittest discover --quiet --start-directory tests/bench/papers

lint-papers: $(PAPERS_OUT)/venv/ready
	$(PAPERS_TOOLS)/ruff check --no-cache --select E,F,I,B,UP --line-length 120 tests/bench/papers
	$(PAPERS_TOOLS)/ruff format --no-cache --check --line-length 120 tests/bench/papers
	$(PAPERS_TOOLS)/mypy --strict --cache-dir $(PAPERS_OUT)/mypy tests/bench/papers

# After every other benchmark, those of files that are read later included.
.SECONDEXPANSION:
bench-papers: $(PAPERS_OUT)/venv/ready | $$(filter-out bench-papers,$$(BENCHES))
	$(PAPERS_PYTHON) tests/bench/papers/compare.py target/bench docs
