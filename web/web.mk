# The auditor's console. The backend embeds web/dist.
WEB_MODULES := web/node_modules/.package-lock.json
WEB_SOURCES := $(shell find web/src web/public -type f ! -name '*.gen.ts') \
	$(addprefix web/,index.html api.html openapi.json vite.config.ts)
WEB_PLAYWRIGHT := cd web && npx --no-install playwright test --project

$(WEB_MODULES): web/package-lock.json | setup-build
	cd web && npm ci --no-audit --no-fund
	touch $@

web/dist/index.html: $(WEB_MODULES) $(WEB_SOURCES)
	cd web && npm run --silent build
	@# A debug build that found no console does not watch for one.
	@touch server/backend/build.rs

.PHONY: console console-stack lint-console test-console bench-console console-screenshot
console: web/dist/index.html

console-stack: debug-build setup target/avr/logger.elf

# After the build, since both write the generated client.
lint-console: console
	cd web && npm run --silent lint
LINTS += lint-console

test-console: console-stack
	$(WEB_PLAYWRIGHT) tests

bench-console: bench-build
	$(WEB_PLAYWRIGHT) bench
BENCHES += bench-console

# Writes docs/images/console.png, and every page in both themes and two widths to target/console/pages.
console-screenshot: console-stack
	$(WEB_PLAYWRIGHT) screenshots
