# Each target does its own set-up. A fresh machine needs Python 3.10 or newer and make.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
# Tests start the exporter hundreds of times, and some images would have each start compile it.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint tools bench drill generate rules

## Watch LOGDIR, or show the demo without it. ARGS goes to the command.
run: $(VENV)/.installed
	$(BIN)/training-exporter $(if $(LOGDIR),serve "$$LOGDIR",demo) $(ARGS)

## Everything that CI checks. ARGS goes to pytest.
test:
	$(MAKE) --jobs=2 --no-print-directory lint tools
	$(BIN)/pytest --numprocesses 3 --dist worksteal -ra $(ARGS)

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

tools:
	scripts/get-test-tools

bench: $(VENV)/.installed-dev tools
	$(BIN)/python -m tests.benchmarks $(ARGS)

## Real jobs under the real stack, with every message checked. ARGS selects cases; see ARGS=--help.
drill: $(VENV)/.installed-dev
	set -f; $(BIN)/python -m tests.drill $(ARGS)

## Write the generated files anew: rules, dashboards and the reference tables.
generate: rules
	$(BIN)/python -m grafana.source
	$(BIN)/python scripts/write_config_reference.py
	$(BIN)/python scripts/write_metrics_reference.py

rules: $(VENV)/.installed
	$(BIN)/python scripts/write_rules.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	touch $@

$(VENV)/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable '.[dev]'
	touch $@ $(VENV)/.installed
