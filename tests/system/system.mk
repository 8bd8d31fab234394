# An outside checker of the ledger. The test that needs it makes this target itself.
target/tools/ledger-check: $(wildcard tests/system/ledger-check/*) | setup
	cd tests/system/ledger-check && go build -buildvcs=false -o $(abspath $@) .

RUST_TEST_INPUTS += target/tools/ledger-check

.PHONY: lint-go
lint-go: setup
	cd tests/system/ledger-check && go vet . && test -z "$$(gofmt -l .)"
LINTS += lint-go
