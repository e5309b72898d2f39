"""Filters, trees, diffs and regrouped reports use the callers beyond a site, and say when they lack them."""
import random
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, Row, run
from test_released_formats import NAMES as RELEASED, unpack

LINKS = ["alpha", "beta", "delta", "omega", "get_memory"]
CUT = "[callers not recorded]"


@dataclass
class Block:
    size: int
    is_kept: bool
    path: list[str]


@pytest.fixture(scope="module")
def graph_program(build: Builder) -> list[Argument]:
    return [build("call_graph.c"), "7", "400"]


@pytest.fixture(scope="module")
def graph(memprof: Memprof, graph_program: list[Argument]) -> Capture:
    return memprof.record(graph_program)


@pytest.fixture(scope="module")
def blocks(graph: Capture) -> list[Block]:
    lines = [line.split() for line in graph.result.stdout.splitlines()]
    return [Block(int(size), kept == "1", path) for size, kept, *path in lines]


@pytest.fixture(scope="module")
def far_program(build: Builder) -> Path:
    return build("far_callers.c")


@pytest.fixture(scope="module")
def far(memprof: Memprof, far_program: Path) -> Capture:
    return memprof.record([far_program, "3", "1"])


@pytest.fixture(scope="module")
def cut(memprof: Memprof, far_program: Path) -> Capture:
    return memprof.run([far_program, "3", "1"], "--no-callers")


def rows(capture: Capture, command: str, *options: str) -> list[Row]:
    return capture.memprof.rows(command, capture.path, *options)


def folded(capture: Capture, *options: str) -> dict[str, int]:
    text = capture.memprof.command("export", capture.path, "--format=folded", *options).stdout
    return {stack: int(value) for stack, value in (line.rsplit(" ", 1) for line in text.splitlines())}


def add_up(pairs: list[tuple[str, int]]) -> Counter[str]:
    sums: Counter[str] = Counter()
    for key, value in pairs:
        sums[key] += value
    return sums


@pytest.mark.parametrize("seed", range(6))
def test_functions_choose_blocks_by_any_caller(graph: Capture, blocks: list[Block], seed: int) -> None:
    chance = random.Random(seed)
    names = chance.sample(LINKS, chance.randint(1, 3))
    options = [f"--function={name}" for name in names] + ["--from=1ns"] * (seed % 2)
    chosen = [block for block in blocks if set(names) & set(block.path)]
    assert sum(row["bytes"] for row in rows(graph, "top", *options)) == sum(block.size for block in chosen)
    assert sum(row["blocks"] for row in rows(graph, "leaks", "--all", *options)) == sum(
        block.is_kept for block in chosen)
    assert sum(row["count"] for row in rows(graph, "histogram", *options)) == len(chosen)
    assert folded(graph, *options) == add_up([(";".join(block.path), block.size) for block in chosen])


def test_function_totals_and_trees(graph: Capture, blocks: list[Block]) -> None:
    assert {row["function"]: row["total_bytes"] for row in rows(graph, "top", "--functions")} == add_up(
        [(name, block.size) for block in blocks for name in set(block.path)])
    for tree, order in ("callees", 1), ("callers", -1):
        found, path = {}, [""]
        for row in rows(graph, "top", "--tree", tree):
            path[row["depth"]:] = [row["function"]]
            found[" ".join(path)] = row["bytes"]
        assert found == add_up([(" ".join(block.path[::order][:length + 1]), block.size)
                                for block in blocks for length in range(len(block.path))])


@pytest.mark.parametrize("options", [
    ["--depth=1"], ["--depth=3"], ["--depth=6"], ["--depth=64"], ["--skip=get_*"], ["--skip=*"],
    ["--skip=get_memory,go_on", "--skip=alpha", "--depth=2"]])
def test_regrouping_equals_recording(memprof: Memprof, graph_program: list[Argument], graph: Capture,
                                     options: list[str]) -> None:
    def without_ids(found: list[Row]) -> list[str]:
        return sorted(str({**row, "stack_id": None, "via": None}) for row in found)

    recorded = memprof.run(graph_program, *options)
    for command in (["top"], ["top", "--by=peak"], ["top", "--from=1ns"], ["top", "--function=beta"],
                    ["leaks", "--all"], ["temporary"]):
        assert without_ids(rows(graph, *command, *options)) == without_ids(rows(recorded, *command)), command
    assert memprof.rows("diff", graph.path, recorded.path, *options) == []


def test_regrouping_says_what_it_cannot_do(memprof: Memprof, far: Capture, cut: Capture) -> None:
    assert "matches no function" in memprof.command("top", far.path, "--skip=nowhere").stderr
    assert "1 or more" in memprof.command("top", far.path, "--depth=0", status=2).stderr
    assert memprof.command("top", far.path, "--depth=9").stderr == ""
    assert memprof.command("top", cut.path, "--depth=2").stderr == ""
    assert "3.91 KiB allocated (100.0%)" in memprof.command("top", cut.path, "--depth=9").stderr


