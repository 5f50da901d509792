PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed

.PHONY: test demo bench soak lock

test: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 3 --dist loadfile

demo: $(INSTALLED)
	$(BIN)/python -m tests.demo

bench: $(INSTALLED)
	$(BIN)/python -m benchmarks $(ARGS)

soak: $(INSTALLED)
	$(BIN)/python -m benchmarks.soak $(ARGS)

$(INSTALLED): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[cel,dev,bench]'
	touch $@
