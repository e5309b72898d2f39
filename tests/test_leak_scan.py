"""The exit scan: known answers, a reference model, and valgrind's verdicts on real programs."""
import platform
import re
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support import MIMALLOC, SKIPPED, Builder, Capture, Memprof, run
from support.leaky import FINAL_VERDICTS, check_verdicts, leaky_program
from test_real_programs import COMMANDS

ALLOCATORS = [(), ("libjemalloc.so.2",)]
KINDS = "SELECT function, kind, sum(blocks) FROM leaks GROUP BY 1, 2"


def named_kinds(capture: Capture) -> Counter[str]:
    """Checks each function whose name gives a kind, and counts its blocks."""
    blocks = Counter[str]()
    for function, kind, count in capture.tuples(KINDS):
        if function.split("_")[0] in ("lost", "indirect", "contained", "reachable"):
            assert function.startswith(kind), (function, kind)
            blocks[function] = count
    return blocks


def lost_and_indirect(capture: Capture) -> list[tuple[int, int]]:
    return [capture.tuples(f"SELECT coalesce(sum(bytes), 0), coalesce(sum(blocks), 0) FROM leaks "
                           f"WHERE kind = '{kind}'")[0] for kind in ("lost", "indirect")]


@pytest.mark.parametrize("libraries", [*ALLOCATORS, (MIMALLOC,), ("libtcmalloc_minimal.so.4",)])
@pytest.mark.parametrize("ending, extra", [("return", 0), ("exit", 2), ("_exit", 2), ("threads", 7)])
def test_known_kinds(memprof: Memprof, build: Builder, libraries: tuple[str], ending: str,
                     extra: int) -> None:
    capture = memprof.record([build("leak_kinds.c", "-pthread"), ending], libraries=libraries)
    assert capture.result.stderr == ""
    blocks = named_kinds(capture)
    assert (len(blocks), blocks["indirect_list_node"], blocks["reachable_chain"]) == (23 + extra, 9, 1000)
    assert sorted(row for row in capture.tuples(KINDS) if row[1] != "reachable" and row[0] not in blocks) == [
        ("cycle_member", "indirect", 2), ("cycle_member", "lost", 1)]


def test_exit_after_the_first_thread_has_ended(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("leak_kinds.c", "-pthread"), "main_gone"])
    kinds = {function: kind for function, kind, _ in capture.tuples(KINDS)}
    assert (kinds["lost_plain"], kinds["reachable_global"], kinds["reachable_key"]) == (
        "lost", "reachable", "lost")


def test_a_first_thread_that_nobody_joins_hides_no_global(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("first_thread_gone.cpp", "-pthread")])
    assert sorted(row for row in capture.tuples(KINDS) if row[1] != "reachable") == [
        ("lose_object", "lost", 1), ("make_part", "indirect", 1)]


def test_quick_exit_is_scanned_after_its_handlers(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("leak_kinds.c", "-pthread"), "quick_exit"])
    assert capture.result.stdout == "the handler ran\n"
    assert named_kinds(capture)["lost_plain"] == 1
    assert capture.tuples("SELECT leak_scan, exit_code FROM processes") == [("done", 0)]


@pytest.mark.parametrize("libraries", ALLOCATORS)
@pytest.mark.parametrize("hazard", ["child", "grandchild", "outlived", "linking", "traced", "carved",
                                    "guarded", "library", "early"])
def test_hazards(memprof: Memprof, build: Builder, libraries: tuple[str], hazard: str) -> None:
    capture = memprof.record([build("leak_hazards.c", "-pthread"), hazard], libraries=libraries, status=None)
    if capture.result.returncode == SKIPPED:
        pytest.skip("this machine does not overcommit memory")
    assert (capture.result.returncode, capture.result.stderr) == (0, "")
    assert capture.column("SELECT DISTINCT leak_scan FROM processes") == ["done"]
    blocks = named_kinds(capture)
    assert blocks["lost_here"] == 1 and blocks["reachable_here"] > 0
    assert lost_and_indirect(capture) == [(4096, 1), (0, 0)]


@pytest.mark.parametrize("libraries", ALLOCATORS)
@pytest.mark.parametrize("case, reachable, lost", [
    ("empty_arrays", 0, None), ("tags", 6, 2), ("packed", 271, 1), ("signal_stacks", 2, 2),
    ("results", 3, 6), ("kernel", 102 + Path("/proc/self/timers").exists(), 4), ("raw_mappings", 2, 4),
    ("plugin_storage", 1, 1)])
