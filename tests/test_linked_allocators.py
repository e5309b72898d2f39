"""Allocators that the loader does not bind through the shim are found in the symbol tables."""
import os
from pathlib import Path
from typing import Any

import pytest

from support import PROGRAMS, Builder, Capture, Memprof, run
from support.allocators import problems, record_attached, work_totals

only_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="it needs x86-64")

WORKLOAD = "allocators/workload.cpp"
OWN_HEAP = PROGRAMS / "allocators/own_heap.cpp"
JEMALLOC = ["-l:libjemalloc_pic.a", "-lm"]
PROGRAM_FLAGS = {
    "jemalloc": ["-DOPERATORS", *JEMALLOC],
    "stripped-jemalloc": ["-DOPERATORS", *JEMALLOC, "-rdynamic", "-s"],
    "tcmalloc": ["-DOPERATORS", "-l:libtcmalloc_minimal.a"],
    "tc_": ["-DPREFIX=tc_", "-ltcmalloc_minimal"],
    "mi_": ["-DPREFIX=mi_", "-lmimalloc"],
    "mi_-beside-glibc": ["-DPREFIX=mi_", "-lc", "-lmimalloc"],
    "scalable_": ["-DPREFIX=scalable_", "-ltbbmalloc"],
    "own-malloc": ["-DOPERATORS", "-DMALLOC", OWN_HEAP],
    "own-new": ["-DOPERATORS", OWN_HEAP],
}


def private_jemalloc(folder: Path, prefix: str) -> Path:
    names = ("malloc calloc realloc valloc aligned_alloc memalign posix_memalign free mallocx rallocx "
             "xallocx sallocx dallocx sdallocx nallocx mallctl mallctlnametomib mallctlbymib "
             "malloc_usable_size malloc_stats_print").split()
    archive = folder / f"{prefix}.a"
    run(["objcopy", *(f"--redefine-sym={name}={prefix}{name}" for name in names),
         run(["gcc", "-print-file-name=libjemalloc_pic.a"]).stdout.strip(), archive])
    run(["ar", "d", archive, *(name for name in run(["ar", "t", archive]).stdout.split() if "cpp" in name)])
    return archive


@pytest.fixture(scope="module")
def rjem(tmp_path_factory: pytest.TempPathFactory) -> list[Any]:
    return ["-DPREFIX=_rjem_", private_jemalloc(tmp_path_factory.mktemp("jemalloc"), "_rjem_"), "-lm"]


@pytest.fixture(scope="module")
def expected(memprof: Memprof, build: Builder) -> dict[bool, list[Any]]:
    """The totals on the shared jemalloc, with the operators and without."""
    totals = work_totals(memprof.record([build(WORKLOAD, "-DOPERATORS")], libraries=["libjemalloc.so.2"]))
    assert len(totals) == 6
    return {True: totals, False: [row for row in totals if row[0] != "work_operators"]}


def check_verdicts(capture: Capture) -> None:
    assert problems(capture) == []
    lost = capture.tuples("""SELECT DISTINCT function, size FROM allocations
                             WHERE kind IN ('lost', 'indirect') AND function GLOB 'work_*'""")
    assert lost == [("work_lose", 2000)]
    assert capture.value("SELECT count(*) FROM allocations WHERE kind = 'lost' AND size = 2000") >= 195


@pytest.mark.parametrize("flags", PROGRAM_FLAGS.values(), ids=PROGRAM_FLAGS)
def test_totals_are_those_of_the_shared_allocator(memprof: Memprof, build: Builder, flags: list[str],
                                                  expected: dict[bool, list[Any]]) -> None:
    capture = memprof.record([build(WORKLOAD, *flags)])
    assert work_totals(capture) == expected["-DOPERATORS" in flags]
    check_verdicts(capture)


@only_x86
@pytest.mark.parametrize("name",
                         ["jemalloc", "tcmalloc", "mi_", "scalable_", "own-malloc", "own-new", "_rjem_"])
def test_after_an_attach(memprof: Memprof, build: Builder, name: str, rjem: list[Any],
                         expected: dict[bool, list[Any]]) -> None:
    flags = PROGRAM_FLAGS.get(name, rjem)
    capture = record_attached(memprof, [build(WORKLOAD, *flags)])
    assert work_totals(capture) == expected["-DOPERATORS" in flags]
    assert problems(capture) == []


@only_x86
@pytest.mark.parametrize("flags", [["-ljemalloc"], JEMALLOC, ["-l:libtcmalloc_minimal.a"], []])
def test_glibcs_reallocarray_gives_another_allocators_blocks(memprof: Memprof, build: Builder,
                                                             flags: list[str]) -> None:
    capture = record_attached(memprof, [build("allocators/arrays.cpp", "-Wl,--no-as-needed", *flags)])
    assert capture.tuples("SELECT count(*), sum(size) FROM allocations WHERE function = 'fill'") == [
        (96, 96 * 32)]
    assert problems(capture) == []


def test_a_plug_in_of_a_c_program_keeps_its_operators(memprof: Memprof, build: Builder) -> None:
    memprof.record([build("allocators/host.c"), build.library("allocators/paired_operators.cpp"), "local", 1])


REPLACED = "SELECT count(*), count(free_ns) FROM allocations WHERE function = 'replace_all'"


def checked_program(build: Builder, allocator: str) -> list[Any]:
    """Its allocator ends it for a block that is not freed as it was made."""
    if allocator == "glibc":
        return ["env", "LD_PRELOAD=libc_malloc_debug.so.0", "MALLOC_CHECK_=3",
                build("allocators/replacing.cpp")]
    return [build("allocators/replacing.cpp", build.library("allocators/paired_operators.cpp", "-DMALLOC"))]


