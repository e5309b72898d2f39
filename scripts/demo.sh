#!/usr/bin/env bash
# Installs what is missing, builds memprof, profiles the example engine and prints its pools and leaks.
set -euo pipefail
cd "$(dirname "$0")/.."

scripts/packages.sh build
scripts/build.sh

show() {
    printf '\n$ %s\n' "$*"
    "$@"
}

show build/bin/memprof run -o build/demo.db -- build/bin/example-engine
show build/bin/memprof pools build/demo.db
show build/bin/memprof leaks build/demo.db
printf '\nNext, try: build/bin/memprof view build/demo.db\n'
