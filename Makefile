PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo test lint wheel-check gpu-check

install: $(INSTALLED)

$(INSTALLED): setup.cfg pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

demo: $(INSTALLED)
	$(BIN)/robust-mt demo

# Tiny models gain nothing from threads, so each core runs tests of its own.
test: $(INSTALLED)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2 --dist worksteal

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# DEVICE=cpu makes the same checks without a GPU.
DEVICE ?= cuda
gpu-check: $(INSTALLED)
	$(BIN)/python -m benchmarks.gpu_check --device $(DEVICE)

wheel-check: $(INSTALLED)
	bash .ci/check-wheel
