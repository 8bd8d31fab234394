# `make dist` writes a tarball, a .deb and both checkers to target/dist. An empty DIST_ENCLAVE leaves the enclave out.
SEALTRAIL ?= target/release/sealtrail
DIST_ENCLAVE ?= target/enclave
DIST_NEEDS_ENCLAVE := $(if $(filter target/enclave,$(DIST_ENCLAVE)),enclave)
DEPLOY_TOOLS := target/deploy-checkers

.PHONY: dist test-dist test-release test-install test-upgrade lint-deploy
dist: setup $(if $(filter target/release/sealtrail,$(SEALTRAIL)),release-build) checker-page $(DIST_NEEDS_ENCLAVE)
	@# Alone, so that no other package adds features to what it links.
	cargo build --locked --release --package sealtrail-checker
ifneq ($(DIST_NEEDS_ENCLAVE),)
	cargo build --locked --release --package sealtrail-enclave
	install target/release/sealtrail-enclave $(DIST_ENCLAVE)/
endif
	deploy/package/build $(SEALTRAIL) target/release/sealtrail-verify $(CHECKER_PAGE) target/dist $(DIST_ENCLAVE)

test-dist: setup debug-build checker-page-test $(DIST_NEEDS_ENCLAVE)
	DIST_COMPRESSION=1 deploy/package/build target/debug/sealtrail{,-verify} $(CHECKER_TEST_PAGE) \
		target/dist-test $(DIST_ENCLAVE)
	deploy/tests/packages target/dist-test
	deploy/tests/manual/run.py target/dist-test
TESTS += test-dist

# The next three each cost a whole build, so `make test` leaves them out.
test-release: dist test-checker-release
	deploy/tests/packages target/dist
	deploy/tests/manual/run.py target/dist

test-install: setup
	deploy/tests/cargo-install

# `make test-upgrade RELEASED=PATH` takes a program of the first release that is built already.
RELEASED ?= target/released/target/debug/sealtrail
target/released/target/debug/sealtrail: | setup-build
	rm -rf target/released && mkdir -p target/released
	git archive 7391bfa | tar --extract --directory target/released
	cd target/released && cargo build --locked --package sealtrail

test-upgrade: debug-build setup $(RELEASED)
	deploy/tests/upgrade $(RELEASED) target/debug/sealtrail

$(DEPLOY_TOOLS)/ready: deploy/deploy.mk | setup
	npm install --silent --no-save --ignore-scripts --prefix $(DEPLOY_TOOLS) dockerfile-utils@0.16.3
	@# Installing it would start a server.
	.ci/setup --update
	cd $(DEPLOY_TOOLS) && apt-get download -qq prometheus && dpkg-deb --fsys-tarfile prometheus_*.deb | \
		tar --extract --to-stdout ./usr/bin/promtool | install /dev/stdin node_modules/.bin/promtool
	touch $@

lint-deploy: setup $(DEPLOY_TOOLS)/ready $(PYTHON_READY)
	PATH=$(abspath $(PYTHON_BIN)):$(abspath $(DEPLOY_TOOLS))/node_modules/.bin:$$PATH deploy/tests/lint
LINTS += lint-deploy
