# shellcheck shell=bash
# Making and entering a root of a Debian release. Scripts source this from the top of the tree.
#   MEMPROF_ROOTS   where the roots are kept from one run to the next, by default build-debian/
#   MEMPROF_MIRROR  the Debian mirror, by default the one that apt uses

((EUID == 0)) || { echo "Only root can make and enter a Debian root." >&2 && exit 2; }

# shellcheck disable=SC2034 # for the script that sources this
roots=$(realpath -m "${MEMPROF_ROOTS:-build-debian}")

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

# The mounts belong to a namespace that ends with the command, and so do its processes. Unlike chroot, pivot_root
# lets the tests make user namespaces. The command starts in /memprof.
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
