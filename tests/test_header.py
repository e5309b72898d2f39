"""memprof.h: how it builds and links, and what its calls record."""
import signal
from pathlib import Path

import pytest

from support import Builder, Capture, Memprof, run

STRICT = ("-U_GNU_SOURCE", "-Wall", "-Wextra", "-Wshadow", "-Wconversion", "-pedantic", "-Werror")
PROBLEMS = "SELECT kind, count FROM problems ORDER BY kind"
TREE = "SELECT path, calls FROM zone_stats ORDER BY path"


def zones(memprof: Memprof, build: Builder, scenario: str, status: int = 0) -> Capture:
    return memprof.record([build("header/zones.c"), scenario], status=status)


def pools(memprof: Memprof, build: Builder, scenario: str) -> Capture:
    return memprof.record([build("header/pools.c"), scenario])


def check_portable(capture: Capture, rounds: int) -> None:
    assert capture.tuples(TREE) == [(f"first{path}", rounds) for path in (
        "", "/second", "/second/begun", "/second/name 0", "/second/name 0/one", "/second/name 1",
        "/second/name 1/two")]
    assert capture.tuples("SELECT DISTINCT name, color FROM zones WHERE color < 3 ORDER BY 1") == [
        ("one", 1), ("two", 2)]
    assert capture.tuples("""SELECT pool, sum(total_bytes), function LIKE 'use_pools%' FROM sites
                             WHERE pool <> 'heap' AND total_count GROUP BY 1, 3""") == [
        ("scoped", 100 * rounds, 1), ("tagged", 200 * rounds, 1), ("tracked", 30 * rounds, 1)]
    assert capture.tuples(PROBLEMS) == []


@pytest.mark.parametrize("compiler, flags", [
    ("gcc", "-std=c11"), ("gcc", "-std=c11 -O0 -fno-pie -no-pie"), ("gcc", "-std=c17 -flto"),
    ("clang", "-std=c11"), ("clang", "-std=c11 -O0 -fno-pie -no-pie"),
    ("g++", "-std=c++11 -O0"), ("g++", "-std=c++20 -Wold-style-cast -fno-pie -no-pie"),
    ("clang++", "-std=c++11 -Wno-deprecated"),
    ("clang++", "-std=c++20 -Wno-deprecated -Wold-style-cast -O0")])
def test_it_builds_and_finds_the_shim(memprof: Memprof, build: Builder, compiler: str, flags: str) -> None:
    program = build("header/portable.c", *STRICT, *flags.split(), compiler=compiler)
    assert run([program]).stdout == "absent\n"
    capture = memprof.record([program])
    assert capture.result.stdout == "present\n"
    check_portable(capture, rounds=1)


def test_a_library_can_be_loaded_twice(memprof: Memprof, build: Builder) -> None:
    library = build.library("header/portable.c", *STRICT, "-DLIBRARY", "-Wl,--no-undefined")
    assert "memprof" not in run(["nm", "--dynamic", library]).stdout
    run([build("header/plugin_host.c"), library])
    check_portable(memprof.record([build("header/plugin_host.c"), library]), rounds=2)


def test_a_static_program_runs_unrecorded(build: Builder) -> None:
    assert run([build("header/portable.c", *STRICT, "-static", "-Wl,--fatal-warnings")]).stdout == "absent\n"


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++"])
@pytest.mark.parametrize("optimisation", ["-O0", "-O2"])
def test_disabled_it_leaves_no_code(build: Builder, compiler: str, optimisation: str) -> None:
    def assembly(mode: str) -> list[str]:
        code = build("header/vanishing.c", mode, optimisation, "-g0", "-c", compiler=compiler)
        return run(["objdump", "--full-contents", "--syms", code.name], cwd=code.parent).stdout.splitlines()

    assert assembly("-DMEMPROF_DISABLE") == assembly("-DBARE")
    program = build("header/portable.c", *STRICT, optimisation, "-DMEMPROF_DISABLE", compiler=compiler)
    assert "memprof" not in run(["nm", program]).stdout


