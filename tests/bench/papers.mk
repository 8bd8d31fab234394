# The comparison with the papers: docs/performance.md and its plots, from the figures in target/bench/.
PAPERS_OUT := target/papers
PAPERS_PYTHON := MPLCONFIGDIR=$(PAPERS_OUT)/matplotlib $(PYTHON_BIN)/python -B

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

.PHONY: bench-ecdsa-avr bench-papers performance-page test-papers
BENCHES += bench-ecdsa-avr bench-papers
PATIENT_TESTS += test-papers

bench-ecdsa-avr: $(PAPERS_OUT)/ecdsa-bench $(PAPERS_OUT)/ecdsa.elf | $(BENCH_OUT)
	$^ $(BENCH_OUT)/ecdsa-avr.json

# Both take the figures that are there, with no new measurement. The first writes a copy of the page beside them.
bench-papers: $(PYTHON_READY)
	install -D -m 644 docs/performance.md $(BENCH_OUT)/docs/performance.md
	$(PAPERS_PYTHON) tests/bench/papers/compare.py $(BENCH_OUT) $(BENCH_OUT)/docs

performance-page: $(PYTHON_READY)
	$(PAPERS_PYTHON) tests/bench/papers/compare.py target/bench docs

test-papers: $(PYTHON_READY)
	$(PAPERS_PYTHON) -m unittest discover --quiet --start-directory tests/bench/papers
