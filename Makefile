PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: help install install-dev demo test lint accuracy benchmark schema lock

help: ## List the targets
	@grep -hE '^[a-z-]+:.*## ' $(MAKEFILE_LIST) | sed -E 's/:.*## /|/' | awk -F'|' '{ printf "%-16s %s\n", $$1, $$2 }'

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: set PYTHON.")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed-%: requirements/%.txt pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --requirement $< --editable .
	@touch $@

install: $(VENV)/installed-runtime ## Install the command into .venv

install-dev: $(VENV)/installed-dev ## Install the test tools as well

demo: install ## Simulate a pool and demultiplex it, into demo/
	$(BIN)/scdemultiplex simulate --outdir demo/pool
	$(BIN)/scdemultiplex run demo/pool/outs --outdir demo/results
	$(BIN)/scdemultiplex evaluate demo/results/pool.calls.csv --truth demo/pool/truth.csv

test: install-dev ## Run the tests
	OPENBLAS_NUM_THREADS=1 PATH="$(abspath $(BIN)):$$PATH" $(BIN)/pytest --numprocesses 2 --dist loadfile

lint: install-dev ## Check the style of all code, and the imports and types of the source
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

accuracy: install-dev ## Score the methods beside the peers, and through accidents, on the labelled pools in DATA=DIR
	$(if $(DATA),,$(error Give the folder of labelled pools: make accuracy DATA=DIR))
	@$(BIN)/python benchmarks/accuracy.py "$(DATA)" $(ARGS)

benchmark: install ## Measure time and memory beside the peers. DATA=DIR adds real pools
	$(BIN)/python benchmarks/speed.py $(if $(DATA),--data "$(DATA)") $(ARGS)

schema: install ## Write the summary's JSON schema anew
	$(BIN)/python -c 'import json, msgspec; from scdemultiplex.core.result import Summary; \
		print(json.dumps(msgspec.json.schema(Summary), indent=2))' > src/scdemultiplex/summary.schema.json

lock: ## Pin the dependencies anew. Needs uv
	uv pip compile pyproject.toml $(LOCK_FLAGS) --output-file requirements/dev.txt --extra web --group dev
	uv pip compile pyproject.toml $(LOCK_FLAGS) --output-file requirements/runtime.txt \
		--constraint requirements/dev.txt

LOCK_FLAGS := --quiet --universal --python-version 3.11 --no-header --no-annotate

include pipeline.mk
include web.mk
