# The datagram link, between the C signer and the gateway's code on the host.
.PHONY: test-datagram bench-datagram

test-datagram: debug-build
	$(CARGO_TEST) --test datagram

BENCHES += bench-datagram
bench-device: bench-datagram

bench-datagram: bench-build
	$(BENCH) $(BENCH_OUT)/device.json datagram
