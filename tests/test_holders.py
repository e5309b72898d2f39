"""What the collector finds in a snapshot: the holders' names and sizes, and the types."""
import random
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from support import PROGRAMS, Builder, Capture, Memprof, run, started

BUILDS = [("g++", "-O0"), ("g++", "-O2"), ("clang++", "-O0"), ("clang++", "-O2")]
SECRET = "a-password-that-lies-on-the-heap"
Holders = dict[str, tuple[str | None, int]]


def holders(capture: Capture, where: str = "1") -> Holders:
    """Each path's type and retained bytes. The holders and the types must both add up to the snapshot."""
    for table in ("holders", "types"):
        assert capture.sqlite("SELECT blocks, bytes FROM snapshots") == capture.sqlite(
            f"SELECT total(t.blocks) AS blocks, total(t.bytes) AS bytes FROM snapshots n LEFT JOIN {table} t"
            " ON t.snapshot_id = n.id GROUP BY n.id")
    rows = capture.sqlite(f"SELECT path, type, retained_bytes FROM holders WHERE {where} ORDER BY id")
    return {row["path"]: (row["type"], row["retained_bytes"]) for row in rows}


def types(capture: Capture) -> dict[str, tuple[int, str]]:
    return {row["type"]: (row["blocks"], row["evidence"]) for row in capture.sqlite("SELECT * FROM types")}


def check_audit(capture: Capture) -> None:
    rows = capture.sqlite("SELECT * FROM holders WHERE id % 10000 = 1 ORDER BY id")
    printed = capture.result.stdout.splitlines()
    assert [f"{row['retained_bytes']} {row['retained_blocks']}" for row in rows] == printed
    assert {(row["path"], row["type"], row["kind"], row["key"]) for row in rows} == {
        ("g_server.audit", "std::vector<std::shared_ptr<Texture>>", "global", rows[0]["key"])}
    found = holders(capture, "snapshot = 'late'")
    assert found["g_server.audit[]->pixels"] == ("std::vector<unsigned char>", 246 * 4096)
    assert found["(shared by g_server.audit, g_server.cache)"] == ("Texture", 4 * (72 + 40 + 4096))


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_a_vector_retains_what_it_owns(memprof: Memprof, build: Builder, compiler: str, level: str) -> None:
    check_audit(memprof.record([build("holders/audit_server.cpp", level, compiler=compiler)]))


def test_blocks_that_lie_end_to_end(memprof: Memprof, build: Builder) -> None:
    """A full vector's end is the next block's start."""
    jemalloc = ["--allocator", "jemalloc"]
    check_audit(memprof.run([build("holders/audit_server.cpp", "-O2", compiler="g++")], *jemalloc))
    stripped = memprof.run([build("holders/kinds.cpp", "-s", "-pthread")], *jemalloc, env={"SECRET": ""})
    assert [size for _, size in holders(stripped, "kind = 'shared'").values()] == [7040]


def test_a_sampled_heap_adds_up(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("holders/audit_server.cpp", "-O2", compiler="g++")], "--sample", "8K")
    assert "[unrecorded blocks]" in holders(capture)


@pytest.mark.parametrize("compiler, level", BUILDS)
def test_roots_and_containers(memprof: Memprof, build: Builder, compiler: str, level: str) -> None:
    program = build("holders/kinds.cpp", level, "-pthread", compiler=compiler)
    capture = memprof.record([program], {"SECRET": SECRET})
    expected: Holders = {
        "g_shapes[]": ("std::unique_ptr<Shape>", 10 * (32 + 40 + 100)),
        "g_shapes[]->label": ("std::vector<char>", 1000),
        "g_scene->meshes": ("std::list<Mesh>", 7 * (24 + 1000)),
        "g_scene->by_id": ("std::map<int, std::vector<char>>", 300 * (64 + 20)),
        "g_scene->by_id[].second": ("std::vector<char>", 300 * 20),
        "g_names[].second": ("std::string", 300 * 100),
        "g_queue[]": ("Mesh", 300 * 1008),
        "g_set": ("std::set<long>", 300 * 40),
        "g_tree": ("TreeNode", 127 * (56 + 50) + 63 * 16),
        "g_tree->children[]->text": ("std::vector<char>", 126 * 50),
        "g_table[]": ("Entry", 200 * (16 + 11)),
        "g_links (shared by ->head, ->tail)": ("Link", 1600),
        "g_message": (None, 94),
        "g_message->sender": ("char[]", 30),
        "g_inbox": ("Header[]", 184),
        "g_inbox[].sender": ("char[]", 120),
        "g_framed": (None, 72),
        "g_slabs[]": (None, 12000),
        "audio::mixer.buffers[].samples": ("float[]", 1600),
        "fill_plain_data()::registry": ("std::vector<int>", 3024),
        "[anonymous mapping]->{fill_plain_data}": (None, 5000),
        "[thread worker] t_scratch": ("std::vector<char>", 8000),
        "[thread kinds] t_scratch": ("std::vector<char>", 700),
        "[thread worker] work::job.bytes": ("std::vector<char>", 9000),
        "[thread kinds] main::mesh": ("Mesh", 1008),
    }
    found = holders(capture)
    assert {path: found.get(path) for path in expected} == expected
    assert (found["(shared by g_left, g_right)"][1], found["g_callback"][1]) == (7040, 6024)
    assert len(found) < 60

    known = types(capture)
    assert [known[name] for name in ("Circle", "Scene", "Entry")] == [
        (10, "vtable"), (1, "allocator"), (200, "declared")]
    assert not {"Header", "Triangle", "Shape"} & set(known) and known["Header[]"][0] == 1

    memprof.command("expand", capture.path)
    assert capture.sqlite("SELECT count(*) > 3000 AS many FROM heap_edges") == [{"many": 1}]
    assert SECRET.encode() not in capture.path.read_bytes()


