"""--cpu: shares, stacks, zones, hardware counters and a kernel that refuses."""
import json
import os
import re
import shutil
import sqlite3
import struct
from contextlib import closing
from pathlib import Path

import pytest

from support import ROOT, Builder, Capture, Memprof, run
from support.source_lines import line_of

SPIN = "annotate/spin.c"
SHARES = {"heavy": 0.6, "light": 0.3, "in_child": 0.1}


@pytest.fixture(scope="module")
def capture(memprof: Memprof, build: Builder) -> Capture:
    capture = memprof.run([build(SPIN, "-pthread")], "--cpu", "1000")
    if capture.value("SELECT cpu_hz FROM capture") is None:
        pytest.skip("this kernel refuses perf_event_open")
    return capture


def shares_of(capture: Capture) -> dict[str, float]:
    """By the innermost function that is not inlined, as perf counts."""
    return dict(capture.tuples(
        "SELECT function, 1.0 * sum(samples) / (SELECT count(*) FROM cpu_samples) FROM"
        " (SELECT f.function, samples, min(depth) FROM cpu_stacks JOIN stack_frames f USING (stack_id)"
        "  WHERE NOT inlined GROUP BY stack_id) GROUP BY function"))


def test_shares_follow_the_work_into_threads_and_children(capture: Capture) -> None:
    shares = shares_of(capture)
    assert {name: shares[name] for name in SHARES} == pytest.approx(SHARES, abs=0.04)
    assert capture.value("SELECT sum(cpu_ns) FROM cpu_stacks") == pytest.approx(1e9, rel=0.25)
    assert capture.value("SELECT count(*) FROM cpu_samples WHERE pid IS NULL OR thread IS NULL") == 0
    assert capture.value("SELECT count(DISTINCT pid) FROM cpu_samples") == 2


@pytest.mark.skipif(not shutil.which("perf"), reason="needs perf")
def test_shares_agree_with_perf(capture: Capture, build: Builder, tmp_path: Path) -> None:
    run(["perf", "record", "-N", "-e", "cpu-clock:u", "-F", "1000", build(SPIN, "-pthread")], cwd=tmp_path)
    report = run(["perf", "report", "-i", "perf.data", "--stdio", "--sort", "symbol"], cwd=tmp_path).stdout
    by_perf = {name: float(percent) / 100 for percent, name in re.findall(r"([\d.]+)% +\[\.\] (\w+)", report)}
    shares = shares_of(capture)
    for name in SHARES:
        assert shares[name] == pytest.approx(by_perf[name], abs=0.04)


def test_stacks_are_whole_without_frame_pointers(capture: Capture) -> None:
    stacks = capture.column("SELECT callstack FROM cpu_stacks WHERE callstack GLOB '*heavy (*'")
    assert stacks and all(f"<- worker (spin.c:{line_of(SPIN, 'calls heavy')}) <- " in stack
                          for stack in stacks)


def test_trees_and_filters_use_the_callers_of_samples(memprof: Memprof, capture: Capture) -> None:
    samples = capture.value("SELECT count(*) FROM cpu_samples WHERE callstack GLOB '*<- worker (*'"
                            " OR callstack GLOB 'worker (*'")
    functions = memprof.rows("top", capture.path, "--by=cpu")
    assert [row["total_samples"] for row in functions if row["function"] == "worker"] == [samples]
    for start in "--from=0s", "--from=1ns":
        tree = memprof.rows("top", capture.path, "--by=cpu", "--tree=callees", "--function=worker", start)
        assert sum(row["samples"] for row in tree if row["depth"] == 0) == samples > 0


def test_samples_know_their_zone(capture: Capture) -> None:
    zones = "SELECT 1.0 * count(zone) / count(*) FROM cpu_samples WHERE callstack GLOB '*{} (*'"
    assert capture.value(zones.format("heavy")) > 0.99
    assert capture.value(zones.format("light")) < 0.01
    assert capture.column("SELECT DISTINCT zone FROM cpu_samples WHERE zone NOT NULL") == ["heavy zone"]


