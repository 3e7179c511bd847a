PYTHON ?= python3
HELM ?= helm
BIN := .venv/bin
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' pyproject.toml)

.PHONY: tour demo test e2e lint docs dist pins

tour: .venv/dev
	$(BIN)/python -m tests.tour

demo: .venv/runtime
	$(BIN)/schedrift demo $(ARGS)

# The tests start schedrift hundreds of times, and PYTHONDONTWRITEBYTECODE would make each start compile it.
test: .venv/dev
	$(BIN)/python -m compileall -q exporter tests/harness
	$(BIN)/pytest -n 3 --dist worksteal $(ARGS)

e2e: .venv/dev
	$(BIN)/python -m tests.e2e $(ARGS)

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/dev
	$(BIN)/python -m tests.generated

# Needs Helm. With TAG, it first checks that the tag names the version in pyproject.toml.
dist: .venv/runtime
	test -z "$$TAG" -o "$$TAG" = "v$(VERSION)" || { echo "the tag $$TAG is not v$(VERSION)"; exit 1; }
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	$(HELM) package charts/schedrift --version $(VERSION) --app-version $(VERSION) --destination dist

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
