"""GPU zones: the neutral core on made-up clocks, and the OpenGL and Vulkan headers on Mesa."""
import json
import platform
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, run, started
from support.graphics import GL_LIBRARIES, SOFTWARE_GL, lavapipe
from support.service import attached

PROBLEMS = "SELECT kind, sum(count) FROM problems GROUP BY kind"
BADLY_PLACED = """
    SELECT count(*) FROM gpu_zones z LEFT JOIN gpu_zones p ON p.id = z.parent_id
    WHERE z.start_ns < z.submit_ns OR z.duration_ns < 0 OR z.submit_end_ns <= z.submit_ns
       OR z.start_ns < p.start_ns OR z.start_ns + z.duration_ns > p.start_ns + p.duration_ns"""


def made_up(memprof: Memprof, build: Builder, scenario: str) -> Capture:
    return memprof.record([build("gpu/made_up_clock.c"), scenario])


def errors_ns(capture: Capture) -> tuple[list[int], list[int]]:
    """How far each zone's start and duration are from the true ones that the program printed."""
    truth = {name: (int(start), int(duration))
             for name, start, duration in map(str.split, capture.result.stdout.splitlines())}
    zones = capture.tuples("SELECT name, start_ns, duration_ns FROM gpu_zones")
    assert sorted(name for name, _, _ in zones) == sorted(truth)
    return ([start - truth[name][0] for name, start, _ in zones],
            [duration - truth[name][1] for name, _, duration in zones])


@pytest.mark.parametrize("scenario", ["drifting", "restarted"])
def test_ticks_become_true_times(memprof: Memprof, build: Builder, scenario: str) -> None:
    capture = made_up(memprof, build, scenario)
    starts, durations = errors_ns(capture)
    # The capture's clock differs from CLOCK_MONOTONIC by a constant.
    assert max(starts) - min(starts) <= 10
    assert max(map(abs, durations)) <= 10
    assert capture.value("SELECT min(start_ns - submit_ns) FROM gpu_zones") == pytest.approx(1e6, rel=0.2)
    assert capture.tuples(PROBLEMS) == []
    if scenario == "drifting":
        assert capture.value("SELECT drift_ppm FROM gpu_contexts") == pytest.approx(20000, abs=1)


def test_an_uncalibrated_clock_is_placed_by_cause_and_effect(memprof: Memprof, build: Builder) -> None:
    capture = made_up(memprof, build, "uncalibrated")
    assert max(map(abs, errors_ns(capture)[1])) <= 40
    assert capture.value("SELECT min(start_ns - submit_ns) FROM gpu_zones") == 0
    assert capture.tuples("SELECT calibrations, drift_ppm FROM gpu_contexts") == [(0, None)]


def test_zones_nest_within_their_queue_and_stream(memprof: Memprof, build: Builder) -> None:
    assert made_up(memprof, build, "nesting").tuples("""
        SELECT z.name, p.name AS parent, z.depth, z.context, z.duration_ns, z.color, z.frame,
               t.name = 'recorder' AS recorder, c.name AS cpu_zone
        FROM gpu_zones z LEFT JOIN gpu_zones p ON p.id = z.parent_id JOIN threads t ON t.thread = z.thread
        LEFT JOIN zones c ON c.id = z.zone_id ORDER BY z.id""") == [
        ("scene", None, 0, "graphics", 1000, 0x123456, 1, 0, "render"),
        ("pass", "scene", 1, "graphics", 1000, None, 1, 0, "render"),
        ("draw", "pass", 2, "graphics", 1000, None, 1, 0, "render"),
        ("other queue", None, 0, "compute", 500, None, 1, 0, "render"),
        ("other stream", None, 0, "graphics", 1000, None, 1, 0, "render"),
        ("other thread", None, 0, "graphics", 1000, None, 1, 1, None),
        ("second pass", "scene", 1, "graphics", 1000, None, 1, 0, "render")]


def test_misuse_is_reported_and_recording_goes_on(memprof: Memprof, build: Builder) -> None:
    capture = made_up(memprof, build, "misuse")
    assert capture.tuples("SELECT name, frame FROM gpu_zones") == [
        ("reported twice", None), ("afterwards", None)]
    assert capture.tuples(PROBLEMS) == [("gpu_misuse", 4), ("gpu_zone_lost", 3)]


