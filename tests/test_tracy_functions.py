"""Tracy's C functions: inline from TracyC.h, and as the symbols of libTracyClient."""
import re
import sys
from pathlib import Path

import pytest

from support import PROGRAMS, Builder, Memprof, run, started
from support.tracy import COMPAT, ENABLED, ZONES_WITH_SOURCE

PROBLEMS = "SELECT kind, sum(count) FROM problems GROUP BY kind"
GPU = """new_context context_name calibration time_sync time zone_end zone_begin zone_begin_callstack
    zone_begin_alloc zone_begin_alloc_callstack""".split()
LOCKING = ["before_lock", "after_lock", "after_unlock", "after_try_lock"]
FUNCTIONS = {
    *"""set_thread_name startup_profiler shutdown_profiler profiler_started connected get_time alloc_srcloc
    alloc_srcloc_name begin_sampling_profiling end_sampling_profiling fiber_enter fiber_leave""".split(),
    *(f"emit_{name}" for name in """frame_mark frame_mark_start frame_mark_end frame_image plot plot_float
      plot_int plot_config message messageL messageC messageLC message_appinfo logString
      logStringL""".split()),
    *(f"emit_zone_{name}" for name in """begin begin_callstack begin_alloc begin_alloc_callstack end text
      text_fmt name name_fmt color value""".split()),
    *(f"emit_memory_{verb}{stack}{pool}" for verb in ("alloc", "free", "discard")
      for stack in ("", "_callstack") for pool in ("", "_named") if verb != "discard" or not pool),
    *(f"emit_gpu_{name}{serial}" for name in GPU for serial in ("", "_serial")),
    *(f"{verb}_{kind}_ctx" for verb in ("announce", "terminate", "mark", "custom_name", *LOCKING)
      for kind in ("lockable", "shared_lockable")),
    *(f"{verb}_shared_shared_lockable_ctx" for verb in LOCKING)}


@pytest.fixture
def program(build: Builder) -> Path:
    return build("tracy/c_functions.c", *ENABLED)


def client(memprof: Memprof) -> Path:
    return memprof.prefix / "lib" / "memprof" / "tracy" / "libTracyClient.so"


def test_every_function_is_everywhere(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    assert len(FUNCTIONS) == 84 + 4  # 0.14's, and the messages that it drops
    own_build = build.library(COMPAT / "TracyClient.cpp", *ENABLED, "-fvisibility=hidden")
    for library in client(memprof), own_build:
        symbols = run(["nm", "-D", "--defined-only", library]).stdout
        assert FUNCTIONS <= set(re.findall(r" ___tracy_(\w+)", symbols))
    addresses = ", ".join(f"(void (*)(void))___tracy_{name}" for name in FUNCTIONS)
    for compiler, header in ("gcc", "TracyC.h"), ("g++", "TracyClient.cpp"), ("clang++", "TracyClient.cpp"):
        run([compiler, *ENABLED, "-xc" if compiler == "gcc" else "-xc++", "-", "-o", tmp_path / "all"],
            input=f'#include "{header}"\nvoid (*all[])(void) = {{{addresses}}};\nint main(void) {{}}\n')


@pytest.mark.parametrize("version", ["0.13", "0.14", "0.14 on demand"])
def test_a_binding_loads_the_library(memprof: Memprof, version: str) -> None:
    command = [sys.executable, "-S", PROGRAMS / "tracy" / "binding.py", client(memprof), version]
    assert run(command).stdout == "0\n"
    capture = memprof.record(command)
    assert capture.result.stdout == "1\n"
    assert capture.tuples(f"""SELECT name, function, file, line, text, value, color
                              FROM {ZONES_WITH_SOURCE}""") == [
        ("script", "tick", "game.py", 4, "text\nmore 2", 1 << 40, 6)]
    assert capture.tuples("SELECT total_bytes, live_bytes FROM pools WHERE pool = 'objects'") == [(300, 200)]
    assert capture.column("SELECT function FROM sites WHERE function LIKE '%tracy%'") == []
    assert capture.tuples("SELECT text, color FROM messages") == [("logged", 7)]
    assert capture.tuples("SELECT context, name, color, duration_ns FROM gpu_zones") == [
        ("Vulkan", "pass", 5, 100)]


def test_the_forms_of_each_version(memprof: Memprof, program: Path) -> None:
    run([program, "forms"])
    capture = memprof.record([program, "forms"])
    assert capture.tuples(f"""SELECT name, function, file, line, color, text FROM {ZONES_WITH_SOURCE}
                              ORDER BY id""") == [
        ("static", "draw", "game.c", 1, None, None), ("think", "think", "ai.lua", 2, None, None),
        ("named", "think", "ai.lua", 2, 3, f"{7:0300}")]
    assert capture.tuples("""SELECT pool, total_bytes, live_bytes FROM pools WHERE pool IN ('default', 'pool')
                             ORDER BY 1""") == [("default", 48, 32), ("pool", 15, 8)]
    assert capture.tuples(PROBLEMS) == []


def test_locations_take_no_memory(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program, "many_locations"])
    assert capture.tuples("SELECT name, calls FROM zone_stats") == [(f"job {i}", 20000) for i in range(10)]
    assert capture.value("SELECT total(total_count) FROM pools") == 0
    assert capture.tuples(PROBLEMS) == []


def test_locks_take_none_of_the_programs_memory(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program, "many_locks"])
    assert capture.value("SELECT total(total_count) FROM pools") == 0
    assert capture.tuples(PROBLEMS) == []


def test_gpu_times_in_any_order(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program, "random_gpu_zones"])
    expected = sorted(tuple(map(int, line.split())) for line in capture.result.stdout.splitlines())
    assert len(expected) > 1000
    assert expected == capture.tuples("""SELECT z.name + 0, coalesce(p.name, 0) + 0, z.duration_ns
        FROM gpu_zones z LEFT JOIN gpu_zone_times p ON p.id = z.parent_id ORDER BY 1""")
    assert capture.tuples(PROBLEMS) == []


def test_gpu_misuse_is_reported_and_recording_goes_on(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program, "gpu_misuse"])
    assert capture.tuples("SELECT context, name, duration_ns FROM gpu_zones ORDER BY id") == [
        ("Vulkan", "static", 20), ("second", "afterwards", 40)]
    assert capture.tuples(PROBLEMS) == [("gpu_misuse", 6), ("gpu_zone_lost", 3)]


def test_gpu_zones_that_are_told_after_they_ran(memprof: Memprof, program: Path) -> None:
    capture = memprof.record([program, "gpu_zones_told_afterwards"])
    zones = capture.tuples("SELECT start_ns, duration_ns, submit_end_ns FROM gpu_zones ORDER BY id")
    assert len(zones) == 4
    for (first_ns, duration_ns, _), (second_ns, _, told_ns) in zones[:2], zones[2:]:
        assert (second_ns - first_ns) / duration_ns == pytest.approx(1.5, rel=0.01)
        assert 0 <= first_ns < told_ns


def test_gpu_zones_across_a_pause(memprof: Memprof, program: Path) -> None:
    capture = memprof.new_capture()
    with started([program, "gpu_pause"], memprof.preload(capture.path)) as process:
        assert process.stdin and process.stdout
        for _ in range(2):
            memprof.command(process.stdout.readline().strip(), capture.path)
            print(file=process.stdin, flush=True)
        assert process.wait() == 0
    assert capture.finished().tuples("SELECT name, duration_ns FROM gpu_zones") == [("outer", 90)]
    assert capture.tuples(PROBLEMS) == []
