"""`memprof check` holds budgets to the byte, and passes nothing that it cannot vouch for."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, Row, run
from support.scripted import collector_pid, waiting

GENEROUS = "--max-peak", "1T"
IMAGE_PEAK = (1 << 20) + 3000


@pytest.fixture(scope="module")
def scene(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("budget_scene.c", "-pthread")])


@pytest.fixture(scope="module")
def leakier(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("budget_scene.c", "-pthread", "-O1"), "7"])


def check(capture: Capture, *options: Argument, status: int) -> str:
    result = capture.memprof.command("check", capture.path, *options, status=status)
    assert status != 2 or result.stdout == ""
    return result.stderr if status == 2 else result.stdout


def verdicts(capture: Capture, *options: Argument, status: int) -> list[Row]:
    rows: list[Row] = json.loads(check(capture, *options, "--format", "json", status=status))
    return rows


@pytest.mark.parametrize("option, name, actual, others, culprits", [
    ("--max-lost", "", 700, [], {"leak_here": 700}),
    ("--max-peak", "image=", IMAGE_PEAK, [], {"new_pixels": 1 << 20, "decode_image": 3000}),
    ("--max-peak", "arena=", 4096, [], {"main": 4096}),
    ("--max-peak", "", 200, ["--zone", "particles"], {"spawn_particles": 200}),
    ("--max-frame-allocs", "", 11, ["--warmup", "1"], {"spawn_particles": 9, "churn_here": 2}),
    ("--max-frame-allocs", "", 3, ["--warmup", "7"], {"spawn_particles": 1, "churn_here": 2}),
    ("--max-frame-allocs", "", 3, ["--frames", "1-5"], {"spawn_particles": 1, "churn_here": 2}),
    ("--max-frame-allocs", "", 9, ["--pool", "particles"], {"spawn_particles": 9}),
    ("--max-frame-bytes", "", 1928, ["--warmup", "1"], {"spawn_particles": 1800, "churn_here": 128}),
    ("--max-zone-allocs", "particles=", 9, [], {"spawn_particles": 9}),
    ("--max-zone-allocs", "update=", 11, [], {"spawn_particles": 9, "churn_here": 2}),
    ("--max-zone-bytes", "update=", 328, ["--warmup", "7"], {"spawn_particles": 200, "churn_here": 128}),
])
def test_budgets_are_exact(scene: Capture, option: str, name: str, actual: int, others: list[str],
                           culprits: dict[str, int]) -> None:
    (kept,) = verdicts(scene, option, f"{name}{actual}", *others, status=0)
    assert (kept["status"], kept["actual"], kept["function"]) == ("ok", actual, None)
    rows = verdicts(scene, option, f"{name}{actual - 1}", *others, status=1)
    assert {row["function"]: row["amount"] for row in rows} == culprits


@pytest.mark.parametrize("command", [
    "check --max-frame-allocs 1 --warmup 1", "check --max-frame-bytes 1 --warmup 1", "check --max-lost 0",
    "check --max-peak 1", "check --max-retained 0", "temporary --frames 1"])
def test_only_the_callers_of_the_culprits_are_named(memprof: Memprof, build: Builder, command: str) -> None:
    capture = memprof.run([build("two_callers.c")], "--snapshot-at-exit")
    name, *options = command.split()
    output = memprof.command(name, capture.path, *options, "--full", status=int(name == "check")).stdout
    assert "in_play" in output and "at_start" not in output


@pytest.mark.parametrize("option, zone, actual, culprits", [
    ("--max-zone-allocs", "job", 13, {"churn_here": 12, "leak_here": 1}),
    ("--max-zone-allocs", "step", 4, {"churn_here": 4}),
    ("--max-zone-bytes", "job", 5000, {"run_round": 5000}),
])
def test_a_zones_budget_follows_its_fiber(memprof: Memprof, build: Builder, option: str, zone: str,
                                          actual: int, culprits: dict[str, int]) -> None:
    capture = memprof.record([build("fibers/jobs.c", "-pthread")])
    check(capture, option, f"{zone}={actual}", status=0)
    rows = verdicts(capture, option, f"{zone}={actual - 1}", status=1)
    assert {row["function"]: row["amount"] for row in rows} == culprits


def test_whole_peak(scene: Capture) -> None:
    peak = scene.value("SELECT peak_bytes FROM capture")
    check(scene, "--max-peak", str(peak), status=0)
    assert sum(row["amount"] for row in verdicts(scene, "--max-peak", str(peak - 1), status=1)) == peak


def test_every_budget_is_reported(scene: Capture) -> None:
    text = check(scene, "--max-lost", "0", "--max-peak", " image = 2 MiB", "--max-peak", "image=1M",
                 "--max-frame-allocs", "3", "--warmup", "1", status=1)
    assert [line.split()[0] for line in text.splitlines()
            if "budget " in line] == ["OVER", "ok", "OVER", "OVER"]
    assert "leak_here (budget_scene.c:" in text and "1 of 9 frames over; the worst is frame 6" in text
    assert "1,051,576 B, budget 1,048,576 B" in text


def test_suppressions(scene: Capture, tmp_path: Path) -> None:
    (suppressions := tmp_path / "lsan.supp").write_text("# known\r\nleak:leak_here\r\n")
    assert "700 B more suppressed" in check(scene, "--max-lost", "0", "--suppressions", suppressions,
                                            status=0)
    assert "missing" in check(scene, "--max-lost", "1G", "--suppressions", tmp_path / "missing", status=2)


@pytest.mark.parametrize("kept, exceeded", [("700", "699"), ("lost=100%", "lost=99.9%"),
                                            ("count=7", "count=6")])
def test_growth(scene: Capture, leakier: Capture, kept: str, exceeded: str) -> None:
    check(leakier, "--baseline", scene.path, "--max-growth", kept, status=0)
    rows = verdicts(leakier, "--baseline", scene.path, "--max-growth", exceeded, status=1)
    assert {row["function"] for row in rows} == {"leak_here"}
    check(scene, "--baseline", leakier.path, "--max-growth", "0", status=0)


@pytest.mark.parametrize("options, cause", [
    ([], "at least one budget"),
    (["--max-peak", "imgae=1G"], "no pool matches 'imgae'"),
    (["--max-peak", "=1G"], "no pool matches"),
    (["--max-peak", "image="], "not a size"),
    (["--max-peak", "image=1G", "--pool", "heap"], "--pool"),
    (["--max-lost", "-1"], "not a size"),
    (["--max-lost", ""], "not a size"),
    (["--max-lost", "0", "--max-zone-allocs", "nowhere=5"], "no zone matches 'nowhere'"),
    (["--max-zone-allocs", "5"], "name the zone"),
    (["--max-zone-allocs", "update=99", "--thread", "loader"], "no call"),
    (["--max-frame-allocs", "1.5"], "not a whole number"),
    (["--max-frame-allocs", "99", "--warmup", "10"], "no frame"),
    (["--max-growth", "5%"], "--baseline"),
])
def test_mistakes_never_pass(scene: Capture, options: list[str], cause: str) -> None:
    assert cause in check(scene, *options, status=2)


@pytest.mark.parametrize("amount", ["nan%", "-5%", "%", "1e9%", "5%%", "size=1"])
def test_bad_growth(scene: Capture, amount: str) -> None:
    assert "--max-growth" in check(scene, "--baseline", scene.path, "--max-growth", amount, status=2)


def test_damaged_files_never_pass(memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    whole = scene.path.read_bytes()
    damaged = Capture(memprof, tmp_path / "damaged.db")
    for content in b"", b"junk" * 2000, whole[:100], whole[:len(whole) // 2], whole[:-4096], whole[:-1]:
        damaged.path.write_bytes(content)
        assert "damaged.db" in check(damaged, *GENEROUS, status=2)
        assert "damaged.db" in check(scene, "--baseline", damaged.path, "--max-growth", "1T", status=2)


def test_lost_events_never_pass(memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    lossy = Capture(memprof, Path(shutil.copy(scene.path, tmp_path)))
    run(["sqlite3", lossy.path, "UPDATE capture_info SET lost_events = 2"])
    assert "2 events were lost" in check(lossy, *GENEROUS, status=2)


def test_running_and_interrupted_never_pass(memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [build("scripted.c"), "churn=1", "wait"]) as program:
        assert "still being recorded" in check(capture, *GENEROUS, status=2)
        os.kill(collector_pid(capture), signal.SIGKILL)
        program.finish()
    assert "interrupted" in check(capture, *GENEROUS, status=2)


@pytest.mark.parametrize("variables, cause", [({"MEMPROF_SAMPLE": "1M"}, "estimates"),
                                              ({"MEMPROF_PAUSED": "1"}, "paused")])
def test_partial_recordings_never_pass(memprof: Memprof, build: Builder, variables: dict[str, str],
                                       cause: str) -> None:
    capture = memprof.record([build("scripted.c"), "leak=1"], variables)
    assert cause in check(capture, "--max-lost", "0", status=2)


def test_the_recorded_stretch_of_a_paused_capture(memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [build("scripted.c"), "leak=5", "wait", "leak=1"],
                 {"MEMPROF_PAUSED": "1"}) as program:
        memprof.command("resume", capture.path)
        memprof.command("mark", capture.path, "start")
        program.finish()
    counted = "--baseline", capture.finished().path, "--max-growth", "count=0"
    assert "paused" in check(capture, *counted, status=2)
    assert "from 1 to 1" in check(capture, *counted, "--from", "start", status=0)
    assert "paused" in check(capture, *GENEROUS, "--from", "start", status=2)


def test_a_peak_before_a_pause(memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    with waiting(capture, [build("scripted.c"), "leak=5", "wait", "leak=1"]) as program:
        memprof.command("mark", capture.path, "early")
        memprof.command("pause", capture.path)
        program.finish()
    assert "before the first pause" in check(capture.finished(), *GENEROUS, status=2)
    check(capture, *GENEROUS, "--to", "early", status=0)
    check(capture, "--max-peak", "1", "--to", "early", status=1)


def test_a_window_after_the_end_never_passes(scene: Capture) -> None:
    assert "after the capture" in check(scene, "--max-lost", "0", "--from", "10m", status=2)


def test_dropped_events_never_pass(memprof: Memprof, scene: Capture, tmp_path: Path) -> None:
    capped = Capture(memprof, Path(shutil.copy(scene.path, tmp_path)))
    run(["sqlite3", capped.path, "UPDATE capture_info SET dropped_before_ns ="
                                 " (SELECT start_ns FROM frames WHERE frame = 2)"])
    check(capped, *GENEROUS, "--max-lost", "700", status=0)
    check(capped, "--max-frame-allocs", "11", "--max-zone-allocs", "update=11", "--frames", "2-", status=0)
    assert "dropped" in check(capped, "--max-frame-allocs", "99", status=2)
    assert "dropped" in check(capped, "--max-zone-allocs", "update=99", status=2)
    assert "dropped" in check(capped, *GENEROUS, "--thread", "loader", status=2)


@pytest.mark.parametrize("source, flags", [("scripted.c", ["-static"]),
                                           ("allocators/unsafe_entry.c", ["-DNAME(name)=name"])])
def test_unseen_programs_never_pass(memprof: Memprof, build: Builder, source: str, flags: list[str]) -> None:
    capture = memprof.run([build(source, *flags)])
    assert "cannot be checked" in check(capture, *GENEROUS, status=2)


def test_a_crash_never_passes(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("scripted.c"), f"raise={signal.SIGKILL:d}"], status=-signal.SIGKILL)
    assert "signal 9" in check(capture, *GENEROUS, status=2)


def test_leaks_of_unknown_kind_never_pass(memprof: Memprof, build: Builder) -> None:
    argv = [build("scripted.c"), "hold=1", f"raise={signal.SIGTERM:d}"]
    check(memprof.run(argv, status=-signal.SIGTERM), "--max-lost", "1G", status=0)
    stopped = memprof.run(argv, "--no-leak-scan", status=-signal.SIGTERM)
    check(stopped, *GENEROUS, status=0)
    assert "not known whether" in check(stopped, "--max-lost", "1G", status=2)
    assert "no frames" in check(stopped, "--max-frame-allocs", "5", status=2)
