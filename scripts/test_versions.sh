#!/usr/bin/env bash
# Runs the tests at both ends of the supported range, each in an environment of its own.
# Usage: scripts/test_versions.sh [oldest|newest] [pytest arguments]
# OLDEST_PYTHON and NEWEST_PYTHON name the interpreters.
set -euo pipefail
cd "$(dirname "$0")/.."

run() {
    local venv=".venv-$1" python=$2 pins=$3
    shift 3
    "$python" -m venv "$venv"
    # shellcheck disable=SC2086
    "$venv/bin/python" -m pip install --quiet --editable ".[test]" $pins
    "$venv/bin/python" -m pip list | grep -iE '^(tensorflow|keras|numpy|opencv|pillow|numba)'
    "$venv/bin/python" -m pytest -q -n auto --maxprocesses 4 --dist loadfile "$@"
}

which=${1:-both}
shift || true
if [[ $which != newest ]]; then
    run oldest "${OLDEST_PYTHON:-python3.11}" \
        "tensorflow==2.18.* numpy==2.0.* opencv-python-headless==4.14.* pillow==11.0.* numba==0.61.*" "$@"
fi
if [[ $which != oldest ]]; then
    run newest "${NEWEST_PYTHON:-python3.13}" "" "$@"
fi
