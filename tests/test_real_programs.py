"""Unmodified programs, checked against valgrind's counts and plain libunwind's stacks."""
import re
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from support import Builder, Memprof, run

SQL = """CREATE TABLE t AS SELECT value, hex(value * value) AS text FROM generate_series(1, 2000);
         CREATE INDEX by_text ON t (text);
         SELECT count(*), length(group_concat(upper(text))) FROM t GROUP BY value % 7"""
LUA = """local words = {}
         for i = 1, 3000 do words[i] = ("x"):rep(i % 50):gsub("xx", function() return tostring(i) end) end
         table.sort(words)
         print(#table.concat(words))"""
COMMANDS = {
    "sqlite3": ["sqlite3", ":memory:", SQL],
    "lua": ["lua5.4", "-e", LUA],
    "git": ["git", "diff", "--no-index", "--patience", "/usr/include/stdio.h", "/usr/include/stdlib.h"],
    "ninja": ["ninja", "-t", "list"],
}
Stack = tuple[tuple[str, int], ...]


# git is left out because it copies its environment, to which each tool adds its own variables.
@pytest.mark.parametrize("name", ["sqlite3", "lua", "ninja"])
def test_totals_equal_valgrinds(memprof: Memprof, tmp_path: Path, name: str) -> None:
    argv = COMMANDS[name]
    checked = run(["valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no", "--undef-value-errors=no",
                   *argv], cwd=tmp_path, status=None)
    summary = checked.stderr.replace(",", "")
    ((allocations, size),) = re.findall(r"total heap usage: (\d+) allocs \d+ frees (\d+) bytes", summary)
    ((live_size, live),) = re.findall(r"in use at exit: (\d+) bytes in (\d+) blocks", summary)

    capture = memprof.record(argv, cwd=tmp_path, status=checked.returncode)
    assert capture.result.stdout == checked.stdout
    assert capture.tuples("SELECT sum(total_count), sum(total_bytes), sum(live_count), sum(live_bytes) "
                          "FROM pools") == [(int(allocations), int(size), int(live), int(live_size))]


def reference_stacks(path: Path, program: str) -> Counter[Stack]:
    stacks = Counter[Stack]()
    for line, count in Counter(path.read_text().splitlines()).items():
        frames = (word.rsplit(":", 1) for word in line.split())
        stack = tuple((Path(module or program).resolve().name, int(address)) for module, address in frames)
        stacks[stack] += count
    return stacks


@pytest.mark.parametrize("argv", COMMANDS.values(), ids=COMMANDS)
def test_stacks_equal_plain_libunwinds(memprof: Memprof, build: Builder, tmp_path: Path,
                                       argv: list[str]) -> None:
    reference = build.library("reference_stacks.c", "-fno-builtin", "-Wl,--no-as-needed,-lgcc_s,-lunwind")
    capture = memprof.record(argv, {"MEMPROF_DEPTH": 256, "REFERENCE_STACKS": tmp_path / "stacks"},
                             libraries=[reference], cwd=tmp_path, status=None)
    frames = defaultdict(list)
    for stack_id, module, address in capture.tuples(
            "SELECT stack_id, module, address FROM stack_frames WHERE NOT inlined ORDER BY stack_id, depth"):
        frames[stack_id].append((module, address))
    recorded = Counter[Stack]()
    for stack_id, count in capture.tuples("SELECT exact_stack_id, total_count FROM accounts"):
        recorded[tuple(frames[stack_id])] += count

    # The reference also has the frames of the hooks and of wrappers, which a capture leaves out.
    expected = Counter[Stack]()
    for stack, count in reference_stacks(tmp_path / "stacks", shutil.which(argv[0]) or "").items():
        tails = [stack[skipped:] for skipped in range(len(stack)) if stack[skipped:] in recorded]
        # The shim starts inside the first allocation, and what libunwind allocates then is not the program's.
        if tails and not any(module.startswith("libunwind") for module, _ in stack):
            expected[tails[0]] += count
    assert recorded and recorded == expected


@pytest.mark.parametrize("argv", [
    ["/usr/bin/python3", "-c", "import ssl, sqlite3, subprocess; print(subprocess.getoutput('echo 1'))"],
    ["g++", "-x", "c++", "-O1", "-S", "-o", "-", "-include", "vector", "/dev/null"],
    ["bash", "-c", "for i in 1 2 3; do echo $(seq $i | sort -r | head -1) & wait; done"],
], ids=lambda argv: Path(argv[0]).name)
def test_output_is_unchanged(memprof: Memprof, argv: list[str]) -> None:
    alone = run(argv)
    capture = memprof.record(argv, {"PYTHONMALLOC": "malloc"})
    assert (capture.result.stdout, capture.result.stderr) == (alone.stdout, alone.stderr)
    assert capture.query("SELECT * FROM problems") == []
    assert capture.value("SELECT sum(total_count) FROM pools") > 1000


def test_redis_with_a_background_save(memprof: Memprof, tmp_path: Path) -> None:
    script = """redis-server --port 0 --unixsocket socket --daemonize yes --pidfile pid --dir . >/dev/null
                until redis-cli -s socket ping; do sleep 0.05; done
                redis-cli -s socket eval "for i = 1, 500 do redis.call('set', i, string.rep('x', 9000)) end" 0
                redis-cli -s socket bgsave
                until [ -e dump.rdb ]; do sleep 0.05; done
                redis-cli -s socket shutdown nosave"""
    capture = memprof.record(["sh", "-c", script], cwd=tmp_path)
    assert capture.query("SELECT * FROM problems") == []
    assert capture.value("SELECT count(*) FROM live_allocations WHERE size BETWEEN 9001 AND 10240") >= 500
    assert "jemalloc" in capture.value("SELECT allocator FROM processes ORDER BY peak_bytes DESC LIMIT 1")