@pytest.mark.parametrize("compiler", ["g++", "clang++"])
def test_cxx_scopes(memprof: Memprof, build: Builder, compiler: str) -> None:
    capture = memprof.record([build("header/scopes.cpp", "-Wall", "-Werror", compiler=compiler)])
    assert capture.tuples(TREE) == [
        ("before main", 1), ("caught in a temporary", 1), ("template", 2), ("template/lambda", 2),
        ("throws", 1)]
    assert capture.tuples("SELECT pool, zone FROM allocations WHERE size = 777") == [
        ("heap", "caught in a temporary")]


def test_the_tree_is_right_under_recursion_and_threads(memprof: Memprof, build: Builder) -> None:
    capture = zones(memprof, build, "tree")
    assert capture.tuples(
        "SELECT path, calls, alloc_count, alloc_bytes, live_bytes FROM zone_stats ORDER BY 1") == [
        ("job", 300, 300, 300000, 300000), ("job/descend", 300, 300, 3000, 0),
        ("job/descend/descend", 600, 600, 6000, 0), ("job/descend/descend/descend", 1200, 1200, 12000, 0)]
    assert capture.tuples("SELECT t.name, count(*) FROM zones JOIN threads t USING (thread) GROUP BY 1") == [
        (f"worker {i} with a name past the kernel's limit", 800) for i in range(3)]
    total_ns = capture.value("SELECT sum(duration_ns) FROM zones WHERE parent_id IS NULL")
    assert capture.value("SELECT sum(self_ns) FROM zone_stats") == total_ns
    assert capture.value("SELECT sum(self_ns) FROM zones") == total_ns
    assert capture.value("SELECT total_ns = self_ns FROM zone_totals WHERE name = 'descend'")


def test_deep_recursion(memprof: Memprof, build: Builder) -> None:
    capture = zones(memprof, build, "deep")
    assert capture.tuples("SELECT name, calls, total_ns = self_ns FROM zone_totals ORDER BY 1") == [
        ("afterwards", 1, 1), ("plunge", 5000, 1)]
    # They mostly end so close together that their times are packed as whole nanoseconds.
    assert capture.value("SELECT sum(self_ns) FROM zones") == capture.value(
        "SELECT sum(duration_ns) FROM zones WHERE depth = 0")
    assert capture.tuples(PROBLEMS) == []


def test_details_belong_to_one_call(memprof: Memprof, build: Builder) -> None:
    capture = zones(memprof, build, "details")
    assert capture.tuples("SELECT name, color, text, value FROM zones ORDER BY id") == [
        ("outer", None, None, None), ("inner", 0x00FF00, None, None),
        ("renamed", 0xFF0000, "it's <b>\"text\"</b>", 42), ("inner", 0x00FF00, None, None)]
    assert capture.tuples("SELECT text, color FROM messages") == [("level loaded", 0xFF)]
    assert capture.tuples("SELECT name, value FROM plots") == [("triangles", 0.25), ("triangles", -3e9)]


def test_frames_and_frame_sets(memprof: Memprof, build: Builder) -> None:
    capture = zones(memprof, build, "frames")
    each_frame = [(frame, frame + 1) for frame in range(5)]
    assert capture.tuples("SELECT frame, count(*) FROM allocations WHERE size = 321 GROUP BY 1") == each_frame
    assert capture.tuples("SELECT frame, alloc_count FROM zones ORDER BY 1") == each_frame
    assert capture.tuples("SELECT frame, alloc_count FROM frames ORDER BY 1")[1:] == each_frame[1:]
    assert capture.tuples("SELECT frame_set, count(*) FROM all_frames GROUP BY 1") == [
        ("", 5), ("audio", 2), ("physics", 10)]


