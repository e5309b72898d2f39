#!/usr/bin/env bash
# Tries the packages in dist/, and the recipes of docs/install.md, each in a fresh root of Debian. Needs root.
# usage: test-dist.sh [deb|tarball|systemd|container|git]...      (default: all five)
#   deb        installs it with apt in a bare root of this machine's release, uses it and removes it
#   tarball    uses it with nothing but a shell and glibc, of this release and of the newest
#   systemd    starts systemd in namespaces, and restarts and stops services with the drop-in
#   container  builds the image with Podman, runs its command as pid 1 and stops it
#   git        clones HEAD by its URL in a bare root, builds the packages there and uses them
# debian-root.sh has the settings.
set -euo pipefail
cd "$(dirname "$0")/.."

# shellcheck source=scripts/debian-root.sh
source scripts/debian-root.sh

# shellcheck disable=SC1091 # the system's file
release=$(source /etc/os-release && echo "$VERSION_CODENAME")
mkdir -p "$roots"
scratch=$(mktemp -d "$roots/dist.XXXXXX")
root=$scratch/root
cgroup=

remove_cgroup() {
    [[ $cgroup ]] || return 0
    echo 1 >"$cgroup/cgroup.kill"
    while grep -q 'populated 1' "$cgroup/cgroup.events"; do sleep 0.1; done
    find "$cgroup" -depth -type d -delete
    cgroup=
}

# unshare outlives the signal that ends this script.
trap 'remove_cgroup; jobs -pr | xargs -r kill -KILL; rm -rf --one-file-system "$scratch"' EXIT