@pytest.mark.parametrize("name", [name for name in RELEASED if name.startswith("format-2")])
def test_format_2_regroups_and_says_what_is_cut(memprof: Memprof, name: str) -> None:
    capture = unpack(memprof, name)
    for measure in "bytes", "peak", "lost":
        sites = rows(capture, "top", "--by", measure)
        merged = rows(capture, "top", "--by", measure, "--depth=1")
        assert add_up([(row["function"], row["bytes"]) for row in merged]) == add_up(
            [(row["function"], row["bytes"]) for row in sites])
        assert rows(capture, "top", "--by", measure, "--depth=200") == sites
    cut_bytes = sum(value for stack, value in folded(capture).items() if stack.startswith(CUT))
    assert ("format 2" in memprof.command("top", capture.path, "--functions").stderr) == (cut_bytes > 0)
    assert folded(capture, "--skip=nowhere") == folded(capture)


def test_depth_shortens_exports(far: Capture) -> None:
    assert folded(far, "--depth=2") == {"decode;new_pixels": 4000}
    assert folded(far, "--depth=2", "--skip=new_pixels") == {"read_image;decode": 4000}


def test_cut_stacks_are_measured(memprof: Memprof, cut: Capture) -> None:
    assert folded(cut) == {f"{CUT};read_image;decode;new_pixels": 4000}
    tree = memprof.command("top", cut.path, "--tree=callers")
    assert CUT in tree.stdout and "3.91 KiB allocated (100.0%)" in tree.stderr
    missing = memprof.command("top", cut.path, "--function=load_level", status=2)
    assert "3.91 KiB allocated (100.0%)" in missing.stderr and "--no-callers" in missing.stderr
    assert memprof.command("top", cut.path, "--function=decode").stderr == ""
    massif = memprof.command("export", cut.path, "--format=massif")
    assert f"0x0: {CUT}\n" in massif.stdout and "(100.0%)" in massif.stderr


def test_stacks_deeper_than_the_limit(memprof: Memprof, far_program: Path) -> None:
    capture = memprof.record([far_program, "1", "0", "deep"])
    result = memprof.command("top", capture.path, "--function=main")
    assert "1000 B allocated" in result.stdout
    assert "77 B allocated (7.1%)" in result.stderr and "deeper than the limit" in result.stderr


def test_diff_follows_callers(memprof: Memprof, far_program: Path, far: Capture) -> None:
    def changes(*counts: str) -> list[tuple[int, list[str]]]:
        other = memprof.record([far_program, *counts])
        return [(row["delta_total_bytes"], re.findall(r"load_\w+", row["via"]))
                for row in memprof.rows("diff", far.path, other.path)]

    assert changes("3", "3") == [(2000, ["load_menu"])]
    assert changes("1", "3") == [(2000, ["load_menu"]), (-2000, ["load_level"])]
    assert changes("4", "4") == [(4000, ["load_menu", "load_level"])]


def test_paths_account_for_their_row(memprof: Memprof, graph_program: list[Argument], graph: Capture) -> None:
    nothing = memprof.record([*graph_program[:2], "0"])
    found = [row["via"] for row in memprof.rows("diff", nothing.path, graph.path) if row["via"]]
    assert any("other path" in via for via in found)
    for via in found:
        shares = [float(share) for share in re.findall(r"([\d.]+)%", via)]
        assert len(shares) <= 5 and sum(shares) == pytest.approx(100, abs=0.3), via


def test_diff_sees_through_tail_calls(memprof: Memprof, build: Builder, far: Capture) -> None:
    rebuilt = build("far_callers.c", "-DTAIL_CALL")
    assert memprof.rows("diff", far.path, memprof.record([rebuilt, "3", "1"]).path) == []
    grown = memprof.rows("diff", far.path, memprof.record([rebuilt, "3", "2"]).path)
    assert [row["delta_total_bytes"] for row in grown] == [1000]


def test_diff_without_callers_compares_sites(memprof: Memprof, far: Capture, cut: Capture) -> None:
    result = memprof.command("diff", far.path, cut.path)
    assert "No call stack differs" in result.stdout and "only sites are compared" in result.stderr