@pytest.mark.parametrize("scenario", ["ended_twice", "ended_elsewhere", "jumped_over"])
def test_the_tree_recovers_from_an_unbalanced_zone(memprof: Memprof, build: Builder, scenario: str) -> None:
    capture = zones(memprof, build, scenario)
    assert capture.tuples(PROBLEMS) == [("unbalanced_zone", 1)]
    assert ("outer/afterwards", 1) in capture.tuples(TREE)


def test_zones_running_at_a_crash_are_open(memprof: Memprof, build: Builder) -> None:
    capture = zones(memprof, build, "crash", status=-signal.SIGSEGV)
    assert capture.tuples("SELECT name, open FROM zones ORDER BY id") == [
        ("outer", 1), ("finished", 0), ("fatal", 1)]


@pytest.mark.parametrize("scenario, kind", [("null_names", "null_name"), ("long_texts", "long_text")])
def test_bad_text_is_only_a_problem(memprof: Memprof, build: Builder, scenario: str, kind: str) -> None:
    capture = zones(memprof, build, scenario)
    assert capture.column("SELECT DISTINCT kind FROM problems") == [kind]
    assert ("afterwards", 1) in capture.tuples(TREE)
    if scenario == "long_texts":
        assert capture.value("SELECT text FROM messages") == "€" * (8192 // 3)


def test_a_program_reads_its_own_figures(memprof: Memprof, build: Builder) -> None:
    capture = zones(memprof, build, "read_back")
    lines = map(str.split, capture.result.stdout.splitlines())
    read = {name: tuple(map(int, numbers)) for name, *numbers in lines}
    assert read["mine"] == (600, 6, 650, 900, 12)
    for name, calls, frame_calls in (("tick", 7, 3), ("descend", 18, 6)):
        (overall,) = capture.tuples(
            f"SELECT sum(total_ns), sum(self_ns) FROM zone_totals WHERE name = '{name}'")
        in_frame_ns = capture.value(f"SELECT sum(self_ns) FROM zones WHERE name = '{name}' AND frame = 2")
        assert read[name] == (calls, *overall, frame_calls, in_frame_ns, in_frame_ns)


def test_a_child_leaves_the_scopes_it_was_forked_in(memprof: Memprof, build: Builder) -> None:
    capture = zones(memprof, build, "forked")
    assert capture.column("SELECT pool FROM allocations WHERE size IN (11, 22)") == ["inherited"] * 2
    assert ("afterwards", 2) in capture.tuples(TREE)
    assert capture.tuples(PROBLEMS) == []


def test_which_pool_wins(memprof: Memprof, build: Builder) -> None:
    assert pools(memprof, build, "precedence").tuples(
        "SELECT size, pool FROM allocations WHERE size BETWEEN 1001 AND 1088 ORDER BY size") == [
        (1001, "inner"), (1002, "tagged"), (1003, "outer"), (1004, "outer"), (1005, "heap"), (1006, "heap"),
        (1024, "aligned"), (1088, "outer")]


def test_an_arena_does_not_double_the_total(memprof: Memprof, build: Builder) -> None:
    capture = pools(memprof, build, "arena")
    assert capture.tuples("""SELECT pool, total_count, total_bytes, peak_bytes, live_bytes FROM pools
                             WHERE total_count ORDER BY pool""") == [
        ("heap", 1, 1 << 20, 1 << 20, 1 << 20), ("other", 1, 70, 70, 0), ("volume", 30, 30000, 10000, 9000)]
    assert capture.value("SELECT peak_bytes FROM capture") == 1 << 20
    assert capture.column("SELECT DISTINCT function FROM sites WHERE pool = 'volume'") == ["carve"]
    assert capture.tuples(PROBLEMS) == []


def test_a_reported_heap_block_counts_once(memprof: Memprof, build: Builder) -> None:
    capture = pools(memprof, build, "reported_heap_blocks")
    assert capture.tuples(
        "SELECT pool, total_count, peak_bytes, live_bytes FROM pools WHERE total_count") == [
        ("image", 3, 100000, 100000)]
    assert capture.tuples("SELECT peak_bytes, live_bytes, total_count FROM processes") == [
        (100000, 100000, 3)]
    assert capture.tuples(PROBLEMS) == []


def test_a_heap_block_reported_twice_is_in_the_last_pool(memprof: Memprof, build: Builder) -> None:
    capture = pools(memprof, build, "reported_by_two")
    assert capture.tuples("SELECT pool, total_bytes, live_bytes FROM pools WHERE total_count") == [
        ("vertex", 1000, 0)]
    assert capture.tuples(PROBLEMS) == []


def test_a_handle_from_malloc_does_not_hide_its_buffer(memprof: Memprof, build: Builder) -> None:
    assert pools(memprof, build, "known_by_handle").tuples(
        "SELECT pool, live_bytes FROM pools ORDER BY 1") == [("gpu_buffer", 64 << 20), ("heap", 120)]


def test_a_discard_finds_reported_heap_blocks_even_after_realloc(memprof: Memprof, build: Builder) -> None:
    capture = pools(memprof, build, "discarded_heap_blocks")
    assert capture.tuples("SELECT pool, live_bytes FROM pools ORDER BY 1") == [
        ("heap", 200000), ("image", 77)]
    assert capture.tuples(PROBLEMS) == []


def test_allocators_may_be_built_on_each_other(memprof: Memprof, build: Builder) -> None:
    capture = pools(memprof, build, "nested_allocators")
    assert capture.tuples("SELECT pool, live_bytes FROM pools WHERE total_count ORDER BY pool") == [
        ("objects", 0), ("pages", 4096)]
    assert capture.tuples(PROBLEMS) == []


@pytest.mark.parametrize("scenario, kind, live_bytes", [
    ("wrong_pool", "wrong_pool_free", 64), ("freed_twice", "double_free", 0),
    ("reported_twice", "double_alloc", 64), ("unknown_tag", "unmatched_tag", 0)])
def test_misused_pools(memprof: Memprof, build: Builder, scenario: str, kind: str, live_bytes: int) -> None:
    capture = pools(memprof, build, scenario)
    assert capture.tuples(PROBLEMS) == [(kind, 1)]
    assert capture.value("SELECT total(live_bytes) FROM pools") == live_bytes


def test_the_example_engine(memprof: Memprof, engine_program: Path) -> None:
    capture = memprof.record([engine_program, 60, "overlay"])
    assert "zone physics" in capture.result.stdout and "pool vertex" in capture.result.stdout
    assert set(capture.column("SELECT pool FROM pools WHERE peak_bytes")) == {
        "heap", "aligned", "image", "volume", "vertex", "gpu_buffer"}
    assert capture.tuples(
        "SELECT pool, function, sum(bytes) FROM leaks WHERE pool <> 'heap' GROUP BY 1, 2") == [
        ("image", "make_thumbnail", 6 * 16384)]
    assert capture.value("SELECT count(*) FROM frames") == 60
    assert capture.value("SELECT count(*) FROM gpu_zones") == 4 * 60
    assert capture.tuples(PROBLEMS) == []


def test_zones_of_ended_threads_and_processes_keep_their_figures(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("thread_a_request.c", "-pthread")])
    assert capture.result.stdout == "request 6000\nparse 6000\n"
    assert capture.tuples("SELECT name, calls, alloc_bytes, live_bytes FROM zone_totals ORDER BY 1") == [
        ("parse", 6000, 6000 * 3001 + 100 * 3003, 3003), ("request", 6000, 0, 0),
        ("step", 8000, 8000 * 3005, 0)]
    assert capture.value("SELECT sum(unfreed_bytes) FROM zone_places") == 3003 + 8000 * 3005
    assert capture.tuples("SELECT zone, count(*), count(DISTINCT thread_id) FROM allocations "
                          "WHERE size = 3001 GROUP BY 1") == [("parse", 6000, 6000)]
    assert capture.tuples(PROBLEMS) == []
