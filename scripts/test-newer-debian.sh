#!/usr/bin/env bash
# Builds and tests the working tree in a root of Debian's newest release and in one of unstable. Needs root.
# usage: test-newer-debian.sh [stable|unstable]... [-- COMMAND...]
# In each root it runs the tests and the aarch64 run, or else COMMAND.
#   MEMPROF_ROOTS   where the roots are kept from one run to the next, by default build-debian/
#   MEMPROF_MIRROR  the Debian mirror, by default the one that apt uses
set -euo pipefail
cd "$(dirname "$0")/.."

roots=$(realpath -m "${MEMPROF_ROOTS:-build-debian}")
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

((EUID == 0)) || { echo "Only root can make and enter a Debian root." >&2 && exit 2; }

find_mirror() {
    # shellcheck disable=SC2016 # apt expands it
    apt-get indextargets --format '$(REPO_URI)' 'Origin: Debian' 'Label: Debian' | sed -n 1p
}

make_root() {
    local suite=$1 root=$2 mirror
    scripts/packages.sh roots
    mirror=${MEMPROF_MIRROR:-$(find_mirror)}
    [[ $mirror ]] || { apt-get update -qq && mirror=$(find_mirror); }
    [[ $mirror ]] || { echo "apt knows no Debian mirror. Name one in MEMPROF_MIRROR." >&2 && return 1; }
    mkdir -p "$root"
    unshare --mount debootstrap --variant=minbase "$suite" "$root" "$mirror" >"$root.log" ||
        { tail "$root.log" >&2 && return 1; }
    # The root reaches the mirror the way this machine does.
    apt-config dump Acquire::http Acquire::https Acquire::Check-Valid-Until Acquire::Check-Date \
        >"$root/etc/apt/apt.conf.d/90host"
    printf '#!/bin/sh\nexit 101\n' | install /dev/stdin "$root/usr/sbin/policy-rc.d" # packages start no services
    echo force-unsafe-io >"$root/etc/dpkg/dpkg.cfg.d/unsafe-io"
    touch "$root/complete"
}

# Only files that differ are written, so the builds that are kept there redo no more than they must.
copy_tree() {
    mkdir -p "$1"
    rsync --recursive --links --perms --checksum --delete --exclude=/.git --filter=':- .gitignore' ./ "$1"
}

# The mounts belong to a namespace that ends with the command, and so do its processes. Unlike chroot, pivot_root
# lets the tests make user namespaces.
enter_root() {
    # shellcheck disable=SC2016 # the inner shell expands them
    unshare --mount --pid --kill-child bash -ec '
        mount --bind "$1" "$1"
        cd "$1"
        cp /etc/hosts /etc/resolv.conf etc
        mount -t proc proc proc
        mount --rbind /dev dev
        mount --rbind /sys sys
        pivot_root . mnt
        cd /memprof
        umount --lazy /mnt
        env -i HOME=/root LANG=C.UTF-8 PATH=/usr/sbin:/usr/bin "${@:2}" || exit' - "$@"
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
