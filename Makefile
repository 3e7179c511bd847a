PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test e2e test-released lint docs dist pins

demo: .venv/runtime
	$(BIN)/schedrift demo $(ARGS)

test: .venv/dev
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

e2e: .venv/dev
	$(BIN)/python -m tests.e2e $(ARGS)

test-released: .venv/dev
	$(BIN)/python -m tests.released -n 3 --dist worksteal $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/python -m tests.test_docs

# Needs uv. The pins hold names and versions only, so they work with any package index.
pins:
	uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		pyproject.toml --group dev -o constraints.txt

$(BIN)/pip:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet 'pip>=25.1'

.venv/runtime: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

.venv/dev: .venv/runtime
	$(BIN)/pip install --quiet --constraint constraints.txt --group dev
	touch $@
