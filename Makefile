PYTHON ?= python3
BIN := .venv/bin
SOURCES := pyproject.toml setup.py constraints.txt $(shell find csrc -type f) $(wildcard plugins/*/_build.py)
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

MARKS ?= not slow

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/pytest puzzles/ -q \
		-k "mock and (fresh-short or ladder or nonogram or skills or mate-in or krk)" \
		--bench-db reports/demo.db --bench-report reports/demo
	$(BIN)/puzzlebench diagnose mock-fair --db reports/demo.db

test: .venv/installed-test
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal -rsfE -m "$(MARKS)" \
		-o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "puzzlebench needs Python 3.11 or later: try make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv

.venv/installed: $(SOURCES) | $(BIN)/pip
	$(INSTALL) .
	@touch $@

.venv/installed-test: $(SOURCES) | $(BIN)/pip
	$(INSTALL) '.[test]'
	@touch .venv/installed $@

.venv/installed-dev: $(SOURCES) | $(BIN)/pip
	$(INSTALL) '.[dev]'
	@touch .venv/installed .venv/installed-test $@
