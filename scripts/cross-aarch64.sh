#!/usr/bin/env bash
# Cross-compiles memprof for aarch64 into build-aarch64/, and records a program with it under qemu-user.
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

# The shim starts the collector with a plain exec, so a script that runs it under the emulator stands in for it.
prefix=$folder/prefix
emulate=(qemu-aarch64 -L "$sysroot")
rm -rf "$prefix"
cmake --install "$folder" --prefix "$prefix" >/dev/null
collector=$prefix/lib/memprof/collector
mv "$collector" "$collector.aarch64"
printf '#!/bin/sh\nexec %s -L "%s" "%s" "$@"\n' \
    "$(command -v qemu-aarch64)" "$sysroot" "$collector.aarch64" >"$collector"
chmod +x "$collector"

"${emulate[@]}" -E LD_PRELOAD="$prefix/lib/libmemprof.so" -E MEMPROF_OUTPUT="$prefix/engine.db" \
    "$folder/bin/example-engine"
"${emulate[@]}" "$prefix/bin/memprof" pools "$prefix/engine.db"
"${emulate[@]}" "$prefix/bin/memprof" leaks "$prefix/engine.db" | grep -A2 make_thumbnail
