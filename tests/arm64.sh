#!/usr/bin/env bash
# Runs pytest on ARM64, under qemu. It needs Debian 12 and its package qemu-user-static.
# Debian's arm64 Python and the aarch64 wheels are unpacked into a folder, and nothing is installed.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$(realpath -m "${ARM64_ROOT:-.venv/arm64}")

if [ ! -e "$root/ready" ]; then
    mkdir -p "$root"/apt/{lists,archives}/partial
    touch "$root/apt/status"
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
        -o Dir::State="$root/apt" -o Dir::State::status="$root/apt/status" -o Dir::Cache="$root/apt")
    "${apt[@]}" update
    "${apt[@]}" install --download-only --no-install-recommends python3.11 libstdc++6
    for package in "$root"/apt/archives/*.deb; do dpkg --extract "$package" "$root"; done
    "${PYTHON:-python3}" -m pip install --quiet --target "$root/wheels" --only-binary :all: \
        --python-version 3.11 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
        . anndata hypothesis mpmath pytest
    touch "$root/ready"
fi

PYTHONPATH="$PWD:$PWD/kernels:$root/wheels" NUMBA_CACHE_DIR="$root/kernels" \
    qemu-aarch64-static -L "$root" "$root/usr/bin/python3.11" -m pytest -q "$@"
