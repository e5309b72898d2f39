"""What scripts/dist.sh packs. scripts/test-dist.sh tries the packages in bare roots."""
import os
import re
import shutil
from pathlib import Path

import pytest

from support import ROOT, Builder, Memprof, run

pytestmark = pytest.mark.unsanitized

DIST = ROOT / "scripts" / "dist.sh"
GLIBC = re.compile(r"lib(c|m|dl|pthread|resolv|rt)\.so\.\d+|ld-linux.*")


@pytest.fixture(scope="module")
def packages(memprof: Memprof, tmp_path_factory: pytest.TempPathFactory) -> Path:
    if not (memprof.prefix / "CMakeCache.txt").exists() or not shutil.which("dpkg"):
        pytest.skip("packing needs a build tree, on Debian or Ubuntu")
    folder = tmp_path_factory.mktemp("dist")
    run([DIST, "--from", memprof.prefix, "--to", folder], timeout_s=600)
    return folder


@pytest.fixture(scope="module")
def unpacked(packages: Path) -> Memprof:
    (tarball,) = packages.glob("*.tar.gz")
    run(["tar", "-xf", tarball], cwd=packages)
    return Memprof((packages / "memprof").rename(packages / "moved"), packages)


def binaries(prefix: Path) -> list[Path]:
    return [path for pattern in ("bin/*", "lib/*", "lib/memprof/*") for path in prefix.glob(pattern)
            if path.is_file()]


def test_only_glibc_comes_from_the_host(unpacked: Memprof, tmp_path: Path) -> None:
    (tmp_path / "libglib-2.0.so.0").write_text("a library of the program's, which must not be ours")
    used = set()
    for binary in binaries(unpacked.prefix):
        listing = run(["ldd", binary], {"LD_LIBRARY_PATH": tmp_path}).stdout
        for name, path in re.findall(r"(\S+) => (\S+)", listing):
            assert GLIBC.fullmatch(name) or Path(path).resolve().is_relative_to(unpacked.prefix), listing
            used.add(name)
    assert {"libcapstone", "libglib-2", "libsqlite3"} <= {name.split(".")[0] for name in used}
    assert not [path for path in unpacked.prefix.glob("lib/memprof/bundled/*") if GLIBC.fullmatch(path.name)]


def test_no_bundled_library_enters_the_program(unpacked: Memprof) -> None:
    maps = unpacked.run(["cat", "/proc/self/maps"]).result.stdout
    assert set(re.findall(f"{re.escape(str(unpacked.prefix))}.*", maps)) == {str(unpacked.shim)}


@pytest.mark.skipif(os.uname().machine != "x86_64", reason="attaching works only on x86-64")
def test_records_attaches_and_reports(unpacked: Memprof, build: Builder, scripted: Path,
                                      tmp_path: Path) -> None:
    for program in scripted, build("service.c", "-pthread"):
        shutil.copy(program, tmp_path)
    run([ROOT / "tests" / "dist" / "use.sh", unpacked.prefix], cwd=tmp_path)
    assert unpacked.rows("query", tmp_path / "attached.db",
                         "SELECT bytes FROM leaks WHERE kind = 'lost'") == [{"bytes": 5 * 1007}]


def test_extension_and_a_link_to_the_command(unpacked: Memprof, scripted: Path, tmp_path: Path) -> None:
    capture = unpacked.record([scripted, "leak=7"])
    count = "SELECT count(*) AS blocks FROM allocations WHERE size = 1007"
    assert capture.sqlite(count, extension=True) == [{"blocks": 7}]
    (tmp_path / "link").symlink_to(unpacked.cli)
    assert "leak_here" in run([tmp_path / "link", "leaks", capture.path]).stdout


def test_each_library_has_its_notices(unpacked: Memprof) -> None:
    docs = unpacked.prefix / "share" / "doc" / "memprof"
    rows = [line.split() for line in (docs / "bundled" / "libraries").read_text().splitlines()]
    assert {row[0] for row in rows} == set(os.listdir(unpacked.prefix / "lib" / "memprof" / "bundled"))
    for _, package, _source, _version in rows:
        notice = (docs / "bundled" / f"{package}.copyright").read_text()
        for cited in re.findall(r"/usr/share/common-licenses/([\w.-]*\w)", notice):
            if Path("/usr/share/common-licenses", cited).exists():
                assert (docs / "bundled" / "common-licenses" / cited).stat().st_size > 0
    assert "libunwind" in (docs / "NOTICE").read_text()


def test_deb(packages: Path, unpacked: Memprof, tmp_path: Path) -> None:
    (deb,) = packages.glob("*.deb")
    depends = run(["dpkg-deb", "--field", deb, "Depends"]).stdout
    assert all(name in depends for name in ("libc6", "libcapstone", "libmicrohttpd"))
    run(["dpkg-deb", "--extract", deb, tmp_path])
    assert os.listdir(tmp_path) == ["usr"]
    assert ({path.relative_to(tmp_path / "usr") for path in binaries(tmp_path / "usr")} ==
            {path.relative_to(unpacked.prefix) for path in binaries(unpacked.prefix)})
    assert "libunwind" in (tmp_path / "usr/share/doc/memprof/copyright").read_text()


def test_only_the_demanglers_of_libiberty_are_linked(memprof: Memprof) -> None:
    """The rest has no linking exception."""
    def defined(*arguments: str | Path) -> str:
        return run(["nm", "--defined-only", "--print-file-name", *arguments]).stdout

    archive = run(["gcc", "-print-file-name=libiberty.a"]).stdout.strip()
    members = {symbol: member for member, symbol in
               re.findall(r":([\w-]+)\.o:\w+ \w (\w+)$", defined("--extern-only", archive), re.M)}
    del members["_sch_istable"]  # core/symbols/names.c has its own
    linked = re.findall(r" [A-Z] (\w+)$", defined(*binaries(memprof.prefix)), re.M)
    assert {members[symbol] for symbol in linked if symbol in members} == {"cp-demangle", "rust-demangle"}


@pytest.mark.parametrize("arguments, complaint", [(["rpm"], "usage"), (["--from", "/"], "not a build tree")])
def test_bad_arguments(packages: Path, arguments: list[str], complaint: str) -> None:
    assert complaint in run([DIST, *arguments], status=2).stderr