def test_a_stripped_program(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("holders/kinds.cpp", "-s", "-pthread")], {"SECRET": SECRET})
    tops = holders(capture, "kind = 'global'")
    sizes = {size for path, (_, size) in tops.items() if re.fullmatch(r"kinds\+0x\w+", path)}
    buckets_and_nodes = holders(capture, "kind = 'global' AND retained_blocks = 601")
    assert len(buckets_and_nodes) == 1
    # The deque, the set, the tree, and the vector of shapes: each is one root.
    assert {300 * 1008 + 2624, 300 * 40, 127 * 106 + 63 * 16, 1720 + 256} <= sizes
    assert [size for _, size in holders(capture, "kind = 'shared'").values()] == [7040]
    known = types(capture)
    assert (known["Circle"], known["Square"]) == ((10, "vtable"), (10, "vtable")) and "Triangle" not in known


@pytest.mark.parametrize("flags", ["-Copt-level=0", "-Copt-level=2", "-Csymbol-mangling-version=v0"])
def test_rust(memprof: Memprof, tmp_path: Path, flags: str) -> None:
    run(["rustc", "-g", flags, "--out-dir", tmp_path, PROGRAMS / "holders/level.rs"])
    capture = memprof.new_capture()
    with started([tmp_path / "level"], memprof.preload(capture.path)) as program:
        assert program.stdout and program.stdout.readline() == "ready\n"
        memprof.command("snapshot", capture.path)
        program.communicate("")
    found = holders(capture.finished())
    assert found["level::LEVEL->textures"] == ("Vec<Arc<level::Texture>>", 1024 + 100 * 3040)
    assert found["level::LEVEL->textures[]"] == ("level::Texture", 100 * 3040)
    assert found["level::LEVEL->scores[]"] == ("Vec<u32>", 4000)
    assert found["level::LEVEL->path"] == ("level::Node", 1600)
    assert found["level::LEVEL->names"][1] > 5000


def test_a_deep_tree(memprof: Memprof, build: Builder) -> None:
    found = holders(memprof.record([build("holders/extremes.c"), "deep"]))
    assert found == {"g_list": ("item", 3_200_000), "g_index": ("long*[]", 1_600_000),
                     "(shared by g_index, g_list)": ("long", 1_600_000)}


def test_the_smallest_of_many_holders_are_one_row(memprof: Memprof, build: Builder) -> None:
    found = holders(memprof.record([build("holders/extremes.c"), "wide"]))
    assert (len(found), found["g_wide.e949"][1], found["(other)"][1]) == (2001, 2500, sum(range(501)))


def test_an_empty_heap(memprof: Memprof, build: Builder) -> None:
    capture = memprof.record([build("holders/extremes.c"), "empty"])
    assert (holders(capture), capture.value("SELECT count(*) FROM heap_edges")) == ({}, 0)


def test_a_variable_that_the_compiler_has_split(memprof: Memprof, build: Builder) -> None:
    program = build("holders/extremes.c", compiler="clang")
    assert "g_split.2" in run(["nm", program]).stdout
    assert holders(memprof.record([program, "split"])) == {"g_split.first": ("char[]", 100),
                                                           "g_split.second": ("short[]", 200)}


def test_the_variables_of_a_plug_in(memprof: Memprof, build: Builder) -> None:
    plugin = build.library("holders/plugin.c")
    found = holders(memprof.record([build("holders/extremes.c"), "library", plugin]))
    assert found["[thread extremes] t_plugin.numbers"] == ("int[]", 400)
    assert found["g_plugin"] == ("double[]", 800)


def test_damaged_debug_information_costs_only_names(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    program, section = build("holders/kinds.cpp", "-O2", "-pthread", compiler="g++"), tmp_path / "section"
    run(["objcopy", f"--dump-section=.debug_info={section}", program, tmp_path / "kinds"])
    whole, chance = section.read_bytes(), random.Random(1)
    for _ in range(5):
        damaged = bytearray(whole)
        for _ in range(40):
            damaged[chance.randrange(len(whole))] = chance.randrange(256)
        section.write_bytes(damaged)
        run(["objcopy", f"--update-section=.debug_info={section}", program, tmp_path / "kinds"])
        found = holders(memprof.record([tmp_path / "kinds"], {"SECRET": ""}))
        assert any(path.startswith("g_queue") for path in found)


def test_a_damaged_graph_is_an_error(memprof: Memprof, build: Builder, tmp_path: Path) -> None:
    capture = memprof.record([build("holders/audit_server.cpp", "-O2", compiler="g++")])
    chunks = capture.sqlite("SELECT rowid AS id, hex(data) AS data FROM graph_chunks WHERE snapshot_id = 2")
    whole, chance = memprof.command("why", capture.path, "--holder", "*").stdout, random.Random(1)
    assert len(chunks) == 15
    for chunk in chunks:
        damaged = bytearray.fromhex(chunk["data"])
        damaged[chance.randrange(len(damaged))] ^= 1 << chance.randrange(8)
        copy = shutil.copy(capture.path, tmp_path / "copy.db")
        with closing(sqlite3.connect(copy)) as database, database:
            database.execute("UPDATE graph_chunks SET data = ? WHERE rowid = ?", (damaged, chunk["id"]))
        result = memprof.command("why", copy, "--holder", "*", status=None)
        assert result.stdout == whole or "damaged" in result.stderr
