# Dependencies point down, and the checker links nothing that a browser lacks. Nothing else compiles it without its
# features; in a folder of its own, that holds up no other Cargo.
.PHONY: lint-layers
lint-layers: crates
	tests/tools/check-layers
	cargo clippy --locked --quiet --package sealtrail-bundle --no-default-features --target-dir target/checker -- -D warnings
LINTS += lint-layers
