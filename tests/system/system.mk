# Outside checkers for the system tests, which make these targets themselves.
target/tools/ledger-check: $(wildcard tests/system/ledger-check/*)
	cd tests/system/ledger-check && go build -buildvcs=false -o $(abspath $@) .

target/schemathesis/ready: tests/system/requirements.txt
	rm -rf $(@D)
	/usr/bin/python3 -m venv $(@D)
	$(@D)/bin/pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

.PHONY: lint-go
lint-go: setup
	cd tests/system/ledger-check && go vet . && test -z "$$(gofmt -l .)"
LINTS += lint-go

.PHONY: test-demo
test-demo: debug-build
	rm -rf target/demo-test
	target/debug/sealtrail-demo --dir target/demo-test --fleet --exit | grep -v '^Token:'
	rm -rf target/demo-test
TESTS += test-demo

# Each round injects every fault once, in about 15 seconds.
SOAK_ROUNDS ?= 40
SOAK_SEED ?= $(shell date +%s)
.PHONY: soak
soak: debug-build
	SOAK_ROUNDS=$(SOAK_ROUNDS) SOAK_SEED=$(SOAK_SEED) cargo test --workspace --test system faults:: -- --nocapture

.PHONY: bench-server
bench-server: build
	target/release/sealtrail-bench target/bench/server.json schemes verify pipeline
BENCHES += bench-server
