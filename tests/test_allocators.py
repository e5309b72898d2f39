"""Allocators other than glibc's, and programs whose allocator no preload can see."""
import os
import shutil
from pathlib import Path

import pytest

from support import MIMALLOC, PROGRAMS, Builder, Capture, Memprof, run
from support.scripted import blocks, waiting
from test_known_answers import check_answer

ALLOCATORS = ["libjemalloc.so.2", MIMALLOC, "libtcmalloc_minimal.so.4"]
CASES = ["entry_points.c", "cxx_new_forms.cpp", "cross_thread_free.c", "realloc_race.c", "fork_under_load.c",
         "tls_destructors.cpp", "exec_chain.c", "string_copies.c"]


def problems(capture: Capture) -> list[str]:
    return capture.column("SELECT kind FROM problems")


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_known_answers_on_a_preloaded_allocator(memprof: Memprof, build: Builder, allocator: str,
                                                case: str) -> None:
    source = PROGRAMS / "known" / case
    capture = memprof.record([build(source, "-pthread")], libraries=[allocator])
    check_answer(capture, source)
    (name,) = capture.column("SELECT DISTINCT allocator FROM processes")
    assert name.startswith(allocator)


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_known_answers_on_a_linked_allocator(memprof: Memprof, build: Builder, allocator: str) -> None:
    source = PROGRAMS / "known" / "cxx_new_forms.cpp"
    check_answer(memprof.record([build(source, "-Wl,--no-as-needed", f"-l:{allocator}")]), source)


def test_allocator_option(memprof: Memprof, build: Builder) -> None:
    source = PROGRAMS / "known" / "entry_points.c"
    capture = memprof.run([build(source, "-pthread")], "--allocator", "jemalloc")
    check_answer(capture, source)
    assert "jemalloc" in capture.value("SELECT allocator FROM processes")


def test_jemalloc_is_not_asked_while_it_creates_a_thread(memprof: Memprof, build: Builder) -> None:
    """Redis starts those threads. Without a cache of stacks, each of them allocates."""
    capture = memprof.record([build("jemalloc_background.c", "-ljemalloc")],
                             {"GLIBC_TUNABLES": "glibc.pthread.stack_cache_size=0"})
    assert capture.value("SELECT sum(total_count) FROM pools") >= 300
    assert problems(capture) == []


def test_explicit_arenas_are_pools(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("jemalloc_arenas.c", "-ljemalloc")])
    rows = capture.tuples("""SELECT size, pool, count(*), sum(free_ns IS NULL) FROM allocations
                             WHERE function = 'main' GROUP BY size, pool ORDER BY size""")
    first, second = rows[1][1], rows[3][1]
    assert "arena" in first and "arena" in second and first != second
    assert rows == [(77, "heap", 1, 1), (5001, first, 10, 0), (5003, first, 10, 10), (5005, second, 10, 0),
                    (5007, "heap", 1, 0), (15009, "heap", 1, 0),
                    (1 << 20, "heap", 1, 1), (4 << 20, "heap", 1, 0)]
    assert problems(capture) == []


@pytest.mark.parametrize("optimisation", [0, 2])
def test_rust(memprof: Memprof, tmp_path: Path, optimisation: int) -> None:
    run(["rustc", "-g", f"-Copt-level={optimisation}", "--out-dir", tmp_path, PROGRAMS / "rust_leak.rs"])
    capture = memprof.record([tmp_path / "rust_leak"])
    assert blocks(capture, "rust_leak::leak_here") == (7, 7)
    assert blocks(capture, "rust_leak::churn_here") == (100, 0)


def test_a_static_program_is_reported(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("scripted.c", "-static"), "leak=7", "exit=3"], status=3)
    assert "static" in capture.result.stderr
    assert problems(capture) == ["unprofiled"]
    assert "static" in memprof.command("report", capture.path).stdout


@pytest.mark.parametrize("script", ["{} leak=7; true", "exec {} leak=7"], ids=["child", "exec"])
def test_a_static_descendant_is_reported(memprof: Memprof, build: Builder, script: str) -> None:
    capture = memprof.record(["sh", "-c", script.format(build("scripted.c", "-static"))])
    assert problems(capture) == ["unprofiled"]
    assert "scripted" in capture.value("SELECT detail FROM problems")


def test_a_static_descendant_is_reported_at_a_stop(memprof: Memprof, build: Builder) -> None:
    capture = memprof.new_capture()
    with waiting(capture, ["sh", "-c", f"exec {build('scripted.c', '-static')} sleep=400 wait"]) as program:
        memprof.command("stop", capture.path)
        program.finish()
    assert problems(capture) == ["unprofiled"]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to another user")
def test_a_setuid_program_is_reported(memprof: Memprof, scripted: Path, tmp_path: Path) -> None:
    program = Path(shutil.copy(scripted, tmp_path))
    os.chown(program, 65534, 65534)
    program.chmod(0o4755)
    if os.statvfs(program).f_flag & os.ST_NOSUID:
        pytest.skip("the temporary folder ignores setuid")
    capture = memprof.run([program, "leak=7"])
    assert "setuid" in capture.result.stderr
    assert problems(capture) == ["unprofiled"]


def test_an_allocator_listed_before_the_shim_is_recorded(memprof: Memprof, scripted: Path) -> None:
    capture = memprof.record([scripted, "leak=7"], {"LD_PRELOAD": f"libjemalloc.so.2 {memprof.shim}"})
    assert problems(capture) == []
    assert capture.value("SELECT sum(total_count) FROM sites WHERE function = 'leak_here'") == 7


def test_bad_frees_are_problems_and_recording_goes_on(memprof: Memprof, build: Builder) -> None:
    forgiving = build.library("bad_frees.c", "-DALLOCATOR")
    capture = memprof.record([build("bad_frees.c", "-fno-builtin")], libraries=[forgiving])
    assert capture.tuples("SELECT kind, sum(count) FROM problems GROUP BY kind ORDER BY kind") == [
        ("double_free", 3), ("unmatched_free", 1), ("wrong_pool_free", 1)]
    assert capture.query("SELECT * FROM problems WHERE kind = 'double_free' AND callstack IS NULL") == []
    assert blocks(capture, "free_twice") == (3, 0)
    assert blocks(capture, "free_interior") == (1, 1)
    assert blocks(capture, "leak_here") == (7, 7)


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_a_sanitized_program_runs_unrecorded(memprof: Memprof, build: Builder, sanitizer: str) -> None:
    program = build("known/tls_destructors.cpp" if sanitizer == "address" else "known/alone.c", "-pthread",
                    f"-fsanitize={sanitizer}")
    capture = memprof.run([program], env={"LSAN_OPTIONS": "detect_leaks=0"})
    assert problems(capture) == ["unprofiled"] and "sanitizer" in capture.result.stderr
