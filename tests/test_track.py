"""--track and --frame-on hook functions of a program that says nothing to memprof."""
import os
import random
import re
import sys
from pathlib import Path

import pytest

from support import Builder, Memprof, run
from support.allocators import ENGINE_SITES, TRACK_ENGINE, problems, record_attached, tracked_sites

only_x86 = pytest.mark.skipif(os.uname().machine != "x86_64", reason="it needs x86-64")
ENGINE = "allocators/engine.cpp"
OPTIONS = ["--track", TRACK_ENGINE, "--frame-on", "present"]


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O3", "-march=native"], ["-no-pie", "-fno-pie"]],
                         ids=" ".join)
def test_an_engines_pool_and_arenas(memprof: Memprof, build: Builder, flags: list[str]) -> None:
    program = build(ENGINE, *flags)
    capture = memprof.run([program], *OPTIONS)
    assert capture.result.stdout == run([program]).stdout
    assert tracked_sites(capture) == ENGINE_SITES
    assert problems(capture) == []
    assert capture.tuples("""SELECT DISTINCT frame, size FROM allocations WHERE function = 'fill_frame'
                             ORDER BY 1""") == [(frame, 1000 + 1000 * frame) for frame in range(5)]


@only_x86
def test_every_register_is_kept(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("allocators/registers.c")], "--track", "any=take:1")
    assert capture.column("SELECT DISTINCT function FROM sites WHERE pool = 'any'") == ["call_with"]


@only_x86
def test_no_path_of_a_hook_touches_a_vector_register(memprof: Memprof) -> None:
    """Except through the twins in preload/hooks/vector_keeping.h, which save them."""
    listing = run(["objdump", "-d", "--no-show-raw-insn", memprof.shim]).stdout
    bodies = dict(re.findall(r"<([^>]+)>:\n(.*?)\n\n", listing, re.DOTALL))
    reached = ["mp_wrap_before", "mp_wrap_after"]
    for function in reached:
        assert not re.search(r"%([xyz]mm|k)\d", bodies[function]), function
        for operand in re.findall(r"\t(?:addr32 |notrack )?(?:call|j[a-z]+) +(.*)", bodies[function]):
            target = re.search(r"<([\w.]+)", operand)
            assert target, f"{function} goes through a pointer: {operand}"
            is_safe = target[1].endswith(("_keeping_vectors", "__errno_location", "__stack_chk_fail"))
            if not is_safe and target[1] not in reached:
                reached.append(target[1])


@only_x86
def test_after_an_attach(memprof: Memprof, build: Builder) -> None:
    capture = record_attached(memprof, [build(ENGINE)], *OPTIONS)
    assert tracked_sites(capture) == ENGINE_SITES
    assert capture.value("SELECT max(frame) FROM allocations") == 5


def test_python(memprof: Memprof) -> None:
    """The interpreter has inlined some calls of its own, but not those from a library."""
    script = """import ctypes as c
api = c.pythonapi
api.PyObject_Malloc.restype = api.PyObject_Realloc.restype = c.c_void_p
for size in 333, 77777:
    blocks = [c.c_void_p(api.PyObject_Malloc(size)) for _ in range(100)]
    blocks = [c.c_void_p(api.PyObject_Realloc(block, size + 100)) for block in blocks]
    for block in blocks[30:]:
        api.PyObject_Free(block)"""
    capture = memprof.run([sys.executable, "-S", "-c", script], "--track",
                          "objects=PyObject_Malloc:1,PyObject_Free:1,PyObject_Realloc:1:2")
    assert capture.tuples("""SELECT size, pool, count(*), sum(free_ns IS NULL) FROM allocations
                             WHERE size IN (333, 433, 77777, 77877) AND callstack LIKE '%ffi%'
                             GROUP BY 1, 2 ORDER BY 1""") == [
        (333, "objects", 100, 0), (433, "objects", 100, 30), (77777, "objects", 100, 0),
        (77877, "objects", 100, 30)]
    assert problems(capture) == []


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("arena_bits, size_bits", [(20, 14), (13, 7)])
def test_blocks_end_as_in_a_model(memprof: Memprof, build: Builder, seed: int, arena_bits: int,
                                  size_bits: int, tmp_path: Path) -> None:
    """Blocks of every size are handed out anywhere in one arena, and some are freed."""
    chance = random.Random(seed)
    live: dict[int, int] = {}
    lines = []
    for _ in range(3000):
        start = chance.randrange(1 << arena_bits)
        size = int(2 ** chance.uniform(0, size_bits))
        if live and chance.random() < 0.2:
            start, size = chance.choice(list(live)), 0
        live = {at: length for at, length in live.items()
                if at + length <= start or at >= start + max(size, 1)}
        if size:
            live[start] = size
        lines.append(f"{start} {size}\n")
    (tmp_path / "steps").write_text("".join(lines))
    capture = memprof.run([build("allocators/anywhere.c"), tmp_path / "steps"],
                          "--track", "any=place:2,take_back:1")
    blocks = capture.tuples("SELECT address, size FROM live_allocations WHERE pool = 'any' ORDER BY address")
    assert blocks == [(int(capture.result.stdout) + start, size) for start, size in sorted(live.items())]


