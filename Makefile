PYTHON ?= python3
JOBS ?= 2
BIN := .venv/bin

.PHONY: demo test lint pin schema fixtures wheel-check git-check lower-bounds

demo: .venv/.installed
	$(BIN)/gapsight demo

# A file's tests stay in one process, so that its fixtures are made once.
test: .venv/.installed-dev
	$(if $(filter 0,$(JOBS)),,OMP_NUM_THREADS=1) $(BIN)/pytest -n $(JOBS) --dist loadfile

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

pin: .venv/.installed-dev
	PYTHONPATH=tests $(BIN)/python tests/release/pin_surface.py

schema: .venv/.installed
	$(BIN)/gapsight schema > docs/suite.schema.json

fixtures: .venv/.installed
	PYTHONPATH=tests $(BIN)/python tests/release/store_fixtures.py

wheel-check: | $(BIN)/pip
	rm -rf build/wheel
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir build/wheel .
	PYTHON="$(PYTHON)" .ci/check-install build/wheel/*.whl

git-check:
	PYTHON="$(PYTHON)" .ci/check-install "git+file://$(CURDIR)"

lower-bounds:
	PYTHON="$(PYTHON)" .ci/check-lower-bounds

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/.installed
