PYTHON ?= python3
BIN := .venv/bin
QUICK_TESTS := tests/test_doc_examples.py tests/test_one_answer.py tests/cli tests/table tests/model

.PHONY: demo test test-floors lint benchmarks

demo: .venv/.installed
	$(BIN)/svm train sample_data/penguins.train.csv
	$(BIN)/svm evaluate model.joblib sample_data/penguins.test.csv

test: .venv/.dev
	$(BIN)/pytest -q -n 2

# A quick part of the tests, with the lowest version of each dependency that pyproject.toml allows.
test-floors: .venv/.dev
	$(PYTHON) -m venv --clear .venv/floors
	sed -nE 's/.*"([a-z-]+)(\[[a-z]+\])?>=([0-9.]+)".*/\1==\3/p' pyproject.toml > .venv/floors/pins.txt
	.venv/floors/bin/pip install --quiet --constraint .venv/floors/pins.txt ".[all]" \
		clarabel hypothesis onnxruntime openpyxl pytest pytest-xdist
	NUMBA_CACHE_DIR=.venv/floors/compiled .venv/floors/bin/pytest -q -n 2 $(QUICK_TESTS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmarks: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[benchmarks]"
	$(BIN)/python -m benchmarks $(TABLES)

.venv/.installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.dev: .venv/.installed
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@
