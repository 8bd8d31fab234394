# A verifier in Python that follows docs/protocol.md, run on frozen segments.
SECOND_VERIFIER := tests/tools/second-verifier
SECOND_VERIFIER_TOOLS := target/second-verifier-tools
# ruff comes from the environment that tests/siem.mk makes.
SECOND_VERIFIER_RUFF := target/siem-checkers/bin/ruff

$(SECOND_VERIFIER_TOOLS)/ready: $(SECOND_VERIFIER)/requirements.txt | setup
	rm -rf $(SECOND_VERIFIER_TOOLS)
	/usr/bin/python3 -m venv $(SECOND_VERIFIER_TOOLS)
	$(SECOND_VERIFIER_TOOLS)/bin/pip install --quiet --no-compile --no-deps --requirement $<
	touch $@

.PHONY: test-second-verifier lint-second-verifier
test-second-verifier: setup
	/usr/bin/python3 -B $(SECOND_VERIFIER)/test_verify.py

lint-second-verifier: $(SECOND_VERIFIER_TOOLS)/ready target/siem-checkers/ready
	$(SECOND_VERIFIER_RUFF) check --no-cache --select E,F,I,B,UP --line-length 120 $(SECOND_VERIFIER)
	$(SECOND_VERIFIER_RUFF) format --no-cache --check --line-length 120 $(SECOND_VERIFIER)
	$(SECOND_VERIFIER_TOOLS)/bin/mypy --strict --cache-dir $(SECOND_VERIFIER_TOOLS)/cache $(SECOND_VERIFIER)/verify.py

TESTS += test-second-verifier
LINTS += lint-second-verifier
