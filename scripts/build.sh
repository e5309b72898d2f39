#!/usr/bin/env bash
# Configures and builds into a folder, by default build/.
# usage: build.sh [FOLDER [CMAKE OPTION...]]
set -euo pipefail
cd "$(dirname "$0")/.."

folder=${1:-build}
# A folder that is already configured keeps its generator.
[[ -e $folder/CMakeCache.txt ]] || export CMAKE_GENERATOR=Ninja
cmake -S . -B "$folder" --log-level=WARNING "${@:2}"
cmake --build "$folder" --parallel "$(nproc)"
