"""Memory outside the heap stops a gate and is reported. Memory that only looks like it does neither."""
import sys
from pathlib import Path

import pytest

from support import ROOT, Builder, Capture, Memprof, run

MIB = 1 << 20
ALLOCATORS = "libc.so.6", "libjemalloc.so.2"
GENEROUS = "--max-peak", "1T"


@pytest.fixture(scope="module")
def program(build: Builder) -> Path:
    return build("uncounted.c", "-pthread")


@pytest.fixture(scope="module")
def mapped(memprof: Memprof, program: Path) -> Capture:
    return memprof.record([program, "mapped"])


def check(capture: Capture, *options: str | Path, status: int) -> str:
    result = capture.memprof.command("check", capture.path, *options, status=status)
    return result.stdout + result.stderr


def last_mib(capture: Capture, *columns: str) -> list[float]:
    """Of the last process to start."""
    (row,) = capture.query("SELECT * FROM rss ORDER BY process_id DESC, time_ns DESC LIMIT 1")
    return [row[f"{column}_bytes"] / MIB for column in columns]


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("way", ["mapped", "mapped_briefly", "mapped_raw", "mapped_raw_briefly",
                                 "mapped_by_workers", "from_break", "in_global", "unseen_apart",
                                 "unseen_among_seen"])
def test_hidden_memory_stops_the_gate(memprof: Memprof, program: Path, way: str, allocator: str) -> None:
    capture = memprof.record([program, way], libraries=[allocator])
    assert "is not counted" in check(capture, *GENEROUS, status=2)
    check(capture, *GENEROUS, "--heap-only", status=0)


def test_a_mapping_that_goes_during_a_measurement_is_no_slack(memprof: Memprof, program: Path) -> None:
    assert memprof.record([program, "mapped_often"]).value("SELECT max(slack_bytes) FROM rss") < 4 * MIB


@pytest.mark.parametrize("allocator", ALLOCATORS)
@pytest.mark.parametrize("way", ["tracked", "reserved", "file_briefly", "beside_larger_heap",
                                 "freed_tiny_blocks", "slack_of_threads", "stacks", "stacks_without_guard",
                                 "stacks_of_its_own", "stacks_briefly", "inherited", "inherited_unannounced",
                                 "untouched_blocks"])
def test_explained_memory_passes(memprof: Memprof, program: Path, way: str, allocator: str) -> None:
    check(memprof.record([program, way], libraries=[allocator]), *GENEROUS, status=0)


def test_a_large_table_passes(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("uncounted.c", "-pthread", "-DTABLE"), "in_global"])
    check(capture, *GENEROUS, "--max-lost", "0", status=0)
    assert "stacks and globals 48" in memprof.command("report", capture.path).stdout


@pytest.mark.parametrize("way, part", [("mapped_raw", "mapped"), ("stacks", "static"),
                                       ("stacks_without_guard", "static"), ("stacks_of_its_own", "static")])
def test_it_is_not_slack(memprof: Memprof, program: Path, way: str, part: str) -> None:
    found, slack = last_mib(memprof.record([program, way]), part, "slack")
    assert found >= 48 and slack < 4


@pytest.mark.parametrize("way, part", [("mapped_raw", "mapped"), ("stacks_without_guard", "static"),
                                       ("untouched_blocks", "slack"), ("inherited", "heap")])
def test_an_older_and_stricter_kernel(memprof: Memprof, build: Builder, program: Path, way: str,
                                      part: str) -> None:
    capture = memprof.new_capture()
    run([build("old_kernel.c"), memprof.cli, "run", "-o", capture.path, "--", program, way])
    expected = last_mib(memprof.record([program, way]), part)
    assert last_mib(capture.finished(), part) == pytest.approx(expected, abs=2)


def test_untouched_blocks_are_not_resident(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program, "untouched_blocks"])
    parts = capture.tuples(f"SELECT live_bytes / {MIB}, heap_bytes / {MIB}, slack_bytes / {MIB}, max(time_ns)"
                           " FROM rss GROUP BY process_id")
    # Each of the 838 small blocks has a chunk header in one of its pages.
    assert [row[:3] for row in parts] == [(95, 3, 24)] * 2


