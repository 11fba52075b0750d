name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

defaults:
  run:
    shell: bash

jobs:
  platforms:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
          cache: pip
      - run: python -m pip install --editable ".[test]"
      - name: Run the command as a user would
        run: |
          fastfs demo --save "$RUNNER_TEMP/demo.h5"
          fastfs rank "$RUNNER_TEMP/demo.h5" --label group --design "~group" --top 5
      - run: python -m pytest -q -n auto --dist worksteal -m "not slow"
        env:
          OPENBLAS_NUM_THREADS: 1
          PYTHONUTF8: 1  # The tests write their own files in the default encoding.

  linux:
    strategy:
      fail-fast: false
      matrix:
        target: [lint docs, test-slow, test-bounds, test-lowest]
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - run: make ${{ matrix.target }}
