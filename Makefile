# `make UV=uv …` uses an installed uv. By default, uv is installed into .venv-uv.
LOCAL_UV := .venv-uv/bin/uv
UV ?= $(LOCAL_UV)
UV_PREREQUISITE := $(filter $(LOCAL_UV),$(UV))
PYTEST_ARGS ?= --numprocesses auto --maxprocesses 4 --dist loadfile

BIN := .venv/bin
INSTALLED := .venv/.installed
CONSTRAINTS := .venv/constraints.txt

SHELL := bash
.DELETE_ON_ERROR:
# The tests start hundreds of processes, and each would compile mrc_cli again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: install demo test test-install lint docs lock benchmark

install: $(INSTALLED)

# Runs outside the checkout, so that a pyenv shim does not read .python-version and require 3.14.
$(LOCAL_UV):
	cd / && python3 -m venv --clear "$(CURDIR)/.venv-uv"
	.venv-uv/bin/python -m pip install --quiet 'uv==0.14.*'

.venv/pyvenv.cfg: .python-version | $(UV_PREREQUISITE)
	$(UV) venv --quiet --clear .venv

# `uv sync` would download from the URLs in uv.lock, or reject the lock when a mirror is
# configured. Constraints work with any index, and with UV_TORCH_BACKEND.
$(CONSTRAINTS): uv.lock .venv/pyvenv.cfg | $(UV_PREREQUISITE)
	$(UV) export --quiet --frozen --all-extras --no-hashes --no-emit-project --output-file $@

$(INSTALLED): pyproject.toml $(CONSTRAINTS) | $(UV_PREREQUISITE)
	$(UV) pip install --python .venv --compile-bytecode --constraints $(CONSTRAINTS) \
		--group dev --editable '.[ocr]'
	touch $@

demo: $(INSTALLED)
	$(BIN)/mrc predict --model deepset/roberta-base-squad2 --format table examples/questions.jsonl
	set -o pipefail; \
		$(BIN)/mrc predict --model deepset/roberta-base-squad2 examples/questions.jsonl | $(BIN)/mrc eval

test: $(INSTALLED)
	$(BIN)/python -m pytest $(PYTEST_ARGS)

# Installs a wheel and a git URL outside the checkout, and runs the documented commands.
test-install: $(CONSTRAINTS)
	UV="$(UV)" UV_CONSTRAINT=$(CONSTRAINTS) .ci/check-install

lint: $(INSTALLED)
	$(BIN)/ruff check . .ci/check-examples
	$(BIN)/ruff format --check . .ci/check-examples
	$(BIN)/mypy mrc_cli
	$(BIN)/lint-imports
	$(BIN)/python docs/generate_api.py --check
	$(BIN)/python man/generate.py --check

docs: $(INSTALLED)
	$(BIN)/python docs/generate_api.py
	$(BIN)/python man/generate.py

# Resolves against PyPI, so that uv.lock contains no mirror URLs.
lock: | $(UV_PREREQUISITE)
	$(UV) lock --upgrade --no-config --default-index https://pypi.org/simple

benchmark: $(INSTALLED)
	$(BIN)/python benchmarks/speed.py reading commands
