PYTHON ?= $(shell command -v python3.11 || command -v python3)
BIN := .venv/bin
# The tests start many processes, each of which would compile the source again.
unexport PYTHONDONTWRITEBYTECODE
export PATH := $(CURDIR)/.venv/bin:$(PATH):$(CURDIR)/.tools/bin

.PHONY: demo test quick test-live test-platforms lint

demo: .venv/app
	$(BIN)/evalcore demo

test: .venv/dev
	sh tests/install-programs.sh
	$(BIN)/pytest -n 2 --dist loadfile --no-loadscope-reorder

# With no models at hand, a test that needs one and doesn't say so fails.
quick: .venv/dev
	HF_HUB_OFFLINE=1 HF_HOME=.venv/no-models $(BIN)/pytest -n 2 -m "not (browser or model or server)"

# Calls Anthropic and OpenAI where their keys are set, for about a cent.
test-live: .venv/dev
	$(BIN)/pytest tests/live

# Phoenix needs another version of anthropic, so it has an environment of its own.
test-platforms: .venv/dev .phoenix/installed
	$(BIN)/pytest tests/platforms

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.phoenix/installed: tests/platforms/constraints.txt
	$(PYTHON) -m venv .phoenix
	.phoenix/bin/pip install --quiet --no-compile -c tests/platforms/constraints.txt arize-phoenix
	touch $@

.venv/app: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet -c constraints.txt -e ".[dev,ray]"
	touch $@ .venv/app
