PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: bench demo test test-scispacy lint

demo: $(INSTALLED)
	$(BIN)/textpci demo --out demo-output

test: $(INSTALLED)
	$(BIN)/pytest

# The extra needs an older NumPy, so this also checks the core on that.
test-scispacy:
	$(PYTHON) -m venv .venv-scispacy
	.venv-scispacy/bin/pip install --quiet --constraint constraints.txt --editable '.[dev,scispacy]'
	.venv-scispacy/bin/pytest tests/text tests/stats tests/confounders tests/workflows/test_discovery.py

bench: $(INSTALLED)
	$(BIN)/python benchmarks/bench.py
	$(BIN)/python benchmarks/footprint.py

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@
