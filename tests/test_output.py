"""The command line itself, and rows as tables, CSV and JSON."""
import csv
import io
import json
import os
import pty
import re
from pathlib import Path

import pytest

from support import Capture, Memprof, run, started

AWKWARD = "'a,\"b\"' || char(10, 27) || '[2J' || char(155) || '日本' || CAST(x'ff' AS TEXT)"


@pytest.fixture(scope="module")
def capture(memprof: Memprof, scripted: Path) -> Capture:
    return memprof.record([scripted, "leak=2"])


def query(capture: Capture, sql: str, *options: str) -> str:
    return capture.memprof.command("query", capture.path, sql, *options).stdout


def test_json_is_exact_and_valid_for_any_bytes(capture: Capture) -> None:
    assert capture.query(f"SELECT 9223372036854775807 AS n, 0.1 + 0.2 AS n, 1e999 AS big, NULL AS empty, "
                         f"x'00ff' AS blob, {AWKWARD} AS text") == [
        {"n": 2**63 - 1, "n:2": 0.1 + 0.2, "big": None, "empty": None, "blob": "00ff",
         "text": 'a,"b"\n\x1b[2J\x9b日本\ufffd'}]
    assert query(capture, "SELECT 1 WHERE 0", "--format", "json") == "[]\n"


def test_csv_reads_back(capture: Capture) -> None:
    output = query(capture, f'SELECT {AWKWARD} AS "x,y", -5 AS n, NULL AS empty', "--format=CSV")
    assert list(csv.reader(io.StringIO(output))) == [["x,y", "n", "empty"],
                                                     ['a,"b"\n\x1b[2J\x9b日本\ufffd', "-5", ""]]


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "\r=1", " =1", "\n-1", '=f("a,b")'])
def test_csv_text_is_never_a_formula(capture: Capture, text: str) -> None:
    name = text.replace('"', '""')
    sql = f"""SELECT '{text}' AS "{name}", -7 AS whole, -0.5 AS real, 'a=b;=c' AS plain"""
    output = query(capture, sql, "--format=csv")
    guarded = "'" + text
    assert list(csv.reader(io.StringIO(output))) == [[guarded, "whole", "real", "plain"],
                                                     [guarded, "-7", "-0.5", "a=b;=c"]]
    assert output.endswith(',"a=b;=c"\n')
    assert capture.query(sql) == [{text: text, "whole": -7, "real": -0.5, "plain": "a=b;=c"}]


def test_a_table_aligns_and_escapes(capture: Capture) -> None:
    assert query(capture, f"SELECT {AWKWARD} AS name, 2048 AS live_bytes UNION ALL SELECT 'x', 1") == (
        "name                            live_bytes\n"
        'a,"b"\\n\\x1b[2J\\xc2\\x9b日本\\xff        2048\n'
        "x                                        1\n")


def test_long_results_stream_whole(capture: Capture) -> None:
    numbers = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 5000) SELECT i FROM n"
    assert query(capture, numbers).split() == ["i", *map(str, range(1, 5001))]


def test_several_statements_and_standard_input(memprof: Memprof, capture: Capture) -> None:
    sql = "\ufeff-- notes\r\nCREATE TEMP VIEW v AS SELECT 2 AS n;\r\nSELECT n FROM v; SELECT 3 AS m; -- end"
    result = memprof.command("query", "--format", "json", capture.path, "-", input=sql)
    assert [json.loads(line) for line in result.stdout.splitlines()] == [[{"n": 2}], [{"m": 3}]]


@pytest.mark.parametrize("sql, cause", [("SELEC 1", "SELEC"), ("SELECT * FROM nothing", "nothing"),
                                        ("SELECT abs(-9223372036854775808)", "overflow"),
                                        (" ", "no statement")])
def test_bad_sql(memprof: Memprof, capture: Capture, sql: str, cause: str) -> None:
    result = memprof.command("query", capture.path, sql, status=2)
    assert cause in result.stderr and result.stdout == ""


def test_sql_that_is_not_utf8_text(memprof: Memprof, capture: Capture) -> None:
    result = memprof.command("query", capture.path, "-", input="SELECT 1;\0SELECT 2", status=2)
    assert "UTF-16" in result.stderr and result.stdout == ""


def test_a_full_disk_is_an_error(memprof: Memprof, capture: Capture) -> None:
    result = run(["sh", "-c", '"$@" >/dev/full', "sh", memprof.cli, "pools", capture.path], status=2)
    assert "No space left" in result.stderr


@pytest.mark.parametrize("environment, coloured", [({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False)])
def test_colour_on_a_terminal(memprof: Memprof, capture: Capture, environment: dict[str, str],
                              coloured: bool) -> None:
    terminal, line = pty.openpty()
    argv = [memprof.cli, "pools", capture.path]
    with started(argv, {"TERM": "xterm", **environment}, stdout=line) as process:
        assert process.wait() == 0
    assert (b"\033[" in os.read(terminal, 4096)) == coloured
    os.close(terminal)
    os.close(line)


def test_options_may_stand_anywhere(memprof: Memprof, capture: Capture) -> None:
    expected = memprof.command("pools", capture.path, "--format", "csv").stdout
    assert memprof.command("pools", "--format=csv", "--", capture.path).stdout == expected
    assert memprof.command("--format", "csv", "pools", capture.path).stdout == expected


@pytest.mark.parametrize("words", [[], ["lekas"], ["leaks"], ["leaks", "a", "b"], ["leaks", "--nonsense"],
                                   ["leaks", "missing.db"], ["run"]])
def test_wrong_usage(memprof: Memprof, words: list[str]) -> None:
    result = memprof.command(*words, status=2)
    assert result.stderr and result.stdout == ""


def test_every_command_has_help_with_an_example(memprof: Memprof) -> None:
    commands = re.findall(r"^  (\w+)  ", memprof.command("--help").stdout, re.MULTILINE)
    assert {"run", "leaks", "query"} <= set(commands)
    for command in commands:
        _, example = memprof.command(command, "--help").stdout.split("Example:")
        assert f"memprof {command}" in example
