#!/usr/bin/env bash
# Installs what is missing, builds memprof and runs the tests.
# usage: test.sh [PYTEST ARGUMENT...]
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/packages.sh test
scripts/build.sh
# The system's interpreter is the one that sees the packaged pytest.
exec /usr/bin/python3 -m pytest --numprocesses=auto --maxprocesses=8 --dist=loadfile "$@"
