PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

.PHONY: demo test lint lint-page page reference

demo: .venv/.installed
	mkdir -p demo
	@echo "Rows that the model is unsure of wait for a person, and so the run exits with 3."
	cd demo && "$(BIN)/agentsandbox" run ../examples/triage/pipeline.yaml \
		--each ../examples/triage/feedback.csv --out out.csv --new < /dev/null || test $$? = 3
	@echo "Their questions go into a spreadsheet. Here a script fills it in."
	cd demo && "$(BIN)/agentsandbox" inbox --out review.csv --force
	cd demo && "$(BIN)/python" ../examples/triage/fill_in.py review.csv
	cd demo && "$(BIN)/agentsandbox" answer --from review.csv < /dev/null
	@echo "The results, answers, tickets and notifications are in demo/."

test: .venv/.installed-dev
	"$(BIN)/python" -m pytest

lint: .venv/.installed-dev
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy" --strict
	"$(BIN)/lint-imports"

reference: .venv/.installed-dev
	"$(BIN)/python" scripts/reference.py

# The API's types are made anew each time, so a change to a route that breaks the page fails here.
lint-page: .venv/.installed-dev web/node_modules/.package-lock.json
	"$(BIN)/python" -m agentsandbox.server.api | npm --prefix web run --silent types
	npm --prefix web run --silent lint

page: web/node_modules/.package-lock.json
	npm --prefix web run --silent build

web/node_modules/.package-lock.json: web/package-lock.json
	npm --prefix web ci --ignore-scripts --include=dev

.venv/bin/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and \
		"Python 3.11 or newer is needed. Name one, as in: make demo PYTHON=python3.12")'
	$(PYTHON) -m venv .venv || { rm -rf .venv; exit 1; }

# The demo has no use for the web page.
.venv/.installed: pyproject.toml | .venv/bin/python
	AGENTSANDBOX_PAGE=skip "$(BIN)/python" -m pip install --quiet --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | .venv/bin/python
	"$(BIN)/python" -m pip install --quiet --editable ".[dev]"
	touch $@ .venv/.installed