def test_unusual_roots(memprof: Memprof, build: Builder, libraries: tuple[str], case: str, reachable: int,
                       lost: int | None) -> None:
    capture = memprof.record([build("leak_roots.cpp", "-pthread"), case],
                             {"PLUGIN": build.library("leak_plugin.c")}, libraries=libraries)
    blocks = named_kinds(capture)
    assert blocks["reachable_block"] == reachable
    if lost is None:
        assert sum(name.startswith("reachable_array") for name in blocks) == 3
        assert blocks["lost_block"] == (1 if libraries else 2)
        assert blocks["lost_array"] + blocks["lost_past_end"] == (0 if libraries else 2)
    else:
        assert blocks["lost_block"] == lost


@pytest.mark.parametrize("libraries", ALLOCATORS)
@pytest.mark.parametrize("case", ["returned_fiber", "suspended_fiber", "pool_of_stacks", "signal_stack",
                                  "used_signal_stack", "fork_on_thread", "read_only", "large_pipe"])
def test_memory_that_only_looks_unused(memprof: Memprof, build: Builder, libraries: tuple[str],
                                       case: str) -> None:
    capture = memprof.record([build("leak_reuse.c", "-pthread"), case], libraries=libraries)
    assert named_kinds(capture)["reachable_block"] >= 3
    assert lost_and_indirect(capture) == [(0, 0), (0, 0)]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other stack frames count whole")
@pytest.mark.parametrize("level", ["-O0", "-O2"])
@pytest.mark.parametrize("place", ["heap", "mapped", "static", "local"])
@pytest.mark.parametrize("ending", ["fiber", "handler", "signal_stack", "thread", "waiters"])
def test_dead_stack_holds_nothing(memprof: Memprof, build: Builder, ending: str, place: str,
                                  level: str) -> None:
    blocks = named_kinds(memprof.record([build("leak_stacks.c", "-pthread", level), ending, place]))
    assert blocks["lost_block"] > 0 and blocks["reachable_block"] > 1


@pytest.mark.skipif(platform.machine() != "x86_64", reason="other stack frames count whole")
@pytest.mark.parametrize("ending", ["thread", "waiters"])
def test_threads_where_ptrace_is_refused(memprof: Memprof, build: Builder, ending: str) -> None:
    capture = memprof.new_capture()
    run([build("leak_refuse_ptrace.c"), memprof.cli, "run", "-o", capture.path, "--",
         build("leak_stacks.c", "-pthread", "-O2"), ending, "mapped"])
    count = 2 if ending == "thread" else 6
    assert named_kinds(capture.finished()) == {"lost_block": count, "reachable_block": count}


@pytest.mark.parametrize("seed, level", [(1, "-O0"), (2, "-O2"), (3, "-O0")])
def test_generated_programs(memprof: Memprof, build: Builder, tmp_path: Path, seed: int, level: str) -> None:
    source = tmp_path / "leaky.cpp"
    source.write_text(leaky_program(seed).source)
    for libraries in ALLOCATORS:
        capture = memprof.record([build(source, "-pthread", level)], libraries=libraries)
        check_verdicts(seed, capture.tuples(FINAL_VERDICTS))


def test_tracked_blocks_in_lost_ones_count_once(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    capture = memprof.record([build("leak_hazards.c", "-pthread"), "carved"])
    for window in [], ["--from=1ns"]:
        rows = memprof.rows("leaks", capture.path, "--kind=lost,indirect,contained", *window)
        assert [(row["kind"], row["bytes"]) for row in rows] == [("lost", 4096), ("contained", 64)]
    memprof.command("check", capture.path, "--max-lost=4096")
    (tmp_path / "known.supp").write_text("leak:lost_here")
    text = memprof.command("leaks", capture.path, "--suppressions", tmp_path / "known.supp").stdout
    assert "Suppressed: 4.00 KiB in 1 block" in text and "Tracked" not in text


def test_a_window_lists_what_it_left_behind(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("leak_hazards.c", "-pthread"), "window"])
    window = capture.path, "--from=begin", "--to=end"
    assert [(row["kind"], row["bytes"]) for row in memprof.rows("leaks", *window)] == [
        ("lost", 4096), ("reachable", 20), ("freed later", 30)]
    assert [row["bytes"] for row in memprof.rows("leaks", *window, "--kind=freed-later")] == [30]
    assert "freed later: 30 B in 1 block" in memprof.command("leaks", *window).stdout
    memprof.command("check", *window, "--max-lost=4096")


def test_leaks_show_their_callers(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("leak_suppressed.cpp", "-pthread")])
    (row,) = memprof.rows("leaks", capture.path, "--function=descend")
    assert row["bytes"] == 203 and "49.8% load_fonts <- main" in row["via"]
    skips = "--skip=descend", "--skip=inlined_helper"
    assert len(memprof.rows("leaks", capture.path, "--function=descend", *skips)) == 2


