# Every target makes the virtual environment first, if it is missing or out of date.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Without cached bytecode, every process that a test or a benchmark starts takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE
# The workers fill the cores already, and idle BLAS threads spin.
PYTEST = OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --dist worksteal
# The tests that drive the kernels over odd shapes and damaged input.
KERNEL_TESTS = tests/kernels tests/ranking tests/engine tests/select tests/text \
	tests/hdf5/test_layouts.py tests/hdf5/test_damage.py

.PHONY: demo test test-slow test-bounds test-arm lint docs bench

demo: $(VENV)/.has-all
	$(BIN)/fastfs demo

test: $(VENV)/.has-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.has-dev
	$(PYTEST) -m slow -rs

# Bounds checks need a second build of each kernel, which is quicker unoptimised.
test-bounds: $(VENV)/.has-dev
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 $(PYTEST) -n 2 -m "not slow" $(KERNEL_TESTS)

test-arm:
	PYTHON=$(PYTHON) tests/arm64.sh -m "not slow" tests/kernels/test_sorting.py \
		tests/kernels/test_moments.py tests/kernels/test_sparse_rows.py tests/kernels/test_tails.py \
		tests/kernels/test_counts.py tests/kernels/test_cox.py \
		tests/ranking/test_scores.py tests/ranking/test_hypotheses.py

lint: $(VENV)/.has-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.has-dev
	$(BIN)/mkdocs build --strict

bench: $(VENV)/.has-bench
	$(BIN)/python -m benchmarks

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The stamp .has-EXTRA says that the extra is installed.
$(VENV)/.has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable ".[$*]"
	touch $@
