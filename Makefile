# Every target makes the virtual environment first, if it is missing or out of date.
PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Without cached bytecode, every process that a test or a benchmark starts takes seconds longer.
unexport PYTHONDONTWRITEBYTECODE
# The workers fill the cores already, and idle BLAS threads spin.
PYTEST = OPENBLAS_NUM_THREADS=1 $(BIN)/python -m pytest -q -n auto --maxprocesses 8 --dist worksteal
# The tests that drive the kernels over odd shapes and damaged input.
KERNEL_TESTS = tests/kernels tests/ranking tests/engine tests/select tests/text \
	tests/hdf5/test_layouts.py tests/hdf5/test_damage.py \
	--ignore tests/engine/test_processes.py --ignore tests/select/test_commands.py \
	--ignore tests/select/test_evaluation.py --ignore tests/select/test_auto_k.py
# The newest Python for which every dependency has wheels: a version, or an interpreter's path.
NEWEST_PYTHON ?= 3.14
# An example of every public name, and the tests that lean most on other packages.
VERSION_TESTS = tests/test_docstrings.py::test_examples_run tests/cli/test_help.py \
	tests/data/test_frames.py tests/output/test_tables.py tests/readers/test_formats.py \
	tests/stores/test_zarr.py tests/ranking/test_formula_text.py \
	tests/ranking/test_scanpy.py::test_the_arguments_of_scanpy_1_13 \
	tests/engine/test_cluster.py::test_the_commands_take_a_scheduler

.PHONY: demo test test-slow test-bounds test-lowest test-newest test-arm lint docs bench

demo: $(VENV)/.has-all
	$(BIN)/fastfs demo

test: $(VENV)/.has-dev
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.has-dev
	$(PYTEST) -m slow -rs

# Bounds checks need a second build of each kernel, which is quicker unoptimised.
test-bounds: $(VENV)/.has-dev
	NUMBA_BOUNDSCHECK=1 NUMBA_OPT=1 $(PYTEST) -m "not slow" $(KERNEL_TESTS)

test-lowest: VERSIONS = --python 3.11
test-lowest: export UV_RESOLUTION = lowest-direct
# scikit-learn 1.6 needs it for its estimator checks.
test-lowest: export SCIPY_ARRAY_API = 1
# Old packages call what their own, newer, dependencies have deprecated.
test-lowest: export PYTEST_ADDOPTS = -W ignore::DeprecationWarning
test-newest: VERSIONS = --python $(NEWEST_PYTHON)
test-lowest test-newest: | $(BIN)/uv
	$(BIN)/uv venv --quiet --clear $(VERSIONS) build/$@/venv
	$(BIN)/uv pip install --quiet --python build/$@/venv --editable ".[test]"
	NUMBA_CACHE_DIR=$(CURDIR)/build/$@/kernels NUMBA_OPT=1 OPENBLAS_NUM_THREADS=1 \
		build/$@/venv/bin/python -m pytest -q $(VERSION_TESTS)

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

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check uv

# The stamp .has-EXTRA says that the extra is installed.
$(VENV)/.has-%: pyproject.toml | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --editable ".[$*]"
	touch $@