@pytest.mark.parametrize("program, argument, variables, reason", [
    ("leak_kinds.c", "kill", {}, "signal"),
    ("leak_kinds.c", "return", {"MEMPROF_LEAK_SCAN": "0"}, "turned off"),
    ("leak_hazards.c", "no_handlers", {}, "forked")])
def test_no_verdict_without_the_whole_picture(memprof: Memprof, build: Builder, program: str, argument: str,
                                              variables: dict[str, str], reason: str) -> None:
    capture = memprof.record([build(program, "-pthread"), argument], variables, status=None)
    kinds = capture.column("SELECT DISTINCT kind FROM leaks WHERE function != 'inherited' ORDER BY 1")
    assert kinds == (["reachable", "unknown"] if reason == "forked" else ["unknown"])
    assert memprof.rows("leaks", capture.path, "--all") == memprof.rows("leaks", capture.path, "--from=1ns")
    assert reason in memprof.command("leaks", capture.path).stdout


def reached_from(starts: list[int], edges: dict[int, list[int]]) -> set[int]:
    reached, waiting = set(), list(starts)
    while waiting:
        if (block := waiting.pop()) not in reached:
            reached.add(block)
            waiting += edges[block]
    return reached


@pytest.mark.parametrize("libraries", ALLOCATORS)
@pytest.mark.parametrize("seed, count", [(1, 1), (2, 30), (3, 400), (4, 2000)])
def test_random_graphs(memprof: Memprof, build: Builder, libraries: tuple[str], seed: int,
                       count: int) -> None:
    capture = memprof.record([build("leak_graph.c"), seed, count], libraries=libraries)
    lines = defaultdict(list)
    for word, *numbers in map(str.split, capture.result.stdout.splitlines()):
        lines[word].append([int(number) for number in numbers if number.isdigit()])
    edges = defaultdict(list)
    for source, target in lines["edge"]:
        edges[source].append(target)
    reachable = reached_from([root for (root,) in lines["root"]], edges)
    unreached = set(range(count)) - reachable
    for source in unreached:
        edges[source] = [target for target in edges[source] if target in unreached]
    led = {block: reached_from([block], edges) for block in unreached}
    followers = {other for block in unreached for other in led[block] if block not in led[other]}
    lost_count = len({min(other for other in led[block] if block in led[other])
                      for block in unreached - followers})

    found = Counter({kind: blocks for function, kind, blocks in capture.tuples(KINDS) if function == "node"})
    assert found == Counter(reachable=len(reachable), lost=lost_count, indirect=len(unreached) - lost_count)
    assert sum(lines["block"][block][0] for block in reachable) == capture.value(
        "SELECT sum(bytes) FROM leaks WHERE function = 'node' AND kind = 'reachable'")
    # A window makes the command read the verdicts of single blocks.
    by_block = memprof.rows("leaks", capture.path, "--from", "1ns")
    assert by_block == memprof.rows("leaks", capture.path, "--all")


@pytest.mark.parametrize("libraries", ALLOCATORS)
def test_a_leak_free_program_loses_nothing(memprof: Memprof, build: Builder, libraries: tuple[str]) -> None:
    capture = memprof.record([build("leak_free.cpp", "-pthread")], libraries=libraries)
    assert capture.column("SELECT DISTINCT kind FROM leaks") == ["reachable"]


def test_the_engine_loses_only_its_planted_leak(memprof: Memprof, engine_program: Path) -> None:
    capture = memprof.record([engine_program, 200])
    assert capture.tuples("SELECT DISTINCT kind, file LIKE '%assets.c' FROM leaks "
                          "WHERE kind != 'reachable'") == [("lost", 1)]


@pytest.mark.parametrize("name", ["known", "ninja", "perl", "sort"])
def test_verdicts_equal_memchecks(memprof: Memprof, build: Builder, name: str) -> None:
    argv = {"known": [build("leak_kinds.c", "-pthread"), "exit"], "ninja": COMMANDS["ninja"],
            "perl": ["perl", "-e", "print 1"], "sort": ["sort", "--parallel=1", "/dev/null"]}[name]
    summary = run(["valgrind", "--run-libc-freeres=no", "--undef-value-errors=no", *argv], status=None).stderr
    summary = summary.replace(",", "")
    expected = [tuple(map(int, re.findall(kind + r" lost: (\d+) bytes in (\d+)", summary)[0]))
                for kind in ("definitely", "indirectly")]
    assert lost_and_indirect(memprof.record(argv, status=None)) == expected
