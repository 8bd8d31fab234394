.PHONY: test-demo
test-demo: debug-build target/avr/logger.elf
	rm -rf target/demo-test
	target/debug/sealtrail-demo --dir target/demo-test --fleet --exit | grep -v '^Token:'
	rm -rf target/demo-test
TESTS += test-demo