@pytest.mark.parametrize("allocator", ["own", "glibc"])
def test_an_allocator_that_checks_its_blocks(memprof: Memprof, build: Builder, allocator: str) -> None:
    capture = memprof.run(checked_program(build, allocator))
    assert (capture.tuples(REPLACED), problems(capture)) == ([(36, 33)], [])
    used = capture.column("SELECT allocator FROM processes ORDER BY id")[-1]
    assert ("malloc_debug" if allocator == "glibc" else "paired_operators") in used


@only_x86
@pytest.mark.parametrize("allocator", ["own", "glibc"])
def test_attaching_to_an_allocator_that_checks_its_blocks(memprof: Memprof, build: Builder,
                                                          allocator: str) -> None:
    capture = record_attached(memprof, checked_program(build, allocator))
    assert (capture.tuples(REPLACED), problems(capture)) == ([(30, 27)], [])


def test_a_prefixed_jemalloc_gives_its_statistics(memprof: Memprof, build: Builder, rjem: list[Any],
                                                  expected: dict[bool, list[Any]]) -> None:
    capture = memprof.record([build(WORKLOAD, *rjem, "-Wl,--gc-sections,-u,_rjem_mallctl")])
    assert work_totals(capture) == expected[False]
    check_verdicts(capture)
    assert capture.value("SELECT allocator FROM processes") == "libc.so.6, jemalloc"
    allocated, active = capture.tuples("SELECT allocated_bytes, active_bytes FROM rss ORDER BY time_ns")[-1]
    assert 200 * 2400 <= allocated <= active and active % 4096 == 0


@pytest.mark.parametrize("way, kind, preloaded", [
    ("local", "private", []), ("forked", "private", []), ("namespace", "private", []),
    ("namespace", "plain", []), ("deep", "plain", ["libjemalloc.so.2"]), ("deep", "mimalloc", [])], ids=str)
def test_a_library_that_is_loaded_later(memprof: Memprof, build: Builder, way: str, kind: str,
                                        rjem: list[Any], preloaded: list[str],
                                        expected: dict[bool, list[Any]]) -> None:
    flags = {"private": [*rjem, "-Wl,--exclude-libs,ALL"], "plain": [], "mimalloc": ["-lmimalloc"]}[kind]
    # jemalloc's thread-local variables need room.
    capture = memprof.record([build("allocators/host.c"), build.library(WORKLOAD, *flags), way, "1"],
                             {"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"}, libraries=preloaded)
    assert work_totals(capture) == [(*row[:2], row[2] // 3, row[3] // 3, 0) if row[0] == "work_churn" else row
                                    for row in expected[False]]
    check_verdicts(capture)


@pytest.mark.parametrize("is_attached", [False, pytest.param(True, marks=only_x86)])
def test_a_library_that_is_loaded_many_times(memprof: Memprof, build: Builder, is_attached: bool) -> None:
    """It has more functions in all than there is room for at once."""
    library = build.library(WORKLOAD, "-DPREFIX=scalable_", "-ltbbmalloc")
    argv = [build("allocators/host.c"), library, "local", "70"]
    capture = record_attached(memprof, argv) if is_attached else memprof.record(argv)
    assert capture.value("SELECT sum(total_count) FROM sites WHERE function = 'work_hold'") == 700
    assert "unseen_library" not in dict(problems(capture))


@pytest.mark.parametrize("is_malloc", [False, True])
def test_the_heaps_of_mimalloc(memprof: Memprof, build: Builder, is_malloc: bool) -> None:
    program = build("allocators/mimalloc_heaps.c", *([] if is_malloc else ["-lc"]), "-lmimalloc")
    capture = memprof.record([program], {"IS_MALLOC": "1"} if is_malloc else {})
    assert capture.tuples("""SELECT size, count(*), sum(free_ns IS NULL) FROM allocations
                             WHERE function = 'work_heaps' GROUP BY size ORDER BY size""") == [
        (12, 1, 0), (33, 1, 0), (70, 300, 0), (900, 300, 0)]
    assert problems(capture) == []


@pytest.mark.parametrize("flag, count", [("-DHEADER", 1200), ("-DFROM_MALLOC", 1)])
def test_operators_that_are_built_on_malloc_count_once(memprof: Memprof, build: Builder, flag: str,
                                                       count: int) -> None:
    capture = memprof.record([build(WORKLOAD, "-DOPERATORS", flag, OWN_HEAP)])
    assert count == capture.value("""SELECT sum(total_count) FROM sites
                                     WHERE callstack LIKE '%work_operators%'""")
    assert problems(capture) == []


@pytest.mark.parametrize("name", ["jemalloc", "mi_", "own-malloc"])
def test_sampling_gives_no_call_a_second_chance(memprof: Memprof, build: Builder, name: str,
                                                expected: dict[bool, list[Any]]) -> None:
    capture = memprof.record([build(WORKLOAD, *PROGRAM_FLAGS[name])], {"MEMPROF_SAMPLE": "2K"})
    exact = sum(row[3] for row in expected[False] if row[0] == "work_churn")
    assert capture.value("SELECT sum(total_bytes) FROM sites WHERE function = 'work_churn'") == pytest.approx(
        exact, rel=0.12)


def test_an_unsafe_entry_is_refused_with_the_reason(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("allocators/unsafe_entry.c", "-DNAME(name)=name")])
    assert any(kind == "own_allocator" and "free cannot be hooked safely, since it jumps back" in detail
               for kind, detail in problems(capture))
    assert capture.value("SELECT count(*) FROM allocations") == 0
    memprof.command("check", capture.path, "--max-lost", "0", status=2)
