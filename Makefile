PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist loadgroup --no-loadscope-reorder

# Outside data for the tests and benchmarks, and the two programs that they take from conda-forge.
export TEXTPCI_REFERENCE_DATA ?= $(abspath ../shared/data)
SPACY_MODEL := $(or $(TEXTPCI_SPACY_MODEL),$(abspath .venv/spacy-model))
RSCRIPT := $(or $(shell command -v Rscript),$(abspath .venv/r/bin/Rscript))
CONDA := micromamba create --quiet --yes --channel conda-forge --prefix

.PHONY: bench demo spacy-model test test-slow test-install test-scispacy lint

demo: $(INSTALLED)
	$(BIN)/textpci demo --out demo-output

test: $(INSTALLED)
	$(PYTEST) -m 'not slow'

test-slow: $(INSTALLED)
	$(PYTEST) -m slow

# The extra needs an older NumPy, so this also checks the core on that.
test-scispacy:
	$(PYTHON) -m venv .venv-scispacy
	.venv-scispacy/bin/pip install --quiet --constraint constraints.txt --editable '.[dev,scispacy]'
	.venv-scispacy/bin/pytest tests/text tests/stats tests/confounders tests/pipeline/test_discovery.py

test-install:
	PYTHON=$(PYTHON) tests/install.sh

bench: $(INSTALLED) $(SPACY_MODEL) $(RSCRIPT)
	PATH="$$PATH:$(dir $(RSCRIPT))" TEXTPCI_SPACY_MODEL=$(SPACY_MODEL) $(BIN)/python benchmarks/bench.py $(STAGES)
	$(if $(STAGES),,$(BIN)/python benchmarks/footprint.py)

# A trained spaCy pipeline stands in for scispaCy's models.
spacy-model: $(SPACY_MODEL)

$(SPACY_MODEL): | $(INSTALLED)
	$(CONDA) $@ --no-deps 'spacy-model-en_core_web_sm=3.8'

$(RSCRIPT): | $(INSTALLED)
	$(CONDA) $(abspath .venv/r) r-base r-survival r-glmnet r-jsonlite

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The pip that comes with Python 3.11 takes twice as long, and any pip compiles on one core.
# Some files in the libraries are for a later Python, and do not compile.
$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --upgrade pip
	$(BIN)/pip install --quiet --no-compile --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -qq -j0 -x /tests/ textpci_dist .venv/lib || true
	touch $@
