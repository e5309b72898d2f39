"""What `leaks`, `holders`, `why`, `types`, `snapshots`, `check` and `growth` say of snapshots."""
import csv
import re
import shutil
import signal
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import pytest

from support import Argument, Builder, Capture, Memprof, Row, run
from support.scripted import Waiting, waiting

PIXELS, NOTE = 16384, 40
SPRITE, IMAGE, MUSIC, FONT, LOG, WINDOW, WIDGET, LEAK = 16, 1000, 30000, 7000, 500, 64, 96, 10


def rows(capture: Capture, command: str, *options: Argument) -> list[Row]:
    return capture.memprof.rows(command, capture.path, *options)


def text(capture: Capture, command: str, *options: Argument, status: int = 0) -> str:
    result = capture.memprof.command(command, capture.path, *options, status=status)
    return result.stdout + result.stderr


def lost(capture: Capture, *options: Argument) -> dict[str, int]:
    sums: Counter[str] = Counter()
    for row in rows(capture, "leaks", "--kind", "lost,indirect", *options):
        sums[row["function"]] += row["bytes"]
    return dict(sums)


def retained(capture: Capture, *options: Argument) -> int:
    return sum(row["retained_bytes"] for row in rows(capture, "holders", *options) if row["depth"] == 0)


def by_path(capture: Capture, *options: Argument) -> dict[str, Row]:
    return {row["path"]: row for row in rows(capture, "holders", *options)}


def actual(capture: Capture, *options: Argument, status: int) -> int:
    result = capture.memprof.command("check", capture.path, *options, "--format", "csv", status=status)
    return int(next(csv.DictReader(result.stdout.splitlines()))["actual"])


@pytest.fixture(scope="module")
def levels(memprof: Memprof, build: Builder) -> Capture:
    return memprof.record([build("snapshot_answers/levels.c", "-pthread")])


@pytest.fixture
def server(memprof: Memprof, build: Builder) -> Iterator[tuple[Capture, Waiting]]:
    """It has served one round of 200 requests."""
    capture = memprof.new_capture()
    with waiting(capture, [build("snapshot_answers/texture_server.cpp"), 100]) as program:
        yield capture, program


def test_a_running_server_that_keeps_every_fourth_texture(server: tuple[Capture, Waiting]) -> None:
    capture, program = server
    assert f"memprof snapshot {capture.path}" in text(capture, "leaks")
    assert f"memprof snapshot {capture.path}" in text(capture, "holders", status=2)
    text(capture, "snapshot", "--name", "early")
    for _ in range(5):
        program.advance()
    text(capture, "snapshot")

    assert lost(capture) == {"drop_note": 24 * NOTE}
    assert lost(capture, "--since", "early") == {"drop_note": 20 * NOTE}

    top = rows(capture, "holders")[0]
    assert top["path"] == "g_server.audit" and re.match(r"std::vector<std::shared_ptr<Texture>", top["type"])
    assert 299 * PIXELS < top["retained_bytes"] < 302 * PIXELS
    assert re.search(r"holder .*\n.* g_server\.audit +std::vector<std::shared_ptr<Texture>",
                     text(capture, "holders"))
    grown = rows(capture, "holders", "--since", "early")[0]
    assert grown["path"] == "g_server.audit" and 250 * PIXELS < grown["grown_bytes"] < 252 * PIXELS

    path = rows(capture, "why", "--function", "Texture::Texture")[0]
    assert (path["root"], path["blocks"], path["bytes"]) == ("g_server.audit", 300, 300 * PIXELS)
    assert path["path"].startswith("g_server.audit[]") and path["path"].endswith("pixels")
    assert path["path"] in text(capture, "why", "--function", "Texture::Texture")

    assert [row["blocks"] for row in rows(capture, "types") if row["type"] == "Texture"] == [303]
    growing = rows(capture, "growth")[0]
    assert growing["holder"].startswith("g_server.audit") and list(growing)[-1] == "holder"
    assert "g_server.audit" in text(capture, "growth")
    assert "g_server.audit" in text(capture, "report")


def test_a_running_program_is_judged_by_its_last_snapshot(server: tuple[Capture, Waiting]) -> None:
    capture, program = server
    assert "still being recorded" in text(capture, "check", "--max-lost", "1M", status=2)
    text(capture, "snapshot", "--name", "warm")
    program.advance()
    expected = 4 * NOTE
    assert lost(capture) == lost(capture, "--from", "1ns") == {"drop_note": expected}
    assert capture.value("SELECT sum(bytes) FROM snapshot_leaks WHERE kind = 'lost'") == expected
    assert sum(row["bytes"] for row in rows(capture, "top", "--by", "lost")) == expected
    (report,) = rows(capture, "report")
    assert report["lost_bytes"] == expected and report["unknown_bytes"] > 0  # the round came after it
    assert report["snapshot_age_ns"] >= 200_000_000  # the round has slept that long
    assert actual(capture, "--max-lost", expected, status=0) == expected
    assert actual(capture, "--max-lost", expected - 1, status=1) == expected
    for command in ["leaks"], ["report"], ["top", "--by", "lost"], ["check", "--max-lost", "1M"]:
        for form in "table", "json":
            assert re.search(r"snapshot 'warm' .* ago", text(capture, *command, "--format", form)), command
    assert "Allocated since, and not judged: " in text(capture, "leaks")
    assert "still being recorded" in text(capture, "check", "--max-peak", "1G", status=2)


