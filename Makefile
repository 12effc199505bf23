# Both targets do all their own set-up. They need only make and Python 3.11 or later.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test

# A worked example, on the Python engine. It needs no R.
demo: .venv/.installed
	$(BIN)/glmnet-bridge demo

# Every check. With CI set, a test that needs R fails without it instead of being skipped.
test: .venv/.installed-dev
	$(BIN)/glmnet-bridge install-r
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	CI=1 OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@ .venv/.installed

$(BIN)/pip:
	$(PYTHON) -m venv .venv