def test_lines_and_instructions_have_their_share(capture: Capture) -> None:
    lines = {row["line"]: row for row in capture.memprof.rows("annotate", capture.path, "worker")}
    call = lines[line_of(SPIN, "calls heavy")]
    assert (call["cpu_share"], call["own_cpu_share"]) == pytest.approx((0.6, 0), abs=0.04)
    rows = capture.memprof.rows("annotate", capture.path, "heavy", "--asm")
    assert sum(row["own_cpu_share"] for row in rows) == pytest.approx(shares_of(capture)["heavy"])

    middle_ns = capture.value("SELECT max(time_ns) / 2 FROM cpu_samples")
    rows = capture.memprof.rows("annotate", capture.path, "heavy", "--to", f"{middle_ns}ns")
    assert sum(row["samples"] for row in rows) == capture.value(
        f"SELECT count(*) FROM cpu_samples WHERE time_ns < {middle_ns} AND callstack GLOB '*heavy (*'")


@pytest.mark.skipif(os.geteuid() != 0, reason="the other tests already run as an ordinary user")
@pytest.mark.usefixtures("capture")
def test_an_ordinary_user_with_no_locked_memory_can_sample(moved: Memprof, build: Builder) -> None:
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        pytest.skip("this kernel lets only root sample")
    program = shutil.copy(build(SPIN, "-pthread"), moved.prefix)
    capture = Capture(moved, moved.prefix / "capture.db")
    run(["prlimit", "--memlock=0", "env", f"LD_PRELOAD={moved.shim}", program, "child"],
        {"MEMPROF_OUTPUT": capture.path, "MEMPROF_CPU": 1000}, user=65534, group=65534, extra_groups=[])
    assert shares_of(capture.finished())["in_child"] > 0.8


def test_a_refusal_names_the_setting_and_memory_is_recorded(memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    run([build("annotate/refuse_perf.c"), memprof.cli, "run", "--cpu", "1000", "-o", capture.path, "--",
         build("annotate/costs.c")])
    assert "kernel.perf_event_paranoid" in capture.finished().value("SELECT detail FROM problems")
    assert capture.value("SELECT cpu_hz FROM capture") is None
    assert capture.value("SELECT total_bytes FROM sites WHERE function = 'recurse'") == 50


def test_made_up_counter_records_are_decoded(build: Builder, tmp_path: Path) -> None:
    decoder = build("annotate/decode_records.c", f"-I{ROOT}", ROOT / "core/collector/cpu/perf_record.c")

    def decode(body: bytes) -> dict[str, int]:
        perf_record_sample = 9
        (tmp_path / "record").write_bytes(struct.pack("IHH", perf_record_sample, 0, 8 + len(body)) + body)
        fields: dict[str, int] = json.loads(run([decoder, tmp_path / "record"]).stdout)
        return fields

    fields = {"event_id": 77, "ip": 0x401000, "pid": 10, "tid": 11, "time_ns": 123456789, "count": 2_500_000}
    body = struct.pack("QQIIQQ", *fields.values())
    assert decode(body) == {"is_sample": 1, **fields, "stack_bytes": 0}
    for length in range(0, len(body), 8):
        assert not decode(body[:length])["is_sample"]


def test_made_up_counts_give_ipc_and_miss_rates(capture: Capture) -> None:
    copy = capture.memprof.new_capture()
    shutil.copy(capture.path, copy.path)
    with closing(sqlite3.connect(copy.path)) as db, db:
        db.execute(
            "UPDATE cpu_totals SET cycles = 1000, instructions = 2500, branches = 200, branch_misses = 10,"
            " cache_references = 40, cache_misses = 10")
    assert set(copy.tuples("SELECT ipc, branch_miss_rate, cache_miss_rate FROM cpu_functions")) == {
        (2.5, 0.05, 0.25)
    }
    (hot, ) = [
        row for row in copy.memprof.rows("annotate", copy.path, "heavy")
        if row["line"] == line_of(SPIN, "hot")
    ]
    assert (hot["own_ipc"], hot["own_branch_miss_rate"], hot["own_cache_miss_rate"]) == (2.5, 0.05, 0.25)