def test_a_context_made_while_paused_works_after_a_resume(memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    with started([build("gpu/made_up_clock.c"), "on_demand"],
                 {**memprof.preload(capture.path), "MEMPROF_PAUSED": "1"}) as process:
        assert process.stdin and process.stdout
        for command in ("resume", "pause"):
            process.stdout.readline()
            memprof.command(command, capture.path)
            print(file=process.stdin, flush=True)
        assert process.wait() == 0
    assert capture.finished().tuples("SELECT name, context, duration_ns FROM gpu_zones") == [
        ("during", "queue", 500)]
    assert capture.value("SELECT calibrations FROM gpu_contexts") == 1
    assert capture.tuples(PROBLEMS) == []


@pytest.mark.skipif(platform.machine() != "x86_64", reason="attaching needs x86-64")
def test_a_context_from_before_an_attach_is_no_misuse(memprof: Memprof, build: Builder) -> None:
    first = memprof.new_capture()
    with started([build("gpu/made_up_clock.c"), "on_demand"], memprof.preload(first.path)) as process:
        assert process.stdin and process.stdout and process.stdout.readline()
        memprof.command("stop", first.path)
        with attached(memprof, process.pid) as capture:
            print(file=process.stdin, flush=True)
            process.stdout.readline()
        process.communicate("\n")
    assert capture.tuples("SELECT kind, detail FROM problems") == [
        ("gpu_zone_lost", "a GPU context is older than the attach, so its zones are not recorded")]


def check_twenty_frames(capture: Capture) -> None:
    assert capture.tuples("""
        SELECT z.context, z.name, p.name AS parent, z.color, count(*), count(DISTINCT z.frame),
               count(DISTINCT z.start_ns) > 10
        FROM gpu_zones z LEFT JOIN gpu_zones p ON p.id = z.parent_id GROUP BY 1, 2, 3, 4""") == [
        ("queue", "pass", "scene", 0xFF0000, 40, 20, 1), ("queue", "scene", None, None, 20, 20, 1)]
    assert capture.value(BADLY_PLACED) == 0
    assert capture.value("SELECT max(start_ns) < 2 * capture.duration_ns FROM gpu_zones, capture")
    assert capture.value("SELECT sum(duration_ns) FROM gpu_zones WHERE name = 'pass'") > 0
    assert capture.tuples(f"SELECT * FROM ({PROBLEMS}) WHERE kind LIKE 'gpu%'") == []


@pytest.mark.parametrize("api", ["desktop", "embedded"])
def test_opengl(memprof: Memprof, build: Builder, api: str) -> None:
    program = build("gpu/opengl.c", *GL_LIBRARIES)
    run([program, api], SOFTWARE_GL)
    check_twenty_frames(memprof.record([program, api], SOFTWARE_GL))


def test_a_stuck_gpu_loses_zones_and_stalls_nothing(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("gpu/opengl.c", *GL_LIBRARIES), "overflow"], SOFTWARE_GL)
    assert capture.tuples(f"SELECT * FROM ({PROBLEMS}) WHERE kind LIKE 'gpu%'") == [("gpu_zone_lost", 20000)]


@pytest.mark.parametrize("device", ["basic", "modern", "khr"])
def test_vulkan(memprof: Memprof, build: Builder, device: str) -> None:
    program = build("gpu/vulkan.c", "-lvulkan")
    run([program, device], lavapipe())
    capture = memprof.record([program, device], lavapipe())
    assert "Validation" not in capture.result.stdout
    check_twenty_frames(capture)
    assert capture.value("SELECT calibrations FROM gpu_contexts") > 0


def test_the_chrome_export_has_the_zones(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    capture = made_up(memprof, build, "nesting")
    memprof.command("export", capture.path, "--format", "chrome", "-o", tmp_path / "t")
    events = json.loads((tmp_path / "t").read_text())["traceEvents"]
    assert {"scene", "other queue"} <= {event["name"] for event in events}


def test_the_shim_links_no_graphics_library(memprof: Memprof) -> None:
    libraries = run(["ldd", memprof.shim]).stdout
    assert "libc.so" in libraries and "GL" not in libraries and "vulkan" not in libraries
