#!/usr/bin/env bash
# Installs whichever Debian or Ubuntu packages are missing.
# usage: packages.sh build|test|lint|dist|bench|cross|roots|containers   installs what that job needs
#        packages.sh libraries                                           lists those that memprof is linked with
set -euo pipefail

# Programs that run during the build, then the libraries that memprof is linked with.
tools=(
    build-essential
    cmake
    ninja-build
    pkg-config
    protobuf-c-compiler
    sqlite3
)
libraries=(
    libcapstone-dev
    libcurl4-openssl-dev
    libdeflate-dev
    libdw-dev
    libglib2.0-dev
    libiberty-dev
    libjansson-dev
    libjemalloc-dev
    liblzma-dev
    libmicrohttpd-dev
    libprotobuf-c-dev
    libsqlite3-dev
    libunwind-dev
    libzstd-dev
    zlib1g-dev
)
packaging=(
    git
    libdebuginfod1
    patchelf
)
testing=(
    "${packaging[@]}"
    binutils-gold
    clang
    dwz
    gfortran
    gnat
    golang-go
    groff-base
    libboost-context-dev
    libc++1
    libc6-dbg
    libegl-dev
    libepoxy-dev
    libgl-dev
    libgl1-mesa-dri
    libgles-dev
    libglfw3-dev
    libgoogle-perftools-dev
    libjpeg-dev
    liblua5.4-dev
    libmimalloc-dev
    libpng-dev
    libsdl2-2.0-0
    libtbb-dev
    libtcmalloc-minimal4
    libvulkan-dev
    llvm
    lua5.4
    mesa-vulkan-drivers
    opencl-c-headers
    openssl
    python3-pytest
    python3-pytest-xdist
    python3-selenium
    redis-server
    strace
    valgrind
    vulkan-validationlayers
    xvfb
    xz-utils
    zsh
)
# Each is missing from some release. promtool used to be a part of prometheus.
testing_where_offered=(
    clickhouse-server
    prometheus
    promtool
)
# Tests start their own, so these are stopped and disabled if this script is what installed them.
services=(clickhouse-server prometheus redis-server)
benchmarking=(clang cvc5 git heaptrack jq lua5.4 python3 redis-server time yosys z3)
linting=(
    clang-format
    clang-tidy
    flake8
    libclang-rt-dev
    mypy
    shellcheck
)

# Ubuntu has Chromium only as a snap, which a container cannot run. The browser tests are skipped without it.
# Its perf comes with a kernel. The comparison with perf is skipped too.
if grep -qx ID=debian /etc/os-release; then
    testing+=(chromium chromium-driver linux-perf)
fi

command -v rustc >/dev/null || testing+=(rustc)

command -v npm >/dev/null || linting+=(npm)

case "${1:-}" in
libraries) printf '%s\n' "${libraries[@]}" && exit ;;
build) wanted=("${tools[@]}" "${libraries[@]}") ;;
test) wanted=("${tools[@]}" "${libraries[@]}" "${testing[@]}") ;;
lint) wanted=("${tools[@]}" "${libraries[@]}" "${testing[@]}" "${linting[@]}") ;;
dist) wanted=("${tools[@]}" "${libraries[@]}" "${packaging[@]}") ;;
bench) wanted=("${tools[@]}" "${libraries[@]}" "${benchmarking[@]}") ;;
cross) wanted=("${tools[@]}" g++-aarch64-linux-gnu python3-pytest qemu-user) ;;
containers) wanted=(jq podman procps sqlite3) ;;
roots) wanted=(debian-archive-keyring debootstrap rsync) ;;
*) echo "usage: $0 build|test|lint|dist|bench|cross|roots|containers|libraries" >&2 && exit 2 ;;
esac

optional=()
[[ $1 != test && $1 != lint ]] || optional=("${testing_where_offered[@]}")

if ! command -v apt-get >/dev/null; then
    echo "This is not Debian or Ubuntu, so install the equivalents of these yourself: ${wanted[*]} ${optional[*]}" >&2
    exit 0
fi

# A package also counts as present when a renamed one provides it, as libtcmalloc-minimal4t64 does.
present=$(dpkg-query --show --showformat='${db:Status-Status} ${Package} ${Provides}\n' |
    sed -n 's/^installed //p' | tr -s ' ,' '\n')
find_missing() {
    missing=()
    for package in "${wanted[@]}"; do
        grep -qxF "$package" <<<"$present" || missing+=("$package")
    done
    for package in "${optional[@]}"; do
        grep -qxF "$package" <<<"$present" || [[ $(LC_ALL=C apt-cache policy "$package") != *Candidate:\ [0-9]* ]] ||
            missing+=("$package")
    done
}

as_root=(env DEBIAN_FRONTEND=noninteractive)
((EUID == 0)) || as_root=(sudo "${as_root[@]}")

# The package of libc++'s headers conflicts with libunwind-dev, so it is only unpacked.
libcxx=/usr/local/share/memprof-tests/libc++
unpack_libcxx() (
    scratch=$(mktemp -d) && trap 'rm -rf "$scratch"' EXIT && chmod 777 "$scratch" && cd "$scratch" &&
        apt-get download -qq "$(apt-cache depends libc++-dev | grep -om1 'libc++-[0-9]\+-dev')" &&
        dpkg-deb --extract ./*.deb . &&
        "${as_root[@]}" mkdir -p "${libcxx%/*}" &&
        "${as_root[@]}" cp -rL usr/lib/llvm-*/include/c++/v1 "$libcxx"
)
lacks_libcxx=0
[[ $1 != test && $1 != lint || -d $libcxx ]] || lacks_libcxx=1

find_missing
((${#missing[@]} || lacks_libcxx)) || exit 0

"${as_root[@]}" apt-get update -qq
((!lacks_libcxx)) || unpack_libcxx || echo "Without libc++'s headers, its tests are skipped." >&2
find_missing
((${#missing[@]})) || exit 0
echo "Installing ${missing[*]}" >&2
"${as_root[@]}" apt-get install -qq -y --no-install-recommends -o DPkg::Lock::Timeout=300 "${missing[@]}"
for service in "${services[@]}"; do
    [[ " ${missing[*]} " == *" $service "* ]] || continue
    if [[ -d /run/systemd/system ]]; then
        "${as_root[@]}" systemctl disable --now "$service"
    elif [[ -e /etc/init.d/$service ]]; then
        "${as_root[@]}" invoke-rc.d --quiet "$service" stop || true
        "${as_root[@]}" update-rc.d "$service" disable
    fi
done