def test_a_child_that_frees_what_it_inherited(memprof: Memprof, program: Path) -> None:
    live, heap, mapped = last_mib(memprof.record([program, "inherited"]), "live", "heap", "mapped")
    assert (round(live), round(heap), mapped) == (24, 24, 0)


def test_which_budgets_stop(memprof: Memprof, program: Path, mapped: Capture) -> None:
    clean = memprof.record([program, "reserved"])
    check(mapped, "--max-lost", "0", status=2)
    assert "whole process" in check(mapped, "--max-rss", "1T", "--pool", "heap", status=2)
    check(mapped, "--baseline", clean.path, "--max-growth", "1T", status=2)
    assert mapped.path.parent.name in check(clean, "--baseline", mapped.path, "--max-growth", "1T", status=2)
    check(mapped, "--baseline", clean.path, "--max-growth", "count=0", status=0)
    check(mapped, "--max-lost", "0", "--heap-only", status=0)
    text = check(mapped, "--max-lost", "0", "--max-peak", "1", status=1)
    assert [line.split()[0] for line in text.splitlines() if "budget " in line] == ["?", "OVER"]


@pytest.mark.parametrize("way", ["mapped", "mapped_briefly"])
def test_the_budget_on_rss(memprof: Memprof, program: Path, way: str) -> None:
    capture = memprof.record([program, way], {"MEMPROF_SAMPLE": "1M"})
    peak = capture.value("SELECT max(peak_rss_bytes) FROM rss")
    assert peak > 48 * MIB
    check(capture, "--max-rss", str(peak), status=0)
    assert "OVER  RSS" in check(capture, "--max-rss", str(peak - 1), status=1)


def test_the_budget_on_tracked_blocks(memprof: Memprof, program: Path, mapped: Capture) -> None:
    capture = memprof.record([program, "tracked"])
    check(capture, "--max-tracked-unfreed", "3M", "--max-tracked-unfreed", "arena=3M", status=0)
    assert "tracked (uncounted.c:" in check(capture, "--max-tracked-unfreed", str(3 * MIB - 1), status=1)
    assert "no block was reported" in check(mapped, "--max-tracked-unfreed", "1T", status=2)
    baseline = "--baseline", memprof.record([program, "reserved"]).path
    assert "OVER  growth of unfreed (tracked)" in check(capture, *baseline, "--max-growth", "1M", status=1)
    check(capture, *baseline, "--max-growth", "1M", "--untracked", status=0)


@pytest.mark.parametrize("command", ["report", "leaks", "growth", "rss"])
def test_no_command_sounds_calm(memprof: Memprof, mapped: Capture, command: str) -> None:
    text = memprof.command(command, mapped.path).stdout
    assert "48.0 MiB of resident memory is not counted" in text
    assert "Nothing is lost" not in text and "No site has" not in text


def test_a_report_leaves_out_rss_that_the_heap_explains(memprof: Memprof, program: Path) -> None:
    assert "resident" not in memprof.command("report", memprof.record([program, "inherited"]).path).stdout


@pytest.mark.parametrize("allocator, status", [("pymalloc", 2), ("malloc", 0)])
def test_python(memprof: Memprof, allocator: str, status: int) -> None:
    script = "kept = None\nfor i in range(100000): kept = kept, str(i) * 60"
    capture = memprof.record([sys.executable, "-S", "-c", script], {"PYTHONMALLOC": allocator})
    check(capture, *GENEROUS, status=status)


def test_an_unseen_library_stops_the_gate(memprof: Memprof, build: Builder, program: Path) -> None:
    library = build.library("allocators/unsafe_entry.c", "-DNAME(name)=name")
    capture = memprof.record([program, "in_another_namespace"], {"LIBRARY": library})
    assert "libunsafe_entry.so" in check(capture, *GENEROUS, status=2)
    check(capture, *GENEROUS, "--heap-only", status=0)
    check(capture, "--max-peak", "1", status=1)
    assert "Not all was seen" in memprof.command("growth", capture.path).stdout


def test_sets_of_addresses_agree_with_a_model(build: Builder) -> None:
    glib = run(["pkg-config", "--cflags", "--libs", "glib-2.0"]).stdout.split()
    run([build("address_set_trials.c", f"-I{ROOT}", ROOT / "core/collector/address_set.c", *glib)])