def test_tracked_blocks_stand_beside_the_heap(memprof: Memprof, far_program: Path, far: Capture) -> None:
    capture = memprof.record([far_program, "3", "1", "tracked"])
    text = memprof.command("top", capture.path).stdout
    assert "3.91 KiB allocated, and 512 B tracked" in text and "arena (tracked)" in text
    assert [(row["bytes"], row["tracked"]) for row in rows(capture, "top")] == [(4000, 0), (512, 1)]
    for start in "--from=0s", "--from=1ns":
        assert [row["bytes"] for row in rows(capture, "top", "--untracked", start)] == [4000]
    assert re.search(r"Allocations +4 -> 4 +the same\n +\+ tracked +0 -> 8",
                     memprof.command("diff", far.path, capture.path).stdout)
    assert [(row["total_count"], row["tracked_total_count"]) for row in rows(capture, "report")] == [(4, 8)]
    assert memprof.rows("diff", far.path, capture.path, "--untracked") == []


def test_leaks_and_the_peak_show_their_callers(memprof: Memprof, far: Capture) -> None:
    for command in ["leaks", "--all"], ["peak"], ["report"]:
        text = memprof.command(*command, far.path).stdout
        assert re.search(r"75.0% via .*load_level <- main\n.*25.0% via .*load_menu <- main", text), command
    assert [(row["bytes"], row["via"]) for row in rows(far, "leaks")] == [
        (4000, "75.0% find_texture <- get_texture <- load_level <- main; "
               "25.0% find_texture <- get_texture <- load_menu <- main")]


def test_full_stacks_show_every_caller(memprof: Memprof, far: Capture) -> None:
    text = memprof.command("top", far.path, "--full").stdout
    assert re.search(r"75.0% via find_texture.*\n.*get_texture.*\n.*load_level.*\n.*main.*\n.*25.0%", text)


@pytest.mark.parametrize("level, depth", [("-O0", "3"), ("-O2", "3"), ("-O2", "20")])
def test_library_frames_fold(memprof: Memprof, build: Builder, level: str, depth: str) -> None:
    driver = build.library("folding/driver.c", "-s")
    capture = memprof.run([build("folding/game.cpp", level, driver)], "--depth", depth)

    def where(function: str, *options: str) -> list[str]:
        result = memprof.command("top", capture.path, "-n1", "--function", function, *options)
        lines = result.stdout.splitlines()
        start = lines[2].index("where")
        return [line[start:] for line in lines[3:] if line[start:] and not line.startswith("and ")]

    sky = where("draw_sky")
    assert re.fullmatch(r"libdriver.so\+0x\w+ \(\+0x\w+\)", sky[0])
    assert sky[1] == "<- driver_upload (9 frames in libdriver.so)"
    assert [line.split()[1] for line in sky[2:]] == ["draw_sky", "main"]
    mesh = where("load_mesh")
    assert mesh[0].startswith("Mesh::Mesh")
    assert re.fullmatch(r"<- std::make_shared \(\d+ frames in std\)", mesh[1])
    assert [line.split()[1] for line in mesh[2:]] == ["load_mesh", "main"]
    assert sum("libdriver.so" in line for line in where("draw_sky", "--full")) == 10
    assert re.search(r"libdriver.so\+0x.* <- … <- draw_sky", memprof.command("report", capture.path).stdout)

    build_id = capture.value("SELECT build_id FROM modules WHERE name = 'libdriver.so'")
    notice = memprof.command("top", capture.path, "--function=draw_sky").stderr
    assert f"libdriver.so (build id {build_id})" in notice and "memprof symbolize" in notice
    assert memprof.command("top", capture.path, "--function=load_mesh").stderr == ""


@pytest.mark.parametrize("program, shown", [("/usr/games/tux", "draw_sky"), ("/usr/bin/driver2", "layer_4"),
                                            ("/usr/lib/driver-3/bin/cc", "layer_4")])
def test_an_installed_program_folds_foreign_libraries(memprof: Memprof, build: Builder, program: str,
                                                      shown: str) -> None:
    driver = build.library("folding/driver.c", "-g0")
    capture = memprof.run([build("folding/game.cpp", "-g0", driver)], "--depth=4")
    run(["sqlite3", capture.path,
         f"""UPDATE modules SET path = iif(name = 'libdriver.so', '/usr/lib/libdriver.so', '{program}')
             WHERE name IN ('libdriver.so', 'game')"""])
    text = memprof.command("top", capture.path, "-n1", "--function=draw_sky").stdout
    assert f"<- {shown} (" in text
    assert ("<- driver_upload (9 frames in libdriver.so)" in text) == (shown == "draw_sky")


@pytest.mark.parametrize("function, options, misses", [
    ("load_level", ["--no-callers"], True), ("decode", ["--no-callers"], False), ("load_level", [], False)])
def test_pool_rules_say_what_cut_stacks_hide(memprof: Memprof, far_program: Path, function: str,
                                             options: list[str], misses: bool) -> None:
    capture = memprof.run([far_program, "3", "1"], "--pool", f"level={function}", *options)
    notice = memprof.command("pools", capture.path).stderr
    assert ("pool rules may miss some: 3.91 KiB allocated (100.0%)" in notice) == misses
