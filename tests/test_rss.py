"""The program's own mappings, and the split of its resident memory."""
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, started, wait_until

MIB = 1 << 20
PARTS = "heap_bytes + slack_bytes + mapped_bytes + static_bytes + file_bytes + memprof_bytes"
LATEST = "SELECT * FROM rss ORDER BY time_ns DESC LIMIT 1"


@pytest.fixture(scope="module", params=["libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def resident(request: pytest.FixtureRequest, memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("resident.c", "-pthread")], libraries=[request.param])


def test_mappings_are_the_programs_alone(resident: Capture) -> None:
    assert resident.tuples(f"SELECT function, kind, live_bytes / {MIB}.0, total_bytes / {MIB}.0, total_count "
                           "FROM mappings ORDER BY 1") == [
        ("before_move", "file", 0, 1, 1), ("churned", "anonymous", 0, 2000, 2000),
        ("cut_up", "anonymous", 7, 10, 1), ("from_break", "brk", 2, 3, 1),
        ("half_touched", "anonymous", 32, 32, 1), ("laid_over", "anonymous", 2, 2, 1),
        ("moved", "file", 3, 3, 1), ("of_file", "file", 20, 20, 1), ("shared", "shared", 2, 2, 1)]
    assert resident.value("SELECT peak_bytes FROM capture") == pytest.approx(88 * MIB, abs=MIB)


def test_parts_of_the_resident_memory(resident: Capture) -> None:
    assert resident.query(f"SELECT * FROM rss WHERE rss_bytes IS NOT {PARTS}") == []
    (last,) = resident.query(LATEST)
    assert last["live_bytes"] == resident.value("SELECT live_bytes FROM processes")
    # Huge pages may round any part up.
    for part, low, high in [("heap", 13.9, 16.5), ("slack", 11.5, 24), ("mapped", 18, 22), ("static", 4, 12),
                            ("file", 20, 32), ("memprof", 0.5, 6)]:
        assert low <= last[f"{part}_bytes"] / MIB <= high, part
    assert 16 * MIB <= resident.value(
        "SELECT resident_bytes FROM mappings WHERE function = 'half_touched'") <= 18 * MIB


def test_the_allocators_figures(resident: Capture) -> None:
    (last,) = resident.query(LATEST)
    if "tcmalloc" in resident.value("SELECT allocator FROM processes"):
        assert last["allocated_bytes"] is None
        return
    # glibc counts the program's own sbrk as well.
    assert 76 <= last["allocated_bytes"] / MIB <= 79 and 88 <= last["active_bytes"] / MIB <= 91
    assert last["resident_bytes"] >= 23 * MIB and last["retained_bytes"] >= 0


def test_the_command(memprof: Memprof, resident: Capture) -> None:
    report = memprof.command("rss", resident.path).stdout
    assert all(words in report for words in ("live heap", "allocator slack", "files", "half_touched"))
    assert memprof.rows("rss", resident.path) == resident.query("SELECT * FROM rss ORDER BY time_ns")
    assert [row["function"] for row in memprof.rows("rss", resident.path, "--mappings", "-n", "2")] == [
        "of_file", "half_touched"]
    assert "whole process" in memprof.command("rss", resident.path, "--pool", "heap", status=2).stderr


def test_a_running_program_agrees_with_the_kernel(memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    with started([build("resident.c", "-pthread")], memprof.preload(capture.path)) as program:
        assert program.stdout and program.stdout.readline() == "ready\n"
        status = Path(f"/proc/{program.pid}/status").read_text()
        kernels_bytes = int(status.split("VmRSS:")[1].split()[0]) * 1024
        wait_until(lambda: capture.column(f"SELECT rss_bytes FROM ({LATEST})") == [kernels_bytes])
        assert capture.value("SELECT max(rss_bytes) FROM rss_timeline") >= kernels_bytes
        program.communicate("\n")


def test_each_short_process_has_a_point(memprof: Memprof) -> None:
    capture = memprof.record(["sh", "-c", "/bin/true; (:); :"])
    assert capture.value("SELECT count(*) FROM processes WHERE ending = 'exit'") == 3
    assert capture.query("SELECT * FROM processes WHERE ending = 'exit' AND id NOT IN "
                         "(SELECT process_id FROM rss WHERE memprof_bytes > 0)") == []
