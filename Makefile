PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint bench

run: .venv/has-runtime
	$(BIN)/flow run examples/flows/habitat.flow

test: .venv/has-dev
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict
	$(BIN)/lint-imports

# Some cases, or a copy of the report: make bench BENCH="steps lookupFromDatabase --out report.md"
bench: .venv/has-dev
	@$(BIN)/python -m benchmarks $(BENCH)

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "flowlang needs Python 3.11 or newer: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-runtime: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable .
	@$(BIN)/python -m compileall -q flowlang processors grammar
	@touch $@

.venv/has-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@$(BIN)/python -m compileall -q flowlang processors grammar
	@touch $@ .venv/has-runtime
