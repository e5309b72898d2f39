"""Blocks are cleared as they are handed out, so that stale pointers hide no leak."""
from pathlib import Path

import pytest

from support import MIMALLOC, Builder, Memprof

JEMALLOC = ["libjemalloc.so.2"]
on_glibc_and_jemalloc = pytest.mark.parametrize("libraries", [[], JEMALLOC], ids=["glibc", "jemalloc"])


@pytest.fixture
def recycled(build: Builder) -> Path:
    """It ends with status 1 if its check fails, which fails the recording."""
    return build("hooks/recycled.c", "-fno-builtin", "-Wl,--no-as-needed", "-lstdc++")


@on_glibc_and_jemalloc
@pytest.mark.parametrize("size", [4800, 20000, 100000])
def test_stale_pointers_hide_no_leak(memprof: Memprof, build: Builder, libraries: list[str],
                                     size: int) -> None:
    capture = memprof.record([build("hooks/stale_pointers.c"), str(size)], libraries=libraries)
    assert capture.value("""SELECT count(*) FROM allocations WHERE size = 40 AND function = 'lose_elements'
                            AND kind = 'lost'""") == 600


@on_glibc_and_jemalloc
def test_an_allocation_leaves_no_address_in_the_dead_stack(memprof: Memprof, build: Builder,
                                                           libraries: list[str]) -> None:
    program = build("hooks/waiting_threads.c", "-pthread", "-Wl,-z,now")
    capture = memprof.record([program], libraries=libraries)
    assert capture.tuples("SELECT kind, sum(blocks) FROM leaks WHERE function = 'lose' GROUP BY kind") == [
        ("lost", 36)]


@pytest.mark.parametrize("allocator",
                         ["libc.so.6", *JEMALLOC, MIMALLOC, "libtcmalloc_minimal.so.4"])
def test_every_entry_point_clears_and_keeps_the_programs_data(memprof: Memprof, recycled: Path,
                                                              allocator: str) -> None:
    assert memprof.record([recycled, "cleared"], libraries=[allocator]).result.stderr == ""


@on_glibc_and_jemalloc
def test_every_small_size_is_cleared_and_its_neighbours_are_not(memprof: Memprof, recycled: Path,
                                                                libraries: list[str]) -> None:
    assert memprof.record([recycled, "every-size"], libraries=libraries).result.stderr == ""


def test_untouched_small_blocks_stay_untouched(memprof: Memprof, recycled: Path) -> None:
    assert memprof.record([recycled, "small-untouched"], libraries=JEMALLOC).result.stderr == ""


@on_glibc_and_jemalloc
def test_untouched_pages_stay_untouched(memprof: Memprof, recycled: Path, libraries: list[str]) -> None:
    assert memprof.record([recycled, "untouched"], libraries=libraries).result.stderr == ""


def test_a_loop_over_a_large_buffer_is_not_cleared_for_ever(memprof: Memprof, recycled: Path) -> None:
    assert memprof.record([recycled, "scratch-loop"]).result.stderr == ""


def test_a_sandbox_that_kills_for_mincore(memprof: Memprof, recycled: Path) -> None:
    assert memprof.record([recycled, "sandboxed"]).result.stderr == ""


@pytest.mark.parametrize("options", [["--sample", "1"], ["--no-leak-scan"], ["--paused"]], ids=" ".join)
def test_nothing_is_cleared_without_a_scan(memprof: Memprof, recycled: Path, options: list[str]) -> None:
    assert memprof.run([recycled, "left-alone"], *options).result.returncode == 0


@pytest.mark.parametrize("check, env, libraries", [
    ("filled", {"MALLOC_PERTURB_": "90"}, []),
    ("filled", {"GLIBC_TUNABLES": "glibc.malloc.perturb=90"}, []),
    ("filled", {"MALLOC_CONF": "junk:true"}, JEMALLOC),
    ("mallopt", {}, []),
])
def test_an_allocators_own_fill_stays(memprof: Memprof, recycled: Path, check: str, env: dict[str, str],
                                      libraries: list[str]) -> None:
    assert memprof.record([recycled, check], env, libraries=libraries).result.stderr == ""