mkdir "$scratch/files"
cp tests/dist/* "$scratch/files"
for program in scripted service; do
    cc -O2 -g -D_GNU_SOURCE -Iinclude -pthread -o "$scratch/files/$program" "tests/programs/$program.c"
done

# These roots are apart from test-newer-debian.sh's, which do not stay bare.
bare_root() {
    [[ -e $roots/bare-$1/complete ]] || make_root "$1" "$roots/bare-$1"
    rm -rf --one-file-system "$root"
    cp -a "$roots/bare-$1" "$root"
    cp -a "$scratch/files" "$root/memprof"
}

glibc_root() {
    bare_root "$1"
    chroot "$root" dpkg --listfiles libc6 | grep '\.so[.0-9]*$' | grep -v /gconv/ >"$scratch/kept"
    { echo /bin/sh && patchelf --print-interpreter /bin/sh; } >>"$scratch/kept"
    mkdir -p "$scratch"/small/{dev/shm,etc,opt,proc,tmp}
    chroot "$root" tar --create --dereference --hard-dereference --files-from=- <"$scratch/kept" 2>/dev/null |
        tar --extract --directory "$scratch/small"
    mknod -m 666 "$scratch/small/dev/null" c 1 3
    mv "$root/memprof" "$scratch/small"
    rm -rf --one-file-system "$root"
    mv "$scratch/small" "$root"
}

apt_install() {
    enter_root "$root" sh -ec 'export DEBIAN_FRONTEND=noninteractive
        apt-get -qq update && apt-get -qq -y --no-install-recommends install "$@" >/dev/null' - "$@"
}

# The manual's only block of code in that language.
recipe() {
    sed -n "/^\`\`\`$1\$/,/^\`\`\`\$/{//!p}" docs/install.md
}

step_deb() {
    bare_root "$release"
    cp dist/memprof_*.deb "$root/memprof/memprof.deb"
    apt_install ./memprof.deb
    enter_root "$root" ./use.sh /usr
    apt_install sqlite3
    # shellcheck disable=SC2016 # the inner shell expands it
    enter_root "$root" sh -ec '
        LD_PRELOAD=libmemprof.so ./scripted leak=7
        [ "$(sqlite3 memprof.scripted.*.db "SELECT bytes FROM leaks")" = 7049 ]
        [ "$(sqlite3 -cmd ".load memprof_sqlite" run.db "SELECT count(*) FROM allocations WHERE size = 1007")" = 7 ]
        dpkg --verify memprof
        apt-get -qq -y purge memprof >/dev/null
        ! find /usr /etc -name "*memprof*" | grep .'
}

step_tarball() {
    for suite in "$release" stable; do
        glibc_root "$suite"
        tar -xf dist/memprof-*-linux-*.tar.gz -C "$root/opt"
        # enter_root needs programs that are not there.
        # shellcheck disable=SC2016 # the inner shell expands it
        unshare --mount --pid --kill-child sh -ec 'mount -t proc proc "$1/proc"
            env -i "$(command -v chroot)" "$1" /bin/sh -c "cd /memprof && ./use.sh /opt/memprof" || exit' - "$root"
    done
}

# systemd gets a cgroup, a network and a /dev of its own, cannot write to the kernel's settings, and starts one unit.
step_systemd() {
    local ours status=0
    bare_root "$release"
    cp dist/memprof_*.deb "$root/memprof/memprof.deb"
    apt_install ./memprof.deb systemd
    recipe ini >"$root/memprof/drop-in.conf"
    cat >"$root/etc/systemd/system/check.service" <<END
[Unit]
DefaultDependencies=no
SuccessAction=exit-force
FailureAction=exit-force
[Service]
Type=oneshot
TimeoutStartSec=300
ExecStart=/bin/sh -c '/memprof/under-systemd.sh && touch /passed'
StandardOutput=file:/check.log
END
    ours=$(findmnt --noheadings --first-only --types cgroup2 --output TARGET)$(sed -n 's/^0:://p' /proc/self/cgroup)
    cgroup=$(mktemp -d "$ours/memprof.XXXXXX")
    chmod 755 "$cgroup"
    # shellcheck disable=SC2016 # the inner shell expands it
    (echo "$BASHPID" >"$cgroup/cgroup.procs" && enter_root "$root" unshare --cgroup --net --ipc --uts --pid \
        --kill-child --mount-proc sh -ec '
            mount --bind --read-only /proc/sys /proc/sys
            umount --lazy /sys /dev
            mount -t sysfs --read-only sysfs /sys
            mount -t cgroup2 cgroup2 /sys/fs/cgroup
            mount -t tmpfs -o mode=755 tmpfs /dev
            mknod -m 666 /dev/null c 1 3
            mknod -m 666 /dev/urandom c 1 9
            container=other exec setpriv --bounding-set=-sys_module,-sys_time,-sys_rawio,-sys_boot \
                /lib/systemd/systemd --unit=check.service --log-target=null') || status=$?
    remove_cgroup
    [[ $status == 0 && -e $root/passed ]] || { tail -n 60 "$root/check.log" >&2 && return 1; }
}

# A container runtime would need the machine's cgroups, so the image's command is started in namespaces of our own.
step_container() {
    local podman=(podman --root "$scratch/podman" --runroot "$scratch/run" --tmpdir "$scratch/podman-tmp"
        --storage-driver vfs --cgroup-manager cgroupfs --events-backend none)
    local context=$scratch/context image command status=0
    # Docker's default
    local capabilities=-all,+chown,+dac_override,+fowner,+fsetid,+kill,+setgid,+setuid,+setpcap,+net_bind_service
    capabilities+=,+net_raw,+sys_chroot,+mknod,+audit_write,+setfcap
    scripts/packages.sh containers
    glibc_root "$release"
    mkdir "$context" "$root/captures"
    cp dist/memprof-*-linux-*.tar.gz "$context"
    recipe dockerfile >"$context/Dockerfile"
    printf '#!/bin/sh\nexec /memprof/scripted leak=7 wait sleep=600000\n' | install /dev/stdin "$root/server"
    tar --create --directory "$root" . | "${podman[@]}" import --quiet - my-app >/dev/null
    "${podman[@]}" build --quiet --pull-never --network none --tag profiled "$context" >/dev/null
    image=$("${podman[@]}" image mount profiled)
    mapfile -t command < <("${podman[@]}" image inspect profiled |
        jq --raw-output '.[0].Config | .Entrypoint[], .Cmd[]')

    mkfifo "$scratch/output"
    env -i PATH="$PATH" unshare --mount-proc="$image/proc" --net --ipc --uts --pid --kill-child \
        setpriv --bounding-set="$capabilities" chroot "$image" "${command[@]}" </dev/null >"$scratch/output" &
    read -r <"$scratch/output"
    kill -TERM "$(pgrep --parent $!)"
    wait $! || status=$?
    [[ $status == 143 ]]
    [[ $(sqlite3 "$image"/captures/*.db "SELECT (SELECT state FROM capture), kind, blocks FROM leaks
        WHERE function = 'leak_here'") == 'complete|lost|7' ]]
}

step_git() {
    bare_root "$release"
    git init --quiet --bare --initial-branch=main "$root/srv/memprof.git"
    git push --quiet "$root/srv/memprof.git" HEAD:refs/heads/main
    apt_install git
    enter_root "$root" sh -ec '
        git clone --quiet file:///srv/memprof.git /src
        /src/scripts/dist.sh >/build.log 2>&1 || { tail -40 /build.log && exit 1; }
        tar -xf /src/dist/memprof-*.tar.gz -C /opt
        ./use.sh /opt/memprof
        rm ./*.db'
    apt_install "/src/dist/$(basename "$root"/src/dist/*.deb)"
    enter_root "$root" ./use.sh /usr
}

(($#)) || set -- deb tarball systemd container git
for step; do
    echo "== $step"
    "step_$step"
done
echo "Passed: $*"
