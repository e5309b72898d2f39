#!/usr/bin/env bash
# Prints what each call of memprof.h costs, without the shim and with it.
# usage: macros.sh [BUILD_TREE_OR_INSTALL]
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
shim=$(realpath -e "${1:-$root/build}/lib/libmemprof.so")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

"${CC:-cc}" -O2 -g -D_GNU_SOURCE -I"$root" -I"$root/include" "$root/bench/macros.c" -o "$scratch/macros"
"$scratch/macros" >"$scratch/absent"
MEMPROF_OUTPUT=$scratch/capture.db LD_PRELOAD=$shim "$scratch/macros" >"$scratch/present"

echo '| Call | Shim absent, ns | Recording, ns |'
echo '|---|--:|--:|'
paste "$scratch/absent" "$scratch/present" | awk -F '\t' '{ printf "| %s | %s | %s |\n", $1, $2, $4 }'
