# `make bench` measures every figure into target/bench, one benchmark at a time. BENCHES='bench-a bench-b' chooses some.
# With TRIAL=1 the long ones are a twentieth of their size, which shows only that they run.
export BENCH_OUT := target/bench$(if $(TRIAL),-trial)
export BENCH_TRIAL := $(TRIAL)
BENCH := target/release/sealtrail-bench

.PHONY: bench bench-build bench-server bench-comc bench-bundle bench-agent
# A missed bar fails the run, and does not keep the other figures from being measured or drawn.
bench:
	@tests/tools/run-parts target/runs/bench "--jobs=1 $(filter-out bench-papers,$(BENCHES)) $(filter bench-papers,$(BENCHES))"

bench-build: console crates setup
	cargo build --locked --release --package sealtrail --package sealtrail-demo --package sealtrail-bench

$(BENCH_OUT):
	@mkdir -p $@

bench-server: bench-build
	$(BENCH) $(BENCH_OUT)/server.json schemes verify pipeline fleet daily single junk heads

bench-comc: bench-build
	$(BENCH) $(BENCH_OUT)/server.json comc

# Debian's syslog-ng cannot be installed beside rsyslog, which the tests need, so it is only unpacked.
SLOG := $(abspath target/slog)

$(SLOG)/ready: | setup
	rm -rf $(SLOG) && mkdir -p $(SLOG)
	.ci/setup --update
	cd $(SLOG) && apt-get download -qq syslog-ng-core syslog-ng-mod-slog
	for package in $(SLOG)/*.deb; do dpkg-deb --extract "$$package" $(SLOG); done
	touch $@

WITH_SLOG = PATH="$(SLOG)/usr/bin:$$PATH" LD_LIBRARY_PATH="$$(echo $(SLOG)/usr/lib/syslog-ng{,/[0-9]*} | tr ' ' :)"

bench-bundle: bench-build $(SLOG)/ready
	$(WITH_SLOG) $(BENCH) $(BENCH_OUT)/server.json bundle

bench-agent: bench-build $(SLOG)/ready
	$(WITH_SLOG) $(BENCH) $(BENCH_OUT)/server.json agent

BENCHES += bench-server bench-comc bench-bundle bench-agent
