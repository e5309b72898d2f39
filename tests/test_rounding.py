"""`memprof rounding` and its views, against what the allocators themselves say."""
import re
from pathlib import Path

import pytest

from support import MIMALLOC, Builder, Capture, Memprof, Row, wait_until
from support.scripted import waiting
from test_released_formats import unpack

LIBRARIES = {"glibc": [], "jemalloc": ["libjemalloc.so.2"], "tcmalloc": ["libtcmalloc_minimal.so.4"],
             "mimalloc": [MIMALLOC]}
FIGURES = ("rounding_bytes", "peak_rounding_bytes", "live_rounding_bytes")


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("waste/usable_sizes.c")


def by_site(rows: list[Row]) -> dict[tuple[str, int], tuple[int | None, ...]]:
    return {(row["pool"], row["stack_id"]): tuple(row[column] for column in FIGURES) for row in rows}


def rounding(capture: Capture, *options: str) -> dict[str, Row]:
    """By function. Without filters, SQL must say the same."""
    rows = capture.memprof.rows("rounding", capture.path, *options)
    if not options:
        assert by_site(rows) == by_site(capture.query("SELECT * FROM rounding"))
    return {row["function"]: row for row in rows}


def figures(row: Row) -> tuple[int | None, ...]:
    return tuple(row[column] for column in FIGURES)


@pytest.mark.parametrize("allocator", LIBRARIES)
def test_each_class_is_what_malloc_usable_size_says(memprof: Memprof, program: Path, allocator: str) -> None:
    capture = memprof.record([program, 18], {"MEMPROF_LEAK_SCAN": "0"}, libraries=LIBRARIES[allocator])
    told = [(int(size), int(usable)) for size, usable in map(str.split, capture.result.stdout.splitlines())]
    ours = capture.tuples("SELECT size, usable_size FROM block_rounding JOIN sites USING (site_id)"
                          " WHERE function = 'each_size' ORDER BY id")
    assert len(told) > 100
    if allocator == "mimalloc" and not MIMALLOC.endswith(".so.2"):
        assert ours == [(size, usable if size <= 65536 else None) for size, usable in told]
        return
    assert ours == told
    rows = [row for row in memprof.rows("rounding", capture.path) if row["function"] == "each_size"]
    assert sum(row["rounding_bytes"] for row in rows) == sum(usable - size for size, usable in told)


@pytest.mark.parametrize("allocator, node, even_node, scratch", [
    ("glibc", 1048, 1032, 40), ("jemalloc", 1280, 1024, 48), ("tcmalloc", 1152, 1024, 48),
    ("mimalloc", 1280, 1024, 48)])
def test_the_peak_the_live_blocks_and_all(memprof: Memprof, program: Path, allocator: str, node: int,
                                          even_node: int, scratch: int) -> None:
    sites = rounding(memprof.record([program], libraries=LIBRARIES[allocator]))
    nodes = 900 * (node - 1033) + 100 * (even_node - 1024)
    assert next(iter(sites)) == "keep_nodes"
    assert figures(sites["keep_nodes"]) == (nodes, nodes, nodes // 2)
    assert [sites["keep_nodes"][column] for column in ("size", "usable_size", "blocks")] == [1033, node, 1000]
    assert figures(sites["use_scratch"]) == (3000 * (scratch - 33), 0, 0)
    assert figures(sites["keep_aligned"]) == ((8, 8, 8) if allocator == "glibc" else (None, None, None))


def test_a_linked_allocator(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("waste/usable_sizes.c", "-l:libjemalloc_pic.a", "-lm", "-pthread")])
    assert rounding(capture)["use_scratch"]["rounding_bytes"] == 3000 * 15


def test_an_unknown_allocator_gives_no_zero(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program], libraries=["libtbbmalloc_proxy.so.2"])
    assert {figures(row) for row in rounding(capture).values()} == {(None, None, None)}
    result = memprof.command("rounding", capture.path)
    assert "At the peak: unknown" in result.stdout and re.search(r"unknown .* keep_nodes", result.stdout)
    assert "libtbbmalloc_proxy" in result.stderr


def test_filters_and_rankings(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program])
    assert next(iter(rounding(capture, "--by", "bytes"))) == "use_scratch"
    assert rounding(capture, "--function", "use_scratch").keys() == {"use_scratch"}
    assert rounding(capture, "--function", "use_scratch")["use_scratch"]["peak_rounding_bytes"] == 7
    middle = capture.column("SELECT alloc_ns FROM allocations WHERE function = 'keep_nodes' ORDER BY id")[200]
    assert figures(rounding(capture, "--to", f"{middle}ns")["keep_nodes"]) == (2860, 2860, 0)
    assert figures(rounding(capture, "--from", f"{middle}ns")["keep_nodes"]) == (11440, 14300, 7150)
    assert "peak, live or bytes" in memprof.command("rounding", capture.path, "--by=lost", status=2).stderr


def test_sampled_blocks_stand_for_the_others(memprof: Memprof, program: Path) -> None:
    capture = memprof.run([program], "--sample", "256")
    estimated_count = capture.value("SELECT total_count FROM sites WHERE function = 'use_scratch'")
    assert rounding(capture)["use_scratch"]["rounding_bytes"] == 7 * estimated_count


def test_the_live_blocks_outlast_the_other_events(memprof: Memprof, program: Path) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [program, "wait"], {"MEMPROF_KEEP": "1ms"}) as waiter:
        wait_until(lambda: capture.value("SELECT count(free_ns) FROM allocations") == 0)
        waiter.finish()
    assert figures(rounding(capture.finished())["keep_nodes"]) == (None, None, 7150)
    result = memprof.command("rounding", capture.path)
    assert "Allocated: unknown" in result.stdout and "were dropped" in result.stderr


def test_any_client_with_the_extension(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program])
    assert capture.sqlite("SELECT rounding_bytes FROM rounding WHERE function = 'use_scratch'",
                          extension=True) == [{"rounding_bytes": 21000}]
    assert capture.tuples("SELECT usable_size('jemalloc', 33), usable_size('libc.so.6, jemalloc', 33) AS b,"
                          " usable_size('jemalloc', 'x') AS c, usable_size('jemalloc', -1) AS d,"
                          " usable_size('tcmalloc', ~(1 << 63)) AS e") == [(48, None, None, None, None)]


@pytest.mark.parametrize("name", ["format-2-packed", "format-2-expanded"])
def test_format_2(memprof: Memprof, name: str) -> None:
    capture = unpack(memprof, name)
    rounding(capture)
    assert capture.value("SELECT sum(rounding_bytes) FROM rounding WHERE pool = 'heap'") > 0
    assert capture.column("SELECT DISTINCT rounding_bytes FROM rounding JOIN sites USING (site_id)"
                          " WHERE tracked") == [None]
