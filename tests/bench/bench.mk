# Evidence bundles. Their tests are the crate's own, and make this outside checker themselves.
BUNDLE_TOOLS := target/bundle-checkers

$(BUNDLE_TOOLS)/ready: server/bundle/tests/requirements.txt
	rm -rf $(BUNDLE_TOOLS)
	/usr/bin/python3 -m venv $(BUNDLE_TOOLS)
	$(BUNDLE_TOOLS)/bin/pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

.PHONY: bundle-checkers bench-bundle
bundle-checkers: setup $(BUNDLE_TOOLS)/ready
TESTS += bundle-checkers

# Debian's syslog-ng cannot be installed beside rsyslog, which other tests need, so it is only unpacked.
SLOG := $(abspath target/slog)

$(SLOG)/ready:
	rm -rf $(SLOG) && mkdir -p $(SLOG)
	cd $(SLOG) && apt-get download -qq syslog-ng-core syslog-ng-mod-slog
	for package in $(SLOG)/*.deb; do dpkg-deb --extract "$$package" $(SLOG); done
	touch $@

bench-bundle: build $(SLOG)/ready
	PATH="$(SLOG)/usr/bin:$$PATH" LD_LIBRARY_PATH="$$(echo $(SLOG)/usr/lib/syslog-ng{,/[0-9]*} | tr ' ' :)" \
		target/release/sealtrail-bench target/bench/server.json bundle
BENCHES += bench-bundle