@pytest.mark.parametrize("seed", range(4))
def test_real_functions_behave_the_same_with_detours(memprof: Memprof, seed: int) -> None:
    """Whatever a function takes, gives and begins with, it is either refused or undisturbed."""
    script = """import hashlib, json, math, sqlite3, zlib
db = sqlite3.connect(':memory:')
db.execute('CREATE TABLE t(a, b)')
db.executemany('INSERT INTO t VALUES (?, ?)', [(math.erf(i / 50) ** 1.5, str(i) * 3) for i in range(200)])
rows = db.execute("SELECT printf('%.9f %s', sum(a), max(b)) FROM t GROUP BY length(b)").fetchall()
print(rows, hashlib.md5(zlib.compress(json.dumps(sorted(rows * 50)).encode())).hexdigest())"""
    files = run([sys.executable, "-S", "-c", "import sqlite3, zlib; print(open('/proc/self/maps').read())"])
    paths = set(re.findall(r"/\S*/lib(?:sqlite|z\.|python)\S*", files.stdout))
    names = [words[2].split("@")[0] for path in sorted({sys.executable, *paths})
             for words in map(str.split, run(["nm", "-D", "--defined-only", path]).stdout.splitlines())
             if words[1] == "T"]
    chosen = random.Random(seed).sample(names, 300)
    rules = ";".join(f"pool{i // 5}={name}:16" for i, name in enumerate(chosen))
    capture = memprof.run([sys.executable, "-S", "-c", script], "--track", rules, "--paused")
    assert capture.result.stdout == run([sys.executable, "-S", "-c", script]).stdout
    refusals = [detail for _, detail in problems(capture) if "inlined some calls" not in detail]
    assert all("cannot be hooked safely" in detail for detail in refusals) and len(refusals) < 15, refusals


def test_a_function_that_is_missing_is_reported(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build(ENGINE)], "--track", "objects=no_such_alloc:1")
    ((kind, detail),) = problems(capture)
    assert kind == "unhooked_function" and "no_such_alloc" in detail


def test_the_start_of_the_program_is_refused(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build(ENGINE)], "--track", "any=_start:1")
    ((kind, detail),) = problems(capture)
    assert kind == "unhooked_function" and "it has no caller" in detail


def test_an_unsafe_entry_refuses_its_whole_pool(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build("allocators/unsafe_entry.c", "-DNAME(name)=my_##name")], "--track",
                          "mine=my_malloc:1,my_free:1")
    ((kind, detail),) = problems(capture)
    assert kind == "unhooked_function" and "my_free cannot be hooked safely" in detail
    assert tracked_sites(capture) == []


@pytest.mark.parametrize("rule, words", [
    ("alloc:1", "needs a pool"), ("p=alloc", "number of an argument"), ("p=alloc:0", "from 1 to 16"),
    ("p=a:1,b:1,c:1", "more than two"), ("p=resize:2:2", "cannot be a size"), ("p=:1", "its name"),
    ("p" * 64 + "=a:1", "shorter")])
def test_a_bad_rule_is_refused(memprof: Memprof, rule: str, words: str, tmp_path: Path) -> None:
    result = memprof.command("run", "-o", tmp_path / "c.db", "--track", rule, "--", "true", status=2)
    assert words in result.stderr and "MEMPROF_TRACK" in result.stderr


def test_inlined_calls_are_reported(memprof: Memprof, build: Builder) -> None:
    capture = memprof.run([build(ENGINE, "-DKEPT=__attribute__((used))")], "--track", TRACK_ENGINE)
    assert any("inlined some calls for the pool objects" in detail for _, detail in problems(capture))
