#!/usr/bin/env bash
# Cross-compiles memprof for aarch64 into build-aarch64/, and tests it under qemu-user with pointer authentication.
# usage: cross-aarch64.sh [PYTEST ARGUMENT...]
# Needs Debian, whose mirrors hold every architecture. The arm64 libraries are only unpacked, into a sysroot.
set -euo pipefail
cd "$(dirname "$0")/.."

folder=$PWD/build-aarch64
sysroot=$folder/sysroot
scripts/packages.sh cross

make_sysroot() {
    local state=$folder/apt libraries
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$sysroot"
    touch "$state/status"
    local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o Debug::NoLocking=1
        -o APT::Sandbox::User="$(id -un)" -o Dir::State="$state" -o Dir::State::status="$state/status"
        -o Dir::Cache="$state")
    mapfile -t libraries < <(scripts/packages.sh libraries)
    "${apt[@]}" update
    "${apt[@]}" install -y --download-only --no-install-recommends libc6-dev "${libraries[@]}"
    for package in "$state"/archives/*.deb; do
        dpkg-deb --extract "$package" "$sysroot"
    done
    # Absolute links would lead out of the sysroot.
    find "$sysroot" -type l -lname '/*' -print0 | while IFS= read -r -d '' link; do
        ln -sfn "$sysroot$(readlink "$link")" "$link"
    done
    [[ -e $sysroot/lib ]] || ln -s usr/lib "$sysroot/lib"
    rm -r "$state"
}

[[ -d $sysroot && ! -d $folder/apt ]] || make_sysroot
scripts/build.sh "$folder" --toolchain "$PWD/cmake/aarch64.cmake" -DCMAKE_SYSROOT="$sysroot" -DMEMPROF_WERROR=ON
PYTHONPATH=tests /usr/bin/python3 -m pytest -q tests/aarch64/emulated.py "$@"
