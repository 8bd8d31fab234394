# One Python environment for every outside checker and linter. A test that needs it makes $(PYTHON_READY) itself.
PYTHON_BIN := target/python/bin
PYTHON_READY := target/python/ready

$(PYTHON_READY): tests/tools/requirements.txt | setup-build
	rm -rf $(@D)
	/usr/bin/python3 -m venv $(@D)
	$(PYTHON_BIN)/pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

# The fields of the Elastic Common Schema, for the SIEM formats' checker.
target/python/ecs.json: $(PYTHON_READY)
	cd $(@D) && tar -xzf "$$(npm pack --silent @elastic/ecs@9.4.0)" package/generated/ecs_flat.js
	cd $(@D) && node -p 'JSON.stringify(require("./package/generated/ecs_flat.js").EcsFlat)' >$(@F)

RUST_TEST_INPUTS += target/python/ecs.json

PYTHON_FOLDERS := deploy/tests/manual server/siem/tests/checkers tests/bench/papers tests/tools/second-verifier

.PHONY: lint-python test-second-verifier
lint-python: $(PYTHON_READY)
	$(PYTHON_BIN)/ruff check --no-cache --select E,F,I,B,UP,ANN --line-length 120 $(PYTHON_FOLDERS)
	$(PYTHON_BIN)/ruff format --no-cache --check --line-length 120 $(PYTHON_FOLDERS)
	$(PYTHON_BIN)/mypy --strict --cache-dir target/python/mypy deploy/tests/manual tests/bench/papers tests/tools/second-verifier
LINTS += lint-python

# A verifier in Python that follows docs/protocol.md, completeness.md and orders.md, run on frozen segments, heads and orders.
test-second-verifier: setup
	/usr/bin/python3 -B tests/tools/second-verifier/test_verify.py
	/usr/bin/python3 -B tests/tools/second-verifier/test_heads.py
	/usr/bin/python3 -B tests/tools/second-verifier/test_orders.py
PATIENT_TESTS += test-second-verifier
