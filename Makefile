# Each target sets up its own environment; only Python 3.11 or later is needed.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-pretrained lint docs bench clean

demo: $(VENV)/.plain
	$(BIN)/graphlearn demo

test: $(VENV)/.test
	OMP_NUM_THREADS=1 $(BIN)/pytest -q -n auto --maxprocesses 4 --dist loadfile

# The tests of real encoders, which download about 200 MB of models.
test-pretrained: $(VENV)/.pretrained
	$(BIN)/pytest -q -m pretrained tests/kernels/encoders

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual as a site, in build/site.
docs: $(VENV)/.docs
	$(BIN)/mkdocs build

# make bench DATA=folder [NAMES="margin gaussian.views"]
bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks $(DATA) $(NAMES)

clean:
	rm -rf $(VENV)

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.plain: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e .
	touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[chem,dask,test]"
	touch $@

$(VENV)/.pretrained: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[pretrained]" pytest
	touch $@

$(VENV)/.docs: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[docs]"
	touch $@

$(VENV)/.bench: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet -e ".[bench,chem,dask,pretrained]"
	touch $@