def test_a_killed_program_is_judged_by_its_last_snapshot(server: tuple[Capture, Waiting]) -> None:
    capture, program = server
    text(capture, "snapshot", "--name", "warm")
    program.advance()
    program.process.send_signal(signal.SIGKILL)
    program.process.wait()
    capture.finished()
    assert lost(capture) == {"drop_note": 4 * NOTE}
    assert capture.value("SELECT sum(bytes) FROM leaks WHERE kind = 'lost'") == 4 * NOTE
    assert rows(capture, "report")[0]["unknown_bytes"] == capture.value(
        "SELECT sum(bytes) FROM leaks WHERE kind = 'unknown'") > 50 * PIXELS
    age = r"snapshot 'warm' .* before it ended"
    for command in "leaks", "report", "holders", "types":
        assert re.search(age, text(capture, command)), command
    assert re.search(age, text(capture, "check", "--max-lost", "0", status=1))
    assert "--snapshot latest" in text(capture, "check", "--max-lost", "1M", status=2)
    assert re.search(age, text(capture, "check", "--max-lost", "1M", "--snapshot", "latest"))


def test_choosing_a_snapshot(levels: Capture) -> None:
    later = 5 * LEAK + WINDOW + WIDGET
    assert [(row["snapshot"], row["cause"], row["lost_bytes"]) for row in rows(levels, "snapshots")] == [
        ("loaded", "api", 3 * LEAK), ("unloaded", "api", later), ("loaded", "api", later)]
    assert [row["snapshot"] for row in rows(levels, "snapshots", "-n", "2")] == ["unloaded", "loaded"]
    assert lost(levels)["leak_here"] == 6 * LEAK  # the scan at exit is the latest
    assert "snapshot" not in text(levels, "leaks")
    for name, count in ("loaded#1", 3), ("unloaded", 5), ("loaded", 5), ("latest", 5):
        assert lost(levels, "--snapshot", name)["leak_here"] == count * LEAK
    assert lost(levels, "--snapshot", "unloaded", "--since", "previous") == {
        "leak_here": 2 * LEAK, "lose_dialog": WINDOW, "make_widget": WIDGET}
    assert lost(levels, "--since", "unloaded") == {}
    assert "the capture has 'unloaded', 'loaded'" in text(levels, "leaks", "--snapshot", "load", status=2)
    assert "no earlier snapshot" in text(levels, "holders", "--snapshot", "loaded#1", "--since", "unloaded",
                                         status=2)


def test_commands_and_sql_agree(levels: Capture) -> None:
    for table, command, columns in [
            ("snapshot_leaks", ["leaks", "--all"], "kind, pool, stack_id, bytes, blocks"),
            ("holders", ["holders"],
             "id, parent_id, kind, path, type, function, blocks, bytes, retained_bytes"),
            ("types", ["types"], "type, blocks, bytes, retained_bytes, evidence")]:
        answer = Counter(tuple(row[name] for name in columns.split(", "))
                         for row in rows(levels, *command, "--snapshot", "unloaded"))
        assert answer == Counter(levels.tuples(f"SELECT {columns} FROM {table} WHERE snapshot = 'unloaded'"))
    whole = rows(levels, "snapshots")[-1]["bytes"]
    assert retained(levels) == actual(levels, "--max-retained", "1G", status=0) == whole
    for command in ["types"], ["holders", "--sites"]:
        assert sum(row["bytes"] for row in rows(levels, *command)) == whole


@pytest.mark.parametrize("options, expected", [
    (["--pool", "image"], 150 * IMAGE), (["--function", "add_sprites"], 150 * (SPRITE + IMAGE)),
    (["--thread", "audio"], MUSIC), (["--type", "*sprite"], 150 * SPRITE),
    (["--holder", "g_level.sprites"], 150 * (SPRITE + IMAGE)),
    (["--holder", "g_level.*", "--pool", "heap"], 150 * SPRITE + MUSIC),
    (["--from", "unloading", "--holder", "g_*"], 150 * (SPRITE + IMAGE) + LOG),
    (["--to", "unloading", "--function", "add_sprites"], 0)])
