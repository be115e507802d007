PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmarks

demo: $(VENV)/.installed
	$(BIN)/svm train sample_data/penguins.train.csv
	$(BIN)/svm evaluate model.joblib sample_data/penguins.test.csv

test: $(VENV)/.dev
	$(BIN)/pytest -q -n 2 $(TESTS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: $(VENV)/.installed $(VENV)/snapml/.installed
	$(BIN)/pip install --quiet --editable ".[benchmarks]"
	$(BIN)/python -m benchmarks $(TABLES)

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

# This peer has no build for a later Python.
$(VENV)/snapml/.installed:
	PYENV_VERSION=3.12 python3.12 -m venv $(@D)
	$(@D)/bin/pip install --quiet pandas snapml
	touch $@
