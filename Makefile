PYTHON ?= python$(shell cat .python-version)
BIN := .venv/bin

.PHONY: demo test lint format

demo: .venv/installed
	$(BIN)/lineal train digits --test 0.2 -o demo/digits.safetensors --report demo/report.html

test: .venv/installed-dev
	$(BIN)/pytest -q

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

format: .venv/installed-dev
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/pip install --quiet --editable ".[dev,dask,opencv]"
	touch $@
