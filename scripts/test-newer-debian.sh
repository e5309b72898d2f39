#!/usr/bin/env bash
# Builds and tests the working tree in a root of Debian's newest release and in one of unstable. Needs root.
# usage: test-newer-debian.sh [stable|unstable]... [-- COMMAND...]
# In each root it runs the tests and the aarch64 run, or else COMMAND. debian-root.sh has the settings.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=scripts/debian-root.sh
source scripts/debian-root.sh

suites=()
while (($#)) && [[ $1 != -- ]]; do
    suites+=("$1")
    shift
done
((${#suites[@]})) || suites=(stable unstable)
command=("${@:2}")
# shellcheck disable=SC2016 # the inner shell expands it
((${#command[@]})) || command=(bash -c 'status=0
    scripts/packages.sh test && scripts/build.sh build -DMEMPROF_WERROR=ON && scripts/test.sh -q || status=1
    scripts/cross-aarch64.sh && exit $status')

# Only files that differ are written, so the builds that are kept there redo no more than they must.
copy_tree() {
    mkdir -p "$1"
    rsync --recursive --links --perms --checksum --delete --exclude=/.git --filter=':- .gitignore' ./ "$1"
}

failed=()
for suite in "${suites[@]}"; do
    echo "== $suite"
    root=$roots/$suite
    [[ -e $root/complete ]] || make_root "$suite" "$root"
    copy_tree "$root/memprof"
    enter_root "$root" "${command[@]}" || failed+=("$suite")
done
((${#failed[@]} == 0)) || { echo "Failed in: ${failed[*]}" >&2 && exit 1; }
