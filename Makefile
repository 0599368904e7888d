PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
PEERS ?= .venv-peers

.PHONY: run test lint bench lock

run: $(VENV)/installed
	$(BIN)/mnistlab $(ARGS)

test: $(VENV)/test-installed
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/dev-installed $(PEERS)/bench-installed
	MNISTLAB_BENCH_PEERS=$(abspath $(PEERS))/bin/python $(BIN)/python benchmarks/run.py $(ARGS)

lock: $(VENV)/dev-installed
	$(BIN)/uv pip compile pyproject.toml --universal --python-version 3.11 --quiet --no-annotate \
		--custom-compile-command "make lock" --output-file requirements.txt

$(VENV)/installed: pyproject.toml requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install --quiet -r requirements.txt -e .
	touch $@

$(VENV)/test-installed: $(VENV)/installed
	$(BIN)/pip install --quiet -c requirements.txt -e ".[test]"
	touch $@

# Linters, and the real consumers that the optional tests and the benchmarks run against.
$(VENV)/dev-installed: $(VENV)/test-installed
	$(BIN)/pip install --quiet -c requirements.txt -e ".[dask,dev]"
	touch $@

# TensorFlow and the slow peers pin other versions, so they get an environment of their own.
$(PEERS)/installed:
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/pip install --quiet tensorflow-cpu tensorflow-datasets importlib_resources pillow
	touch $@

$(PEERS)/bench-installed: $(PEERS)/installed
	$(PEERS)/bin/pip install --quiet "cleanlab[datalab]" umap-learn
	touch $@
