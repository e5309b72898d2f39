#!/usr/bin/env bash
# Builds memprof and packs it, on Debian or Ubuntu. Needs root only to install the packages that it lacks.
# usage: dist.sh [--from BUILD] [--to FOLDER] [deb|tarball|sources]...      (default: deb tarball)
#   deb      a package for apt, for the release that this machine runs
#   tarball  an install that works in any folder, with every library but glibc
#   sources  the sources of those libraries, to publish beside the tarball
#   --from   packs that build tree as it is, in place of building build/
#   --to     where the files go, by default dist/
set -euo pipefail
shopt -s inherit_errexit
umask 022
export LC_ALL=C
unset LD_LIBRARY_PATH LD_PRELOAD DESTDIR

fail() {
    echo "dist.sh: $*" >&2
    exit 2
}

build='' output='' kinds=()
while (($#)); do
    case $1 in
    --from) build=$(realpath -m "${2:?--from needs a build tree}") && shift ;;
    --to) output=$(realpath -m "${2:?--to needs a folder}") && shift ;;
    deb | tarball | sources) kinds+=("$1") ;;
    *) fail "usage: $0 [--from BUILD] [--to FOLDER] [deb|tarball|sources]..." ;;
    esac
    shift
done
((${#kinds[@]})) || kinds=(deb tarball)
cd "$(dirname "$0")/.."
output=${output:-$PWD/dist}

command -v dpkg-query >/dev/null || fail "this needs Debian or Ubuntu, whose dpkg has each library's licence"
if [[ ! $build ]]; then
    build=$PWD/build
    scripts/packages.sh dist
    scripts/build.sh "$build"
fi
[[ -e $build/CMakeCache.txt ]] || fail "$build is not a build tree"
if grep -q '^MEMPROF_SANITIZE.*=ON' "$build/CMakeCache.txt"; then
    fail "$build is a sanitizer build"
fi

cached() {
    sed -n "s/^$1:[A-Z]*=//p" "$build/CMakeCache.txt"
}

version=$(cached CMAKE_PROJECT_VERSION)
# With the commit in its version, apt takes a later build for an upgrade.
commit=$(TZ=UTC git --git-dir=.git log -1 --format='+git%cd.%h' --date=format-local:%Y%m%d.%H%M%S 2>/dev/null || :)
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git --git-dir=.git log -1 --format=%ct 2>/dev/null || date +%s)}
export SOURCE_DATE_EPOCH
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

binaries() {
    find "$@" -type f \( -perm -u+x -o -name '*.so' \) | sort
}

# Symbol tables stay, so that a crash of memprof's own has names. With a component named, CMake leaves
# install_manifest.txt alone, which may be root's.
stage() {
    cmake --install "$build" --prefix "$1" --component Unspecified >/dev/null
    { binaries "$1/bin" "$1/lib" && find "$1/lib" -name '*.a'; } | xargs -d '\n' strip --strip-debug
}

# The package that a file came from. dpkg knows some files by their name from before /usr was merged.
owner() {
    local path
    path=$(realpath "$1")
    { dpkg-query --search "$path" || dpkg-query --search "${path#/usr}"; } 2>/dev/null | sed -n '$s/: .*//p' ||
        fail "$1 came from no package, so its licence is unknown"
}

# shellcheck disable=SC2016 # dpkg expands them
source_of() {
    dpkg-query --show --showformat='${source:Package} ${source:Version}\n' "$1"
}

# Prints the path and the package of each library that memprof loads, directly or not, but for glibc's.
libraries() {
    local programs loaded path package
    stage "$scratch/loaded"
    mapfile -t programs < <(binaries "$scratch/loaded/bin" "$scratch/loaded/lib")
    # No binary names this one, since it is loaded on demand.
    programs+=("$(cc -print-file-name=libdebuginfod.so.1)")
    loaded=$(ldd "${programs[@]}")
    ! grep 'not found' <<<"$loaded" >&2 || fail "a library is missing"
    { awk '$2 == "=>" { print $3 }' <<<"$loaded" && echo "${programs[-1]}"; } | sort -u | while read -r path; do
        package=$(owner "$path")
        [[ $package == libc6:* ]] || echo "$path $package"
    done
}

pack() {
    tar --create --auto-compress --file "$1" --directory "${2%/*}" --sort=name --owner=0 --group=0 \
        --numeric-owner --mtime="@$SOURCE_DATE_EPOCH" "${2##*/}"
}

make_deb() {
    local root=$scratch/debian/memprof programs depends built_using
    local docs=$root/usr/share/doc/memprof
    stage "$root/usr"
    mv "$root"/usr/share/zsh/{site-functions,vendor-completions}
    gzip -9n "$root"/usr/share/man/man1/*
    cat "$docs"/{LICENSE,NOTICE} >"$docs/copyright"
    rm "$docs"/{LICENSE,NOTICE}

    mapfile -t programs < <(binaries "$root/usr/bin" "$root/usr/lib")
    mkdir "$root/DEBIAN"
    touch "$scratch/debian/control"
    depends=$(cd "$scratch" && dpkg-shlibdeps --warnings=0 -O "${programs[@]}")
    built_using=$(for library in LIBIBERTY UNWIND_LIBRARY; do
        source_of "$(owner "$(cached $library)")"
    done | sed 's/ \(.*\)/ (= \1)/' | paste -sd, | sed 's/,/, /g')
    cat >"$root/DEBIAN/control" <<END
Package: memprof
Version: $version$commit
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The memprof authors}${DEBEMAIL:+ <$DEBEMAIL>}
Installed-Size: $(du --summarize --apparent-size -k "$root/usr" | cut -f1)
Depends: ${depends#*=}
Recommends: libdebuginfod1, sqlite3
Static-Built-Using: $built_using
Section: devel
Priority: optional
Description: memory profiler for native programs
 Records every allocation of a program and its children into one SQLite file,
 with whole call stacks, and finds leaks and what holds memory. The program
 needs no rebuild, and can already be running.
END
    (cd "$root" && find usr -type f | sort | xargs -d '\n' md5sum >DEBIAN/md5sums)
    dpkg-deb --root-owner-group --build "$root" \
        "$scratch/made/memprof_${version}_$(dpkg --print-architecture).deb" >/dev/null
}

make_tarball() {
    local root=$scratch/memprof path package
    local bundled=$root/lib/memprof/bundled notices=$root/share/doc/memprof/bundled
    stage "$root"
    mkdir -p "$bundled" "$notices/common-licenses"

    # An RPATH, unlike a RUNPATH, also serves the libraries' own libraries, so those are copied unchanged. It
    # also goes before the LD_LIBRARY_PATH that a program under `memprof run` may need. What a program loads uses only glibc.
    binaries "$root/bin" "$root/lib" | grep -Ev '/lib(memprof|TracyClient)\.so$' | while read -r path; do
        patchelf --force-rpath --set-rpath "\$ORIGIN/$(realpath --relative-to="${path%/*}" "$bundled")" "$path"
    done

    libraries | while read -r path package; do
        install --mode=644 "$path" "$bundled"
        install --mode=644 "/usr/share/doc/${package%:*}/copyright" "$notices/${package%:*}.copyright"
        echo "${path##*/} ${package%:*} $(source_of "$package")"
    done | sort -u >"$notices/libraries"
    # The notices cite these.
    install --mode=644 /usr/share/common-licenses/* "$notices/common-licenses"
    # shellcheck disable=SC1091 # the system's file
    cat >"$notices/README" <<END
lib/memprof/bundled holds unchanged shared libraries of $(source /etc/os-release && echo "$PRETTY_NAME").
You may replace any of them with a compatible build.

libraries          each library, its package, and the name and version of its source package
PACKAGE.copyright  that package's copyright notices and licence
common-licenses    the texts that those cite as /usr/share/common-licenses

Their source is in memprof-$version-library-sources.tar, which goes beside this archive wherever it is published.
END
    pack "$scratch/made/memprof-$version-linux-$(uname -m).tar.gz" "$root"
}

# apt gets lists of its own, so that the machine needs no deb-src lines and stays as it is.
make_sources() {
    local folder=$scratch/memprof-$version-library-sources wanted
    local apt=(apt-get -qq -o Dir::Etc::SourceList="$scratch/sources.list" -o Dir::Etc::SourceParts=-
        -o Dir::State::Lists="$scratch/lists" -o Dir::Cache="$scratch/lists" -o APT::Sandbox::User="$(id -un)")
    mkdir -p "$folder" "$scratch/lists/partial"
    # shellcheck disable=SC2016 # apt expands them
    for origin in Debian Ubuntu; do
        apt-get indextargets --format 'deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)' "Origin: $origin"
    done | sort -u >"$scratch/sources.list"
    [[ -s $scratch/sources.list ]] || fail "apt knows no mirror: run apt-get update"
    wanted=$(libraries | while read -r _ package; do source_of "$package"; done | tr ' ' = | sort -u)
    "${apt[@]}" update
    (cd "$folder" && xargs "${apt[@]}" source --download-only --only-source <<<"$wanted" >/dev/null) ||
        fail "a mirror keeps only current sources: upgrade this machine, then make the tarball and the sources again"
    pack "$scratch/made/${folder##*/}.tar" "$folder"
}

# Nothing is replaced until all are made.
mkdir -p "$scratch/made" "$output"
for kind in $(printf '%s\n' "${kinds[@]}" | sort -u); do
    "make_$kind"
done
for file in "$scratch"/made/*; do
    mv "$file" "$output"
    echo "$output/${file##*/}"
done
