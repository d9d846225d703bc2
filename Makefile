PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test lint

demo: $(VENV)/installed
	$(BIN)/python -m nsl_nodenet.readers.demo data/export
	$(BIN)/nsl-nodenet train data/export/papers.csv --label topic --out saved_models/export
	$(BIN)/nsl-nodenet predict saved_models/export data/export/new_papers.csv --explain --out data/demo-predictions.csv

test: $(VENV)/installed-dev
	$(BIN)/pytest -q

lint: $(VENV)/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(VENV)/installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/installed-dev: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet --editable '.[dev,beam,serve,text]'
	touch $@ $(VENV)/installed
