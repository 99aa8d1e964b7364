PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo run test test-real test-long lint bench constraints

setup: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --constraint constraints.txt --editable '.[dev]'
	$(BIN)/python -m compileall -q console providers
	touch $@

demo: setup
	$(BIN)/moorage up --demo

run: setup
	$(BIN)/moorage up

test: setup
	$(BIN)/pytest -q -n auto --maxprocesses 4 --dist worksteal

test-real: setup
	$(BIN)/pytest -q -m '(slow or real) and not long' -n 2 --dist loadgroup --durations 15

test-long: setup
	$(BIN)/python -m tests.long $(ARGS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: setup
	$(BIN)/python -m tests.benchmarks $(ARGS)

# Pins whatever is installed now. Names and versions only, so that it works with any package index.
constraints: setup
	$(BIN)/pip freeze --exclude-editable > constraints.txt
