PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test test-oldest docs

demo: .venv/ready
	$(BIN)/kinlearn demo --report demo-report.html

test: docs
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

test-oldest:
	$(PYTHON) -m venv .venv-oldest
	.venv-oldest/bin/pip install --quiet --constraint tests/oldest.txt --editable ".[dev]"
	OMP_NUM_THREADS=1 .venv-oldest/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile

docs: .venv/ready
	$(BIN)/zensical build --clean --strict

.venv/ready: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