def test_filters(levels: Capture, options: list[str], expected: int) -> None:
    assert retained(levels, *options) == expected
    for command in ["types"], ["holders", "--sites"], ["why"]:
        assert sum(row["bytes"] for row in rows(levels, *command, *options)) == expected, command
    assert ("No such block was live" in text(levels, "holders", *options)) == (expected == 0)


def test_leaks_of_a_snapshot_in_a_window(levels: Capture) -> None:
    whole = rows(levels, "leaks", "--all", "--snapshot", "unloaded")
    assert whole == rows(levels, "leaks", "--snapshot", "unloaded", "--from", "1ns")
    assert [row["bytes"] for row in whole if row["kind"] == "contained"] == [8]
    assert lost(levels, "--snapshot", "unloaded", "--to", "unloading") == {"leak_here": 3 * LEAK}
    assert [(row["kind"], row["bytes"]) for row in rows(levels, "leaks", "--all", "--snapshot", "loaded#1",
                                                        "--thread", "audio")] == [("reachable", MUSIC)]


def test_suppressions_hide_what_a_lost_block_holds(levels: Capture, tmp_path: Path) -> None:
    (tmp_path / "known.supp").write_text("leak:lose_dialog\nleak:load_font\n")
    hide = ["--snapshot", "unloaded", "--suppressions", str(tmp_path / "known.supp")]
    assert lost(levels, *hide) == {"leak_here": 5 * LEAK}
    assert actual(levels, "--max-lost", "1K", *hide, status=0) == 5 * LEAK
    assert retained(levels, *hide) == retained(levels, *hide[:2]) - WINDOW - WIDGET
    assert rows(levels, "why", "--function", "make_widget", *hide) == []


def test_what_grew_and_what_went(levels: Capture) -> None:
    grown = by_path(levels, "--since", "loaded#1")
    assert grown["g_level.sprites"]["grown_bytes"] == 50 * (SPRITE + IMAGE)
    assert grown["g_log"]["grown_bytes"] == LOG and "g_level.music" not in grown
    gone = by_path(levels, "--snapshot", "unloaded", "--since", "previous")["g_level.sprites"]
    assert (gone["id"], gone["retained_bytes"], gone["grown_bytes"]) == (None, 0, -100 * (SPRITE + IMAGE))
    before, _, after = (row["bytes"] for row in rows(levels, "snapshots"))
    assert sum(row["grown_bytes"] for row in grown.values() if row["depth"] == 0) == after - before
    assert sum(row["grown_bytes"] for row in rows(levels, "types", "--since", "loaded#1")) == after - before
    assert [(row["function"], row["bytes"]) for row in rows(
        levels, "holders", "--sites", "--holder", "g_level.sprites", "--since", "loaded#1",
        "--depth", "1")] == [("load_image", 50 * IMAGE), ("add_sprites", 50 * SPRITE)]


def test_why(levels: Capture) -> None:
    (images,) = rows(levels, "why", "--function", "load_image")
    assert (images["path"], images["blocks"]) == ("g_level.sprites(->next)*->image", 150)
    fonts = rows(levels, "why", "--function", "load_font")
    assert sorted((row["root"], row["shared_bytes"]) for row in fonts) == [
        ("g_font", FONT), ("g_menu_font", FONT)]
    (widget,) = rows(levels, "why", "--function", "make_widget")
    assert (widget["kind"], widget["root"]) == ("lost", None)
    assert widget["cycle"] == "{lose_dialog}->{make_widget}->{lose_dialog}"
    assert widget["cycle"] in text(levels, "why", "--function", "make_widget")


def test_why_of_one_block(levels: Capture) -> None:
    first = "SELECT id, address FROM allocations WHERE function = '{}' ORDER BY id {} LIMIT 1"
    ((music, address),) = levels.tuples(first.format("load_music", "ASC"))
    for option in ["--allocation", music], ["--address", address], ["--address", hex(address + MUSIC - 1)]:
        assert [(row["path"], row["allocation_id"]) for row in rows(levels, "why", *option)] == [
            ("g_level.music", music)]
    for options, reason in [
            (["--allocation", levels.tuples(first.format("load_image", "ASC"))[0][0]], "was freed at"),
            (["--allocation", levels.tuples(first.format("leak_here", "DESC"))[0][0]], "was made at"),
            (["--allocation", 10**9], "is not in the capture"),
            (["--address", 16], "no block had the address 0x10"),
            (["--address", "0xg"], "takes a number"), (["--address", 1, "--allocation", 1], "not both"),
            ([], "say which blocks")]:
        assert reason in text(levels, "why", *options, status=2)


