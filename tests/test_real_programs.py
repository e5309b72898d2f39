"""Unmodified programs, checked against valgrind's counts."""
import re
from pathlib import Path

import pytest

from support import Memprof, run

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
