#!/usr/bin/env bash
# Runs every formatter check, linter and type checker, and fails at the end if any of them did.
set -uo pipefail
cd "$(dirname "$0")/.." || exit

status=0
trap 'status=1' ERR

tracked() {
    git ls-files -z -- "$@"
}

# Sources outside CMake's targets are compiled with these flags.
loose_flags=(-Wall -Wextra -D_GNU_SOURCE -I. -Iinclude -Iinclude/memprof/compat -Itests/programs)
read -ra glib_flags < <(pkg-config --cflags glib-2.0 | sed 's/-I/-isystem /g')
loose=('tests/programs/*.c' 'bench/*.c' 'cmake/*.c' 'core/detours/*.c')
loose_cxx=('tests/programs/*.cpp' 'bench/*.cpp' 'include/*.cpp')

tidy() {
    xargs -0 -r -P "$(nproc)" -I{} clang-tidy --quiet {} "$@" 2> >(grep -v ' generated\.$' >&2)
}

xargs -0 clang-format --dry-run --Werror < <(tracked '*.c' '*.h' '*.cpp' '*.hpp')
scripts/check_structure.py
flake8
mypy
xargs -0 shellcheck < <(tracked '*.sh' '*.bash' .ci/run)
npm --prefix viewer ci --silent
npm --prefix viewer run --silent check
viewer/node_modules/.bin/eslint --config viewer/eslint.config.mjs query/export

# The sanitizer build is the one that includes the fuzzers, and building makes the generated headers.
scripts/build.sh build-sanitize -DCMAKE_C_COMPILER=clang -DCMAKE_CXX_COMPILER=clang++ \
    -DMEMPROF_WERROR=ON -DMEMPROF_SANITIZE=ON
tidy -p build-sanitize < <(tracked '*.c' '*.cpp' ':!tests/programs' ':!bench' ':!cmake' ':!core/detours' ':!include')
tidy -- "${loose_flags[@]}" "${glib_flags[@]}" < <(tracked "${loose[@]}")
tidy -- -std=c++17 -fsized-deallocation "${loose_flags[@]}" < <(tracked "${loose_cxx[@]}")
exit "$status"