def test_gates(levels: Capture) -> None:
    sprites = 150 * (SPRITE + IMAGE)
    assert actual(levels, "--max-retained", f"g_level.sprites={sprites}", status=0) == sprites
    assert "load_image" in text(levels, "check", "--max-retained", f"g_level.sprites={sprites - 1}", status=1)
    assert actual(levels, "--max-type", "*sprite=0", status=1) == 150 * SPRITE
    for budget in ["--max-type", "*sprite=0"], ["--max-retained", "g_level.sprites=0"]:
        assert actual(levels, *budget, "--snapshot", "unloaded", status=0) == 0
    assert actual(levels, "--max-retained", "g_level.*=0", "--since", "loaded#1", status=1) == sprites // 3
    assert actual(levels, "--max-lost", "0", "--since", "unloaded", status=0) == 0
    assert "no holder matches 'g_levl'" in text(levels, "check", "--max-retained", "g_levl=0", status=2)
    assert "whole run" in text(levels, "check", "--max-peak", "1G", "--snapshot", "loaded", status=2)


def test_several_processes(memprof: Memprof, build: Builder) -> None:
    """The first worker lacks the snapshot 'before', and the last began after it."""
    capture = memprof.record([build("snapshot_answers/workers.c")])
    pids = [int(word) for word in capture.result.stdout.split()]

    def kept(*options: Argument) -> dict[int, int]:
        return {pids.index(row["pid"]): row.get("grown_bytes", row["retained_bytes"])
                for row in rows(capture, "holders", "--holder", "g_kept*", *options) if row["depth"] == 0}

    assert kept() == {0: 1000, 1: 3000, 2: 4000, 3: 5000, 4: 6000}
    assert kept("--process", pids[1]) == {1: 3000}
    assert kept("--since", "before") == {1: 1000, 2: 1000, 3: 1000, 4: 6000}
    assert f"pid {pids[0]} is left out" in text(capture, "holders", "--since", "before")
    assert "is left out" in text(capture, "check", "--max-retained", "1M", "--since", "before", status=2)
    assert actual(capture, "--max-retained", "g_kept*=1M", status=0) == 19000
    assert lost(capture, "--snapshot", "after") == {"leak_here": 5 * LEAK}
    for command in ["holders"], ["why", "--function", "keep_more"]:
        assert "and 2 more processes" in text(capture, *command)
        assert text(capture, *command, "-n", "0").count("In snapshot 'after'") == 5


def test_a_sampled_snapshot_gives_one_estimate(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("snapshot_answers/levels.c", "-pthread")], {"MEMPROF_SAMPLE": "2048"})
    whole = rows(capture, "snapshots")[-1]["bytes"]
    assert retained(capture) == retained(capture, "--from", "1ns") == whole
    assert sum(row["bytes"] for row in rows(capture, "types")) == whole


def test_names_stay_text(memprof: Memprof, levels: Capture) -> None:
    capture = memprof.new_capture()
    shutil.copy(levels.path, capture.path)
    name = "=\x1b[2J'%s\n" + "é" * 100
    with closing(sqlite3.connect(capture.path)) as database, database:
        database.execute("UPDATE snapshots SET snapshot = ?1", [name])
        database.execute("UPDATE holder_nodes SET path = ?1, name = ?1, type = ?1", [name])
        database.execute("UPDATE type_totals SET type = ?1", [name])
    for command in (["holders", "--holder", name], ["types", "--type", name], ["why", "--type", name],
                    ["leaks", "--snapshot", name, "--since", name], ["snapshots"], ["report"]):
        assert "\x1b" not in text(capture, *command) and "[2J'%s" in text(capture, *command), command
    assert rows(capture, "holders")[0]["path"] == name
    assert "'=" in text(capture, "holders", "--format", "csv")


def test_a_snapshot_whose_pointers_were_dropped(memprof: Memprof, levels: Capture) -> None:
    capture = memprof.new_capture()
    shutil.copy(levels.path, capture.path)
    run(["sqlite3", capture.path, "DELETE FROM graph_chunks"])
    assert retained(capture, "--function", "load_music") == MUSIC
    assert "--max-size" in text(capture, "why", "--function", "load_music", status=2)
    run(["sqlite3", capture.path, "DELETE FROM holder_nodes; DELETE FROM holder_accounts"])
    assert "no holders" in text(capture, "check", "--max-retained", "0", status=2)


@pytest.mark.parametrize("command", [
    ["holders"], ["types"], ["why", "--pool", "heap"], ["leaks", "--since", "1"], ["holders", "--type", "T"],
    ["check", "--max-retained", "1M"]])
def test_a_capture_without_snapshots_says_how_to_take_one(memprof: Memprof, command: list[str]) -> None:
    capture = memprof.record(["sh", "-c", ":"])
    assert "--snapshot-every" in text(capture, *command, status=2)
    assert rows(capture, "snapshots") == [] and "--snapshot-every" in text(capture, "snapshots")
